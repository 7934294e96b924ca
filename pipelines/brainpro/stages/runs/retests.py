"""Runs that test another run's model again."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from brainpro.artifacts import Summary
from brainpro.evaluation.retests import calibration_halves, without_electrodes
from brainpro.launch.control import Control
from brainpro.stages.runs.base import FittedRun, Run, Splits


@dataclass(frozen=True)
class Retest(Run):
    original: FittedRun
    level: float

    @property
    def needs(self) -> tuple[Run, ...]:
        return (self.original,)

    def inputs(self) -> Summary:
        return {"level": self.level}


class DroppedRun(Retest):
    kind = "dropped"

    def predictions(
        self, splits: Splits, folder: Path, control: Control
    ) -> tuple[pl.DataFrame, Summary]:
        test = without_electrodes(self.setting.workspace.home, splits.test, self.level)
        return self.tested(self.original.predictor(), test), {}


class CalibratedRun(Retest):
    kind = "calibrated"

    def predictions(
        self, splits: Splits, folder: Path, control: Control
    ) -> tuple[pl.DataFrame, Summary]:
        early, late = calibration_halves(self.setting.benchmark, splits.test)
        predictor = self.original.predictor()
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
