"""Where electrodes are flat, saturated or missing, and whether that costs them or the time."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from brainpro.preprocess.spans import Spans, merged, pieces, runs

MIN_FLAT_SECONDS = 0.5
# A signal is taken to have met its amplifier's limit when it holds its own largest or smallest
# value this long, unless its whole range is smaller than any amplifier's.
MIN_CLIP_SECONDS, MIN_CLIP_SAMPLES = 0.01, 4
MIN_RANGE_MICROVOLTS = 300
# Electrodes are dropped, worst first, until the faults of the rest cost no more of the windows
# than one electrode's share of the cap, within these bounds.
MAX_SHARE_OF_WINDOWS = (0.1, 0.2)
MISSING, FLAT, SATURATED, MARKED = KINDS = ("not a number", "flat", "saturated", "marked as bad")


@dataclass(frozen=True)
class Faults:
    dead: dict[int, str]  # by row
    spans: dict[str, Spans]  # of the other rows, by kind
    gaps: Spans  # those that no filter may cross: all but marks and brief saturation


class Watch:
    """Sees each block of a recording once, in order, and keeps only what may be a fault."""

    def __init__(self, n_channels: int, sfreq: float) -> None:
        self._flat = round(MIN_FLAT_SECONDS * sfreq)
        self._clip = max(round(MIN_CLIP_SECONDS * sfreq), MIN_CLIP_SAMPLES)
        self._seen = 0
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
        self._lowest = np.minimum(self._lowest, lowest)
        self._highest = np.maximum(self._highest, highest)

        same = np.empty(block.shape, bool)
        np.equal(block[:, 1:], block[:, :-1], out=same[:, 1:])
        np.equal(block[:, :1], self._last, out=same[:, :1])
        rows, starts, stops = runs(same).T
        values, lengths = block[rows, starts], stops - starts + 1
        at_limit = (values == self._lowest[rows]) | (values == self._highest[rows])
        may_go_on = (starts == 0) | (stops == block.shape[1])
        for at in np.flatnonzero(
            may_go_on | (lengths >= self._flat) | (at_limit & (lengths >= self._clip))
        ):
            span = (self._seen + int(starts[at]) - 1, self._seen + int(stops[at]))
            self._held[int(rows[at]), float(values[at])].append(span)
        self._last, self._seen = block[:, -1:].copy(), self._seen + block.shape[1]

    def verdict(
        self,
        window: int,
        marked: Iterable[tuple[int, Spans]] = (),
        counted: Collection[str] = KINDS,
    ) -> Faults:
        """`window` is a window's length, and `marked` are spans that are bad in one row."""
        found: dict[tuple[int, str], list[Spans]] = defaultdict(list)
        for row, spans in marked:
            found[row, MARKED].append(spans)
        for row, missing in self._missing.items():
            found[row, MISSING] += missing
        for (row, value), held in self._held.items():
            spans, ends = merged(held), (self._lowest[row], self._highest[row])
            is_limit = value in ends and ends[1] - ends[0] >= MIN_RANGE_MICROVOLTS
            spans = spans[np.diff(spans)[:, 0] >= (self._clip if is_limit else self._flat)]
            if len(spans):
                found[row, SATURATED if is_limit else FLAT].append(spans)
        by_kind = {
            place: merged(np.concatenate(each))
            for place, each in found.items()
            if place[1] in counted
        }

        def of(rows: set[int], *kinds: str) -> Spans:
            chosen = [s for (row, kind), s in by_kind.items() if row in rows and kind in kinds]
            return merged(np.concatenate([np.empty((0, 2), np.int64), *chosen]))

        # A fault, however brief, costs every window that it touches.
        rows, reach = range(len(self._last)), [-(window // 2), window // 2]
        cut, faulty = pieces(
            [merged((of({row}, *KINDS) + reach).clip(0, self._seen)) for row in rows]
        )
        dead, allowed = {}, float(np.clip(1 / len(rows), *MAX_SHARE_OF_WINDOWS))
        for row in costly(faulty, np.diff(cut)[:, 0], self._seen, allowed):
            kind = max(KINDS, key=lambda kind: np.diff(of({row}, kind)).sum())
            dead[row] = (
                f"{kind} in {np.diff(cut)[faulty[row]].sum() / self._seen:.0%} of the windows"
            )
        alive = set(rows) - dead.keys()
        clipped = of(alive, SATURATED)
        gaps = [of(alive, MISSING, FLAT), clipped[np.diff(clipped)[:, 0] >= self._flat]]
        return Faults(dead, {kind: of(alive, kind) for kind in KINDS}, merged(np.concatenate(gaps)))


def costly(
    faulty: NDArray[np.bool_], lengths: NDArray[np.int64], total: int, share: float
) -> list[int]:
    """The rows of (electrode, piece) flags to drop, so that the rest lose only `share` of the time.

    A piece in which most electrodes fail is no single one's fault.
    """
    shared = 2 * faulty.sum(0) > len(faulty)
    own, allowed = faulty & ~shared, share * (total - lengths[shared].sum())
    worst_first, dropped = np.argsort([-lengths[row].sum() for row in own], kind="stable"), 0
    while lengths[own[worst_first[dropped:]].any(0)].sum() > allowed:
        dropped += 1
    return worst_first[:dropped].tolist()
