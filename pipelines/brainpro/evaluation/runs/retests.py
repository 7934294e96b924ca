"""Runs that test another run's model again."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from brainpro.artifacts import Summary
from brainpro.errors import RunFailedError
from brainpro.evaluation.predictors import Predictor
from brainpro.evaluation.retests import calibration_halves, without_electrodes
from brainpro.evaluation.runs.base import FittedRun, Run, Splits
from brainpro.progress import Callbacks
from brainpro.store.index import PREDICTIONS, read_table

WINDOWS_COMPARED = 16
TOLERANCE = 0.05  # of a probability, which leaves room for another device's bfloat16


@dataclass(frozen=True)
class Retest(Run):
    original: FittedRun
    level: float

    @property
    def needs(self) -> tuple[Run, ...]:
        return (self.original,)

    def inputs(self) -> Summary:
        return {"level": self.level}

    def predictor(self, test: pl.DataFrame) -> Predictor:
        """The original's model, once it has shown that it is the same."""
        predictor, some = self.original.predictor(), test.head(WINDOWS_COMPARED)
        saved = read_table(self.original.built().path / PREDICTIONS).head(WINDOWS_COMPARED)
        now, then = (
            each["probabilities"].to_list() for each in (self.tested(predictor, some), saved)
        )
        if not np.allclose(now, then, atol=TOLERANCE):
            raise RunFailedError(
                "Loaded again, the model predicts otherwise. All that it learns or draws must be "
                "in its state_dict."
            )
        return predictor


class DroppedRun(Retest):
    kind = "dropped"

    def predictions(
        self, splits: Splits, folder: Path, callbacks: Callbacks
    ) -> tuple[pl.DataFrame, Summary]:
        test = without_electrodes(self.context.workspace.home, splits.test, self.level)
        return self.tested(self.predictor(splits.test), test), {}


class CalibratedRun(Retest):
    kind = "calibrated"

    def predictions(
        self, splits: Splits, folder: Path, callbacks: Callbacks
    ) -> tuple[pl.DataFrame, Summary]:
        early, late = calibration_halves(self.context.benchmark, splits.test)
        predictor = self.predictor(splits.test)
        if not self.level:
            return self.tested(predictor, late), {}
        calibrated = predictor.calibrator(splits.train)
        labelled = early.filter(pl.col("trial") <= self.level).drop("trial")
        people = late.partition_by("subject", maintain_order=True)
        tested = [
            self.tested(calibrated(labelled.filter(subject=own["subject"][0])), own)
            for own in people
        ]
        return pl.concat(tested), {"calibration": len(labelled)}
