"""The BrainPro EEG foundation model of Ding et al. (arXiv 2509.22050), in plain PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from brainpro_core.config import PAPER_PROCESSES, SIZES, Architecture, Compact, Head, Process
from brainpro_core.template import SITES

if TYPE_CHECKING:
    from brainpro_core.classifier import Classifier
    from brainpro_core.model import BrainPro

__all__ = [
    "PAPER_PROCESSES",
    "SITES",
    "SIZES",
    "Architecture",
    "BrainPro",
    "Classifier",
    "Compact",
    "Head",
    "Process",
]

_NEEDS_TORCH = {"BrainPro": "model", "Classifier": "classifier"}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and the template and settings are useful without it.
    if name in _NEEDS_TORCH:
        return getattr(import_module(f"{__name__}.{_NEEDS_TORCH[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
