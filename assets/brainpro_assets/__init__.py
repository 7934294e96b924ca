"""The pipeline as Dagster assets. Each calls one function of `brainpro.stages` and reports."""

import warnings

# Data versions and Pipes are labelled so, and would say it at every step.
warnings.filterwarnings("ignore", ".* is currently in (beta|preview)")
