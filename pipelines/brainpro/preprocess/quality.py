"""Where electrodes are flat, saturated or lost, and whether that costs them or the time."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from brainpro.preprocess.filler import ends_in_filler, filler_in, held_samples, may_hold_filler
from brainpro.preprocess.spans import Mask, Spans, merged, partition, runs

MIN_FLAT_SECONDS = 0.5
# A signal is taken to have met its amplifier's limit when it holds its own largest or smallest
# value this long, unless its whole range is smaller than any amplifier's.
MIN_CLIP_SECONDS, MIN_CLIP_SAMPLES = 0.01, 4
MIN_RANGE_MICROVOLTS = 300
# Electrodes are dropped, worst first, until the faults of the rest cost no more of the windows
# than one electrode's share of the cap, within these bounds.
MAX_SHARE_OF_WINDOWS = (0.1, 0.2)
# A window may hold this share of bridged samples, which changes it by about 3% of its RMS.
MAX_SHARE_BRIDGED = 1e-3
KINDS = ("not a number", "flat", "saturated", "lost samples", "marked as bad")
MISSING, FLAT, SATURATED, LOST, MARKED = KINDS


@dataclass(frozen=True)
class Faults:
    dead: dict[int, str]  # by row
    spans: dict[str, Spans]  # of the other rows, by kind
    gaps: Spans  # those that must not enter the filter: all but marks and brief saturation

    def with_lost(self, more: Spans) -> "Faults":
        lost, gaps = (merged(np.concatenate([own, more])) for own in (self.spans[LOST], self.gaps))
        return Faults(self.dead, self.spans | {LOST: lost}, gaps)


class Watch:
    """Collects what may be faults from a recording's blocks, each seen once and in order."""

    def __init__(self, n_channels: int, sfreq: float) -> None:
        self._flat = round(MIN_FLAT_SECONDS * sfreq)
        self._clip = max(round(MIN_CLIP_SECONDS * sfreq), MIN_CLIP_SAMPLES)
        self._sfreq, self._seen = sfreq, 0
        self._overlap = max(held_samples(sfreq, n_channels) + 1, 8)
        self._tail, self._was_suspect = np.empty((n_channels, 0), np.float32), False
        self._filler: dict[int, list[Spans]] = defaultdict(list)
        self._lowest, self._highest = np.full(n_channels, np.inf), np.full(n_channels, -np.inf)
        self._last = np.full((n_channels, 1), np.nan, np.float32)
        self._held: dict[tuple[int, float], list[tuple[int, int]]] = defaultdict(list)
        self._missing: dict[int, list[Spans]] = defaultdict(list)

    def see(self, block: NDArray[np.float32]) -> None:
        lowest, highest = block.min(1), block.max(1)
        for row in np.flatnonzero(~np.isfinite(lowest) | ~np.isfinite(highest)).tolist():
            finite = np.isfinite(block[row])
            lowest[row] = block[row].min(where=finite, initial=np.inf)
            highest[row] = block[row].max(where=finite, initial=-np.inf)
            self._missing[row].append(merged(self._seen + runs(~finite[None])[:, 1:], self._clip))

        same = np.empty(block.shape, bool)
        np.equal(block[:, 1:], block[:, :-1], out=same[:, 1:])
        np.equal(block[:, :1], self._last, out=same[:, :1])
        is_suspect = may_hold_filler(block, same, lowest, highest)
        if is_suspect or self._was_suspect:
            is_signal = np.isfinite(block) & ~self._see_filler(block)
            lowest = block.min(1, where=is_signal, initial=np.inf)
            highest = block.max(1, where=is_signal, initial=-np.inf)
        self._was_suspect = is_suspect
        self._tail = np.hstack([self._tail, block[:, -self._overlap :]])[:, -self._overlap :]
        self._lowest = np.minimum(self._lowest, lowest)
        self._highest = np.maximum(self._highest, highest)

        rows, starts, stops = runs(same).T
        values, lengths = block[rows, starts], stops - starts + 1
        at_limit = (values == self._lowest[rows]) | (values == self._highest[rows])
        may_go_on = (starts == 0) | (stops == block.shape[1])
        is_long = (lengths >= self._flat) | (at_limit & (lengths >= self._clip))
        for at in np.flatnonzero(may_go_on | is_long):
            span = (self._seen + int(starts[at]) - 1, self._seen + int(stops[at]))
            self._held[int(rows[at]), float(values[at])].append(span)
        self._last, self._seen = block[:, -1:].copy(), self._seen + block.shape[1]

    def _see_filler(self, block: NDArray[np.float32]) -> Mask:
        """Note and return a block's filler, which may have begun in the block before."""
        before = self._tail.shape[1]
        filler = filler_in(np.hstack([self._tail, block]), self._sfreq)
        found = runs(filler)
        for row in np.unique(found[:, 0]).tolist():
            self._filler[row].append(found[found[:, 0] == row, 1:] + self._seen - before)
        return filler[:, before:]

    def verdict(
        self,
        window: int,
        marked: Iterable[tuple[int, str, Spans]] = (),
        counted: Collection[str] = KINDS,
    ) -> Faults:
        """Judge the faults for windows of this length. `marked` are spans that the file flags."""
        found: dict[tuple[int, str], list[Spans]] = defaultdict(list)
        for row, kind, spans in marked:
            found[row, kind].append(spans)
        for row, filler in self._filler.items():
            found[row, LOST] += filler
        for row in range(len(self._tail)) if ends_in_filler(self._tail) else []:
            found[row, LOST].append(np.array([[self._seen - 1, self._seen]]))
        for row, missing in self._missing.items():
            found[row, MISSING] += missing
        for (row, value), held in self._held.items():
            spans, ends = merged(held), (self._lowest[row], self._highest[row])
            is_limit = value in ends and ends[1] - ends[0] >= MIN_RANGE_MICROVOLTS
            spans = spans[np.diff(spans)[:, 0] >= (self._clip if is_limit else self._flat)]
            if len(spans):
                found[row, SATURATED if is_limit else FLAT].append(spans)
        by_kind = {at: merged(np.concatenate(s)) for at, s in found.items() if at[1] in counted}

        def of(rows: set[int], *kinds: str) -> Spans:
            chosen = [s for (row, kind), s in by_kind.items() if row in rows and kind in kinds]
            return merged(np.concatenate([np.empty((0, 2), np.int64), *chosen]))

        def costing(row: int) -> Spans:
            """Return the faults that cost whole windows: all but a bridged sample or two."""
            losses = of({row}, MISSING, LOST)
            is_brief = np.diff(losses)[:, 0] <= MAX_SHARE_BRIDGED * window
            bridgeable = MAX_SHARE_BRIDGED * max(self._seen, window)
            is_brief &= np.diff(losses[is_brief]).sum() <= bridgeable
            return merged(np.concatenate([losses[~is_brief], of({row}, FLAT, SATURATED, MARKED)]))

        rows, reach = range(len(self._last)), [-(window // 2), window // 2]
        cut, faulty = partition([merged((costing(r) + reach).clip(0, self._seen)) for r in rows])
        dead, allowed = {}, float(np.clip(1 / len(rows), *MAX_SHARE_OF_WINDOWS))
        for row in costly(faulty, np.diff(cut)[:, 0], self._seen, allowed):
            kind = max(KINDS, key=lambda kind: np.diff(of({row}, kind)).sum())
            share = np.diff(cut)[faulty[row]].sum() / self._seen
            dead[row] = f"{kind} in {share:.0%} of the windows"
        alive = set(rows) - dead.keys()
        clipped = of(alive, SATURATED)
        gaps = [of(alive, MISSING, FLAT, LOST), clipped[np.diff(clipped)[:, 0] >= self._flat]]
        return Faults(dead, {kind: of(alive, kind) for kind in KINDS}, merged(np.concatenate(gaps)))


def costly(faulty: Mask, lengths: NDArray[np.int64], total: int, share: float) -> list[int]:
    """Return the rows of (electrode, span) flags to drop, so the rest lose `share` of the time.

    A span in which most electrodes fail is no single one's fault.
    """
    shared = 2 * faulty.sum(0) > len(faulty)
    own, allowed = faulty & ~shared, share * (total - lengths[shared].sum())
    worst_first, dropped = np.argsort([-lengths[row].sum() for row in own], kind="stable"), 0
    while lengths[own[worst_first[dropped:]].any(0)].sum() > allowed:
        dropped += 1
    return worst_first[:dropped].tolist()
