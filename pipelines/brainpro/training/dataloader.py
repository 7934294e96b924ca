"""Reading windows from the shards into batches, ahead of the model."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
import torch

from brainpro.store.index import KEPT_CHANNELS
from brainpro.store.shards import WindowReader
from brainpro_core.batch import Batch
from brainpro_core.template import MICROVOLTS_PER_UNIT

# Reading releases the interpreter's lock, so threads hide the latency of a shared file system.
BATCHES_AHEAD = 4

Order = TypeVar("Order")
Loaded = TypeVar("Loaded")


class Loader:
    def __init__(self, home: Path, device: torch.device) -> None:
        self._reader = WindowReader(home)
        self._device = device

    def read(self, places: Sequence[tuple[str, int]]) -> Batch:
        """Read the windows at an index's `shard` and `row` into host memory."""
        found = [self._reader.locate(*place) for place in places]
        channels, samples = max(window.shape for window in found)
        pinned = self._device.type == "cuda"
        signal = torch.empty(len(found), channels, samples, dtype=torch.float32, pin_memory=pinned)
        for window, target in zip(found, signal.numpy(), strict=True):
            window.read_into(target[: len(window.cap)], MICROVOLTS_PER_UNIT)
            target[len(window.cap) :] = 0
        return Batch(signal, tuple(window.cap for window in found))

    def ahead(
        self, load: Callable[[Order], Loaded], orders: Iterable[Order]
    ) -> Iterator[tuple[Order, Loaded]]:
        """Yield each order with what `load` makes of it, loading ahead in threads."""
        waiting: deque[tuple[Order, Future[Loaded]]] = deque()
        with ThreadPoolExecutor(BATCHES_AHEAD, initializer=self._use_own_gpu) as pool:
            for order in orders:
                waiting.append((order, pool.submit(load, order)))
                if len(waiting) > BATCHES_AHEAD:
                    first, loading = waiting.popleft()
                    yield first, loading.result()
            for order, loading in waiting:
                yield order, loading.result()

    def _use_own_gpu(self) -> None:
        if self._device.type == "cuda":  # or pinning memory would claim a part of GPU 0
            torch.cuda.set_device(self._device)

    def batches(
        self, index: pl.DataFrame, size: int, order: np.typing.NDArray[np.int64] | None = None
    ) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """Yield batches with their rows of the index, in `order` or else as they stand."""
        index = index.rechunk()  # picking rows from many chunks is slow
        numbers = np.arange(len(index)) if order is None else order
        parts = (index[numbers[start : start + size]] for start in range(0, len(numbers), size))

        def load(rows: pl.DataFrame) -> Batch:
            batch = self.read(list(zip(rows["shard"], rows["row"], strict=True)))
            return batch.keeping(rows[KEPT_CHANNELS].to_list()) if KEPT_CHANNELS in rows else batch

        for rows, batch in self.ahead(load, parts):
            yield batch.to(self._device), rows
