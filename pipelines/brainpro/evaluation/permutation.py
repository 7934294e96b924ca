"""The labels of a control, permuted between people, recordings or trials."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

VERSION = 2  # raise it when the same windows would get other labels
CANDIDATES = 32


def permuted_labels(index: pl.DataFrame, groups: pl.Series) -> pl.Series:
    """Return a label for each window. `groups` numbers the sets of windows that are split alike.

    Labels move between units of one group, so that each split keeps every class. Where everyone
    has every class, they also stay with their person.
    """
    windows = index.with_columns(unit=_unit(), group=groups)
    classes = windows["label"].unique().sort().to_list()
    pairs = len(index.unique(["subject", "label"]))
    each_has_all = pairs == index["subject"].n_unique() * len(classes)
    units = windows.group_by("unit").agg(
        pl.first("subject"),
        pl.col("group").unique().sort().cast(pl.String).str.join(" "),
        target=pl.first("label").cast(pl.Enum(classes)).to_physical().cast(pl.Int64),
        windows=pl.len(),
    )
    keys = ["group", "subject"] if each_has_all else ["group"]
    rng, table = np.random.default_rng(0), np.zeros((len(classes), len(classes)))
    labels: dict[int, str] = {}
    for block in units.sort(*keys, "unit").partition_by(keys, maintain_order=True):
        new = _least_related(block["target"].to_numpy(), block["windows"].to_numpy(), table, rng)
        labels |= {unit: classes[each] for unit, each in zip(block["unit"], new, strict=True)}
    return windows["unit"].replace_strict(labels).alias("label")


def _unit() -> pl.Expr:
    """Number the largest units with one label: a person, or their recordings, or their trials."""
    by_recording = pl.col("label").n_unique().over("subject") > 1
    labels_in_file = pl.col("label").n_unique().over("subject", "recording")
    by_trial = labels_in_file.max().over("subject") > 1
    return pl.struct(
        "subject",
        pl.when(by_recording).then("recording"),
        pl.when(by_trial).then("event_number"),
        "label",
    ).rank("dense")


def _least_related(
    true: NDArray[np.int64],
    windows: NDArray[np.uint32],
    table: NDArray[np.float64],
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Choose the permutation that keeps `table`, of true against new classes, most even.

    With few units, a single draw often leaves most labels as they were, or swaps them all. The
    windows are added to `table`.
    """

    def added(new: NDArray[np.int64]) -> NDArray[np.float64]:
        cells = np.bincount(true * len(table) + new, windows, table.size)
        return table + cells.reshape(table.shape)

    def dependence(new: NDArray[np.int64]) -> float:
        counts = added(new)
        expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
        return float(np.square(counts - expected).sum())

    best = min((rng.permutation(true) for _ in range(CANDIDATES)), key=dependence)
    table[:] = added(best)
    return best
