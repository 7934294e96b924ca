"""From raw EEG to evaluation tables, as plain functions. See `brainpro.stages`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from brainpro.inference.estimators import BrainProClassifier, BrainProFeatures
    from brainpro.inference.model import Model

__all__ = ["BrainProClassifier", "BrainProFeatures", "Model"]


def __getattr__(name: str) -> Any:
    # They need torch and MNE, which the command line's help must not wait for.
    if name in __all__:
        module = "model" if name == "Model" else "estimators"
        return getattr(import_module(f"{__name__}.inference.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
