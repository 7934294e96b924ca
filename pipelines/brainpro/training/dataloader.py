"""Reading windows from the shards into batches, ahead of the model."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from brainpro.store.index import KEPT_CHANNELS
from brainpro.store.shards import WindowReader
from brainpro_core.batch import Batch
from brainpro_core.template import MICROVOLTS_PER_UNIT, SFREQ

# Reading releases the interpreter's lock, so threads hide the latency of a shared file system.
BATCHES_AHEAD = 4

Numbers = np.typing.NDArray[np.int64]


class Crops(NamedTuple):
    """A part of each window to read. One that passes its window's end goes on in the next row."""

    starts: Numbers
    samples: int
    detrended: bool  # whether each window has a level of its own, so that a join must be levelled


def last_crop_starts(train: pl.DataFrame, window: int, crop: int) -> Numbers:
    """Return how late a crop of each window may start, using only the windows of `train`."""
    if "onset" not in train:  # trials that were cut elsewhere
        return np.full(len(train), window - crop)
    own = train.select("shard", "row", "target", "part", sample=(pl.col("onset") * SFREQ))
    later = own.with_columns(pl.col("row") - 1, pl.col("sample") - window)
    keys = ["shard", "row", "target", "part"]
    both = own.join(later.unique(keys), keys, "left", nulls_equal=True, maintain_order="left")
    goes_on = ((both["sample"] - both["sample_right"]).abs() < 0.5).fill_null(False)
    return np.where(goes_on, window - 1, window - crop)


class Loader:
    def __init__(self, home: Path, device: torch.device) -> None:
        self._reader = WindowReader(home)
        self._device = device

    def read(self, places: Sequence[tuple[str, int]], crops: Crops | None = None) -> Batch:
        """Read the windows at an index's `shard` and `row` into host memory."""
        found = [self._reader.locate(*place) for place in places]
        channels, whole = max(window.shape for window in found)
        shape, pinned = (
            (len(found), channels, crops.samples if crops else whole),
            self._device.type == "cuda",
        )
        signal = torch.empty(shape, dtype=torch.float32, pin_memory=pinned)
        for number, (window, target) in enumerate(zip(found, signal.numpy(), strict=True)):
            own, start = target[: len(window.cap)], crops.starts[number] if crops else 0
            head, tail = own[:, : whole - start], own[:, whole - start :]
            window.read_into(head, MICROVOLTS_PER_UNIT, start)
            if crops and tail.size:
                shard, row = places[number]
                self._reader.locate(shard, row + 1).read_into(tail, MICROVOLTS_PER_UNIT)
                if crops.detrended:
                    tail += head[:, -1:] - tail[:, :1]
            target[len(window.cap) :] = 0
        return Batch(signal, tuple(window.cap for window in found))

    def ahead[Order, Loaded](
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
        self,
        index: pl.DataFrame,
        size: int,
        order: Numbers | None = None,
        crops: Crops | None = None,
    ) -> Iterator[tuple[Batch, Numbers]]:
        """Yield batches with their rows' numbers in the index, in `order` or else as they stand."""
        numbers = np.arange(len(index)) if order is None else order
        places = index.select("shard", "row").rows()
        kept = index[KEPT_CHANNELS].to_list() if KEPT_CHANNELS in index else None

        def load(part: slice) -> Batch:
            own = crops and crops._replace(starts=crops.starts[part])
            batch = self.read([places[number] for number in numbers[part]], own)
            return batch.keeping([kept[number] for number in numbers[part]]) if kept else batch

        parts = (slice(start, start + size) for start in range(0, len(numbers), size))
        for part, batch in self.ahead(load, parts):
            yield batch.to(self._device), numbers[part]
