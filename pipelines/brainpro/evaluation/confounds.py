"""Stopping a score that the classes' recordings give away by how they were made."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import polars as pl

from brainpro.config.preprocessing import Filter
from brainpro.errors import BrainProError
from brainpro.text import printable

MOST_DIFFERENT = 0.5  # the share of two classes' recordings whose bands may have no counterpart


def require_alike_bands(
    index: pl.DataFrame, bands: Mapping[str, Sequence[Any]], own: Filter | None
) -> None:
    """Raise unless the classes hold much the same bands within the benchmark's `own` filter."""
    lowest, highest = (own.low, own.high) if own else (0, float("inf"))
    counts: dict[str, Counter[tuple[float, float]]] = {}
    for label, recording in index.select("label", "recording").unique().sort(pl.all()).iter_rows():
        if band := bands.get(recording):
            counts.setdefault(label, Counter())[max(band[0], lowest), min(band[1], highest)] += 1
    every = {band for each in counts.values() for band in each}
    if len(every) < 2:
        return
    for (one, ones), (other, others) in combinations(counts.items(), 2):
        shared = sum(min(ones[k] / ones.total(), others[k] / others.total()) for k in every)
        if 1 - shared > MOST_DIFFERENT:
            low, high = max(low for low, _ in every), min(high for _, high in every)
            raise BrainProError(
                printable(
                    f"by their filters and sampling rates, recordings of {one} hold {_usual(ones)} "
                    f"and those of {other} hold {_usual(others)}. A model would learn that "
                    "difference. Export them all alike, or give the benchmark a `filter` within "
                    f"{{low: {low:g}, high: {high:g}}}."
                )
            )


def _usual(counts: Counter[tuple[float, float]]) -> str:
    (low, high), count = counts.most_common(1)[0]
    return f"{low:g} to {high:g} Hz ({count} of {counts.total()})"
