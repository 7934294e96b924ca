"""BNCI Horizon's MAT files: a cell for each run, with its trials' first samples and classes."""

import numpy as np

from brainpro.datasets.readers.arrays import from_arrays, rows_of
from brainpro.datasets.readers.published.release import Release, differs
from brainpro.datasets.readers.source import Source
from brainpro.datasets.readers.variables import load_mat
from brainpro.datasets.recordings import Event


def open_bnci(release: Release) -> Source:
    runs = load_mat(release.files[0]).get("data", {})
    runs = [runs] if isinstance(runs, dict) else list(runs)
    if not all(isinstance(run, dict) and run.keys() >= {"X", "trial", "y", "fs"} for run in runs):
        raise differs("it has no variable data with the fields X, trial, y and fs")
    if len({run["fs"] for run in runs}) != 1:
        raise differs("its runs differ in their rate")
    source = from_arrays([run["X"] for run in runs], float(runs[0]["fs"]), rows_of(release.reading))
    # Calibration runs have no trials, and files differ in how many of them come first.
    for run, (start, stop, onset) in zip(runs, source.segments, strict=True):
        samples, classes = np.ravel(run["trial"]).tolist(), np.ravel(run["y"]).tolist()
        if samples and (len(samples) != len(classes) or max(samples) > stop - start):
            raise differs("a run's trials do not fit its labels or its length")
        source.events += [
            Event(onset + (sample - 1) / source.sfreq, 0.0, f"{label:g}")
            for sample, label in zip(samples, classes, strict=False)
        ]
    return source
