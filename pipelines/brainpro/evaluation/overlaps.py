"""Which recordings share a stretch of signal, by their signatures.

Equal runs of intervals between peaks are found by their hash. Each such seed gives a shift in time,
and counts only if the peaks around it also coincide at that shift.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brainpro.store.signatures import OWNER_BITS, TICKS_PER_SECOND, Ticks, time_line, tracks_of

SEED_INTERVALS, TICKS_PER_BIN = 9, 8
TOLERANCE_TICKS = 3
# How many peaks on each side of a seed are looked at, and the least score among them. The first
# look is only there to save time.
LOOKS = ((6, 12), (40, 24))
MOST_EQUAL_SEEDS = 32  # of many copies of one recording, some are enough
PEAKS_AT_ONCE, SEEDS_AT_ONCE = 2**19, 2**14
_LONGEST_INTERVAL = 4 * TICKS_PER_SECOND
_MIXER = np.uint64(0x9E3779B97F4A7C15)

Signatures = Iterable[bytes | None]
Positions = NDArray[np.intp]


class Overlap(NamedTuple):
    """Two signatures by their positions, and a second in each at which they hold the same."""

    one: int
    other: int
    at_one: float
    at_other: float

    @property
    def in_words(self) -> str:
        """The two times in words, for a sentence that names `other` first."""
        return f"its second {self.at_other:.0f} is second {self.at_one:.0f} there"


def overlaps(ones: Signatures, others: Signatures | None = None) -> list[Overlap]:
    """Find an overlap for each pair of recordings that has one.

    Without `others` it looks among `ones`, and `one` is the earlier of each pair.
    `ones` are indexed and `others` pass by in parts, so give the fewer first.
    """
    indexed = _by_pair(ones)
    passing = indexed if others is None else _by_pair(others)
    found: dict[tuple[int, int], Overlap] = {}
    for pair in sorted(indexed.keys() & passing.keys()):
        index = _Index(time_line(indexed[pair]), is_own=others is None)
        for part in _in_parts(passing[pair]):
            for each in index.matches(time_line(part)):
                found[each[:2]] = min(each, found.get(each[:2], each))
    return sorted(found.values())


def _by_pair(signatures: Signatures) -> dict[bytes, list[tuple[int, bytes]]]:
    tracks = defaultdict(list)
    for number, signature in enumerate(signatures):
        for pair, track in tracks_of(signature).items():
            tracks[pair].append((number, track))
    return tracks


def _in_parts(tracks: Iterable[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
    part, size = [], 0
    for track in tracks:
        part.append(track)
        if (size := size + len(track[1])) >= PEAKS_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part


def _seeds(ticks: Ticks) -> tuple[NDArray[np.uint64], Positions]:
    """Return the hashes of all runs of intervals, in rising order, and the first peak of each."""
    intervals, count = np.diff(ticks), max(len(ticks) - SEED_INTERVALS, 0)
    bins = (intervals // TICKS_PER_BIN).view(np.uint64)
    hashes = np.zeros(count, np.uint64)
    for n in range(SEED_INTERVALS):
        hashes += bins[n : n + count]
        hashes *= _MIXER
    spans = ticks[SEED_INTERVALS:] - ticks[:count]
    starts = np.flatnonzero(spans < SEED_INTERVALS * _LONGEST_INTERVAL)
    starts = starts[hashes[starts].argsort()]
    return hashes[starts], starts


class _Index:
    """The peaks of one pair of sites, in many recordings."""

    def __init__(self, ticks: Ticks, is_own: bool) -> None:
        """Index the peaks. `is_own` says that it will be asked about these same recordings."""
        self._ticks, self._is_own = ticks, is_own
        self._hashes, self._starts = _seeds(ticks)
        if is_own:  # then a seed that occurs once would find only itself
            repeats = np.flatnonzero(self._hashes[1:] == self._hashes[:-1])
            kept = np.union1d(repeats, repeats + 1)
            self._hashes, self._starts = self._hashes[kept], self._starts[kept]

    def matches(self, ticks: Ticks) -> Iterator[Overlap]:
        hashes, starts = _seeds(ticks)
        first = self._hashes.searchsorted(hashes)
        counts = (self._hashes.searchsorted(hashes, "right") - first).clip(max=MOST_EQUAL_SEEDS)
        places = np.arange(counts.sum()) + np.repeat(first + counts - counts.cumsum(), counts)
        seeds = np.column_stack([self._starts[places], np.repeat(starts, counts)])
        if self._is_own:
            seeds = seeds[self._ticks[seeds[:, 0]] >> OWNER_BITS < ticks[seeds[:, 1]] >> OWNER_BITS]
        for at in range(0, len(seeds), SEEDS_AT_ONCE):
            some = seeds[at : at + SEEDS_AT_ONCE]
            for reach, least in LOOKS:
                some = some[self._scores(ticks, some[:, 0], some[:, 1], reach) >= least]
            some = some[some[:, 0].argsort()]
            times = np.column_stack([self._ticks[some[:, 0]], ticks[some[:, 1]]])
            owners, own = np.divmod(times, 1 << OWNER_BITS)
            for row in np.unique(owners, axis=0, return_index=True)[1]:
                yield Overlap(*owners[row].tolist(), *(own[row] / TICKS_PER_SECOND).tolist())

    def _scores(self, ticks: Ticks, own: Positions, theirs: Positions, reach: int) -> Ticks:
        """Score the best stretch near each seed: peaks that coincide, less those that do not."""
        seed = np.arange(SEED_INTERVALS + 1)
        shifts = self._ticks[own[:, None] + seed] - ticks[theirs[:, None] + seed]
        shift = shifts[:, :1] + np.rint((shifts - shifts[:, :1]).mean(1, keepdims=True)).astype(int)
        around = theirs[:, None] + np.arange(-reach, len(seed) + reach)
        peaks = ticks.take(around, mode="clip")
        nearest = self._ticks.searchsorted(peaks + shift - TOLERANCE_TICKS)
        coincide = np.abs(self._ticks.take(nearest, mode="clip") - peaks - shift) <= TOLERANCE_TICKS
        coincide &= (around >= 0) & (around < len(ticks))
        coincide &= peaks >> OWNER_BITS == ticks[theirs, None] >> OWNER_BITS
        # Each peak up to here costs one, on either side, and a coinciding pair earns three.
        before = 3 * (coincide.cumsum(1) - coincide) - around - nearest
        return (before + coincide - np.minimum.accumulate(before, axis=1)).max(1)
