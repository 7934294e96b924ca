"""The runs that test another run's model again: with fewer electrodes, or after calibration."""

from pathlib import Path

import numpy as np
import polars as pl

from brainpro.artifacts import Summary
from brainpro.errors import RunFailedError
from brainpro.evaluation.retests import calibration_halves, without_electrodes
from brainpro.evaluation.runs.run import Run
from brainpro.evaluation.runs.train import load_model, predict
from brainpro.models.baselines import Predictor
from brainpro.store.index import PREDICTIONS, read_table, write_table

WINDOWS_COMPARED = 16
TOLERANCE = 0.05  # of a probability, which leaves room for another device's bfloat16


def retest(run: Run, level: float, folder: Path) -> Summary:
    """Test the model of the run that this one needs, and save the predictions in `folder`."""
    splits, benchmark = run.context.splits(), run.context.benchmark
    summary, classes = splits.counts(), list(benchmark.classes)
    model = _reloaded(run.needs[0], splits.test, classes)
    if run.kind == "dropped":
        test = without_electrodes(run.context.workspace.home, splits.test, level)
        predictions = [predict(model, test, classes)]
    else:
        early, late = calibration_halves(benchmark, splits.test)
        if level:
            calibrated = model.calibrator(splits.train)
            labelled = early.filter(pl.col("trial") <= level).drop("trial")
            predictions = [
                predict(calibrated(labelled.filter(subject=own["subject"][0])), own, classes)
                for own in late.partition_by("subject", maintain_order=True)
            ]
            summary["calibration"] = len(labelled)
        else:
            predictions = [predict(model, late, classes)]
    write_table(folder / PREDICTIONS, pl.concat(predictions))
    return summary


def _reloaded(run: Run, test: pl.DataFrame, classes: list[str]) -> Predictor:
    """Load a run's model, and check that it predicts what it did."""
    model = load_model(run)
    again = predict(model, test.head(WINDOWS_COMPARED), classes)["probabilities"]
    saved = read_table(run.built().path / PREDICTIONS).head(WINDOWS_COMPARED)["probabilities"]
    if not np.allclose(again.to_list(), saved.to_list(), atol=TOLERANCE):
        raise RunFailedError(
            "Loaded again, the model predicts otherwise. All that it learns or draws must be "
            "in its state_dict."
        )
    return model
