"""The pipeline's stages. A notebook, the command line and Dagster all call these functions.

Each takes the workspace, the plan and what the stage before it returned, and reuses whatever was
already built from the same content and settings. Raise its version in `artifacts/kinds.py` when a
change to the code changes what a stage makes.

Heavy libraries are imported where they are needed, so that a run with nothing to do is quick.
"""

from brainpro.stages.evaluate.predictions import predictions
from brainpro.stages.evaluate.report import report
from brainpro.stages.evaluate.tables import tables
from brainpro.stages.prepare.filtered import filtered
from brainpro.stages.prepare.montage import montage
from brainpro.stages.prepare.raw import raw
from brainpro.stages.prepare.windows import windows
from brainpro.stages.pretrain.corpus import corpus
from brainpro.stages.pretrain.given_model import given_model
from brainpro.stages.pretrain.pretrained_model import pretrained_model

__all__ = [
    "corpus",
    "filtered",
    "given_model",
    "montage",
    "predictions",
    "pretrained_model",
    "raw",
    "report",
    "tables",
    "windows",
]
