"""The pipeline's stages. A notebook, the command line and Dagster all call these functions.

Each takes the workspace, the plan and what the stage before it returned, and reuses whatever was
already built from the same content and settings. Each has a number in a `VERSIONS` table: raise
it when a change to the code changes what the stage makes.

Heavy libraries are imported where they are needed, so that a run with nothing to do is quick.
"""

from brainpro.stages.benchmark import predictions
from brainpro.stages.given import given_model
from brainpro.stages.joining import corpus
from brainpro.stages.pretraining import pretrained_model
from brainpro.stages.reporting import report
from brainpro.stages.results import results_folder, tables
from brainpro.stages.signals import filtered, montage
from brainpro.stages.sources import raw
from brainpro.stages.windowing import ledger_file, windows

__all__ = [
    "corpus",
    "filtered",
    "given_model",
    "ledger_file",
    "montage",
    "predictions",
    "pretrained_model",
    "raw",
    "report",
    "results_folder",
    "tables",
    "windows",
]
