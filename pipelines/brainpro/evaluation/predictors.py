"""Trained models of every kind, behind what the studies ask of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
import polars as pl

from brainpro.models.features import Array

if TYPE_CHECKING:
    from brainpro.training.finetune import Finetuner, Trainable

Calibrator = Callable[[pl.DataFrame], "Predictor"]
"""From one new person's labelled windows to a model for that person."""


class Predictor(Protocol):
    def logits(self, index: pl.DataFrame) -> Array:
        """One for two classes, and otherwise one a class."""

    def calibrator(self, train: pl.DataFrame) -> Calibrator: ...


@dataclass(frozen=True)
class Chance:
    classes: int

    def logits(self, index: pl.DataFrame) -> Array:
        return np.zeros((len(index), self.classes))

    def calibrator(self, train: pl.DataFrame) -> Calibrator:
        return lambda _: self


@dataclass(frozen=True)
class Trained:
    finetuner: "Finetuner"
    model: "Trainable"
    seed: int

    def logits(self, index: pl.DataFrame) -> Array:
        return self.finetuner.logits(self.model, index).double().numpy()

    def calibrator(self, train: pl.DataFrame) -> Calibrator:
        calibrated = self.finetuner.calibrated
        return lambda own: replace(self, model=calibrated(self.model, train, own, self.seed))


@dataclass(frozen=True)
class Ensemble:
    first: Predictor
    second: Predictor
    share: float  # the second's

    def logits(self, index: pl.DataFrame) -> Array:
        return (1 - self.share) * self.first.logits(index) + self.share * self.second.logits(index)

    def calibrator(self, train: pl.DataFrame) -> Calibrator:
        first, second = self.first.calibrator(train), self.second.calibrator(train)
        return lambda own: Ensemble(first(own), second(own), self.share)
