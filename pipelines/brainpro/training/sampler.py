"""Which windows a step takes. That depends on the seed and the step alone, and on no state."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brainpro.store.index import read_in_parts

Numbers = NDArray[np.int32]


class WindowOrigin(NamedTuple):
    dataset: str
    recording: str
    shard: str
    y_proc: int


class Catalogue:
    """The training or the held-out windows of a corpus, in eight bytes each."""

    def __init__(self, index: Path, held_out: bool) -> None:
        numbers: dict[WindowOrigin, int] = {}
        sources, rows = [], []
        for part in read_in_parts(index, [*WindowOrigin._fields, "row", "held_out"]):
            part = part.filter(held_out=held_out)
            runs = part.group_by(pl.col("shard").rle_id().alias("run"), maintain_order=True)
            firsts = runs.agg(pl.col(WindowOrigin._fields).first(), pl.len())
            own = map(WindowOrigin._make, firsts.select(WindowOrigin._fields).iter_rows())
            found = np.array([numbers.setdefault(each, len(numbers)) for each in own], np.int32)
            sources.append(found.repeat(firsts["len"].to_numpy()))
            rows.append(part["row"].to_numpy().copy())
        self._sources = list(numbers)
        self._source_of, self._row_of = np.concatenate(sources), np.concatenate(rows)
        self.datasets = sorted({source.dataset for source in numbers})

    def __len__(self) -> int:
        return len(self._row_of)

    def sources(self, windows: Numbers) -> list[WindowOrigin]:
        return [self._sources[number] for number in self._source_of[windows]]

    def places(self, windows: Numbers) -> list[tuple[str, int]]:
        shards = [source.shard for source in self.sources(windows)]
        return list(zip(shards, self._row_of[windows].tolist(), strict=True))

    def windows_of(self, dataset: str) -> Numbers:
        own = np.array([source.dataset == dataset for source in self._sources])
        return np.flatnonzero(own[self._source_of]).astype(np.int32)


class Sampler:
    """The shuffled order of all datasets. One of weight 2.5 is seen twice, and half of it again."""

    def __init__(self, catalogue: Catalogue, weights: Mapping[str, float], seed: int) -> None:
        self._seed = seed
        self._windows = [catalogue.windows_of(name) for name in catalogue.datasets]
        self._counts = [
            windows_per_epoch(len(windows), weights.get(name, 1))
            for name, windows in zip(catalogue.datasets, self._windows, strict=True)
        ]

    def __len__(self) -> int:
        return sum(self._counts)

    def epoch(self, number: int) -> tuple[Numbers, int]:
        """Return the windows in order, and the first one's mask seed, from which the rest count."""
        rng = np.random.default_rng([self._seed, number])
        parts = []
        for windows, count in zip(self._windows, self._counts, strict=True):
            whole, rest = divmod(count, len(windows))
            parts += [*[windows] * whole, rng.choice(windows, rest, replace=False)]
        order = np.concatenate(parts)
        rng.shuffle(order)
        return order, int(rng.integers(2**32))


def windows_per_epoch(windows: int, weight: float) -> int:
    return max(1, round(weight * windows))


def deal(sources: Sequence[WindowOrigin], rank: int, ranks: int) -> list[int]:
    """Return a rank's places in a batch. Each gets as much of each dataset, to even the work."""
    by_kind = sorted(range(len(sources)), key=lambda n: (sources[n].y_proc, sources[n].dataset))
    return by_kind[rank::ranks]
