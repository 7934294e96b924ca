"""Logits as probabilities, for torch and for NumPy, which must not have to load torch."""

from types import ModuleType
from typing import Any


def to_probabilities(logits: Any, library: ModuleType, special: ModuleType) -> Any:
    """Return (window, class) from one logit for two classes, or else from one for each class.

    Give `torch` and `torch.special` with a tensor, or `numpy` and `scipy.special` with an array.
    """
    if logits.shape[1] == 1:
        return special.expit(library.concatenate([-logits, logits], 1))
    return special.softmax(logits, 1)
