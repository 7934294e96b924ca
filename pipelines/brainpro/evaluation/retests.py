"""The windows on which a trained model is tested again: with fewer electrodes, or calibrated."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from brainpro.artifacts import fingerprint
from brainpro.config.benchmark import Benchmark
from brainpro.config.selection import canonical
from brainpro.errors import BrainProError, abbreviate
from brainpro.store.index import KEPT_CHANNELS
from brainpro.store.shards import WindowReader
from brainpro_core.template import SFREQ, SITES

MOST_ROUNDING = 0.1  # of the cap, or the table would name another share than was tested


def without_electrodes(home: Path, test: pl.DataFrame, share: float) -> pl.DataFrame:
    """Drop a share of each person's electrodes at random, the same ones for every model."""
    reader, kept = WindowReader(home), {}
    for subject, shard, row in test.unique("shard").select("subject", "shard", "row").iter_rows():
        rng = np.random.default_rng(int(fingerprint(canonical(subject)), 16))
        cap = reader.locate(shard, row).cap
        order = np.argsort(rng.random(len(SITES))[list(cap)])
        dropped = min(round(share * len(cap)), len(cap) - 1)
        if not dropped or abs(dropped / len(cap) - share) > MOST_ROUNDING:
            raise BrainProError(
                f"studies.dropped_electrodes: {share:g} of the {len(cap)} electrodes of subject "
                f"{subject} cannot be dropped. Choose a share nearer to a whole number of them."
            )
        kept[shard] = sorted(order[dropped:].tolist())
    return test.with_columns(pl.Series(KEPT_CHANNELS, [kept[shard] for shard in test["shard"]]))


def calibration_halves(
    benchmark: Benchmark, test: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split each person's trials of a class into the earlier half, by `trial`, and the rest.

    The rest is tested at every number of trials, so that the scores lie on one curve.
    """
    # All the windows of one event are one trial.
    start = pl.col("onset")
    if benchmark.events:
        start = start.min().over("recording", "part", "event_number")
    order = {name: place for place, name in enumerate(sorted(set(test["recording"]), key=_natural))}
    own = ["subject", "label"]
    numbered = test.with_columns(_file=pl.col("recording").replace_strict(order), _start=start)
    numbered = numbered.with_columns(trial=pl.struct("_file", "_start").rank("dense").over(own))
    is_early = pl.col("trial") <= pl.max("trial").over(own) // 2
    early, late = (numbered.filter(each).drop("_file", "_start") for each in (is_early, ~is_early))
    nearest = late.sort("onset").join_asof(
        early.select("recording", other=pl.col("onset")).sort("other"),
        left_on="onset",
        right_on="other",
        by="recording",
        strategy="nearest",
        check_sortedness=False,
    )
    overlaps = (pl.col("onset") - pl.col("other")).abs() < benchmark.windows.seconds - 1 / SFREQ
    return early, late.join(
        nearest.filter(overlaps), ["shard", "row"], "anti", maintain_order="left"
    )


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def require_enough_trials(benchmark: Benchmark, test: pl.DataFrame, trials: int) -> None:
    early = calibration_halves(benchmark, test)[0]
    counts = {key: rows["trial"].n_unique() for key, rows in early.group_by("subject", "label")}
    fewest = {
        subject: min(counts.get((subject, label), 0) for label in benchmark.classes)
        for subject in test["subject"].unique().sort()
    }
    if short := [subject for subject, count in fewest.items() if count < trials]:
        raise BrainProError(
            f"studies.calibration asks for {trials} trials of each class, and subject "
            f"{abbreviate(short)} can give only {min(fewest.values())}, since half are kept for "
            "the test. Ask for fewer, or for none under this benchmark's `studies`."
        )
