"""From rows of an index to batches for the model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import torch

from brainpro.store.shards import WindowReader
from brainpro_core import Architecture
from brainpro_core.batch import Batch
from brainpro_core.template import MICROVOLTS_PER_UNIT

# Values in one activation of a pass. A step keeps about twenty activations for its backward pass.
CPU_PASS_VALUES = 2**24
GPU_PASS_VALUES = 2**26


class Loader:
    def __init__(self, home: Path, device: torch.device) -> None:
        self._reader = WindowReader(home)
        self._device = device

    def batches(
        self, index: pl.DataFrame, size: int, rng: np.random.Generator | None = None
    ) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """Every window once, with its row: shuffled by `rng`, or else in the index's order."""
        order = rng.permutation(len(index)) if rng else np.arange(len(index))
        index = index.rechunk()  # picking rows from many chunks is slow
        for start in range(0, len(order), size):
            rows = index[order[start : start + size]]
            read = [self._reader.read(*place) for place in rows.select("shard", "row").iter_rows()]
            windows = [torch.from_numpy(window / MICROVOLTS_PER_UNIT) for window, _ in read]
            yield Batch.from_windows(windows, [cap for _, cap in read]).to(self._device), rows


def passes(batch: Batch, architecture: Architecture) -> list[list[int]]:
    """Split a batch's rows, so that a step's memory does not grow with the batch size."""
    _, channels, samples = batch.signal.shape
    values = architecture.temporal_features * max(channels, 2 * architecture.filters) * samples
    size = max(1, (CPU_PASS_VALUES if batch.signal.is_cpu else GPU_PASS_VALUES) // values)
    rows = list(range(len(batch)))
    return [rows[start : start + size] for start in range(0, len(rows), size)]
