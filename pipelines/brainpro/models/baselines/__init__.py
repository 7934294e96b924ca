"""The baselines, and the interface that every trained model has.

A baseline is a file here and a line in `config.baselines.BASELINES`. The file holds a subclass of
`linear.Features`, or a torch module as `network.FixedCap` takes it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from brainpro.models.arrays import Array

Calibrator = Callable[[pl.DataFrame], "Predictor"]


class Predictor(Protocol):
    def logits(self, index: pl.DataFrame) -> Array:
        """Return (window, logit): one logit for two classes, and otherwise one for each."""

    def calibrator(self, train: pl.DataFrame) -> Calibrator:
        """Return a function from one new person's labelled windows to a model for that person."""


class Fitted(Predictor, Protocol):
    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Chance:
    classes: int

    def logits(self, index: pl.DataFrame) -> Array:
        return np.zeros((len(index), self.classes))

    def calibrator(self, train: pl.DataFrame) -> Calibrator:
        return lambda _: self

    def save(self, folder: Path) -> None:
        """Save nothing, since it learns nothing."""
