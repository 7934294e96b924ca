"""Stored windows as NumPy arrays, for the code that works without torch."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brainpro.store.index import KEPT_CHANNELS
from brainpro.store.shards import WindowReader
from brainpro_core.template import Cap

Array = NDArray[Any]


def windows_of(home: Path, index: pl.DataFrame) -> Iterator[tuple[Array, Cap]]:
    """Yield each window of `index` in µV, with its cap."""
    reader = WindowReader(home)
    for row in index.iter_rows(named=True):
        window, cap = reader.read(row["shard"], row["row"])
        kept = row.get(KEPT_CHANNELS, range(len(cap)))
        yield window[kept].astype(float), tuple(cap[channel] for channel in kept)


def sites_of(home: Path, index: pl.DataFrame) -> Array:
    """Return the sites that any of the windows has."""
    reader, recordings = WindowReader(home), index.unique("shard").select("shard", "row")
    return np.unique(
        [site for place in recordings.iter_rows() for site in reader.locate(*place).cap]
    )
