"""YAML configuration, checked by strict models and resolved into a `Plan`."""

from brainpro.config.loading import load_plan
from brainpro.config.plan import Plan

__all__ = ["Plan", "load_plan"]
