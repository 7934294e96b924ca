"""Sets of half-open intervals, as arrays of (start, stop) rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Spans = NDArray[Any]
Mask = NDArray[np.bool_]


def merged(spans: Iterable[Sequence[float]] | Spans, within: float = 0) -> Spans:
    """Sort spans, and join those that overlap or lie no more than `within` apart."""
    rows = np.array(spans if isinstance(spans, np.ndarray) else list(spans)).reshape(-1, 2)
    if not len(rows):
        return np.empty((0, 2), np.int64)
    rows = rows[rows[:, 0].argsort()]
    reach = np.maximum.accumulate(rows[:, 1])
    is_first = np.append(True, rows[1:, 0] > reach[:-1] + within)
    return np.column_stack([rows[is_first, 0], reach[np.append(is_first[1:], True)]])


def covers(spans: Spans, points: NDArray[Any]) -> Mask:
    """Return for each point whether it lies in one of the merged `spans`."""
    return spans.ravel().searchsorted(points, "right") % 2 == 1


def within(spans: Spans, others: Spans) -> Mask:
    """Return for each of `others` whether one of the merged `spans` holds all of it."""
    ends = spans.ravel()
    after = ends.searchsorted(others[:, 0], "right")
    return (after % 2 == 1) & (after == ends.searchsorted(others[:, 1]))


def touches(spans: Spans, start: float, stop: float) -> bool:
    after = spans[:, 1].searchsorted(start, "right")
    return bool(after < len(spans) and spans[after, 0] < stop)


def partition(layers: Sequence[Spans]) -> tuple[Spans, Mask]:
    """Cut the line at each merged layer's edges. Return the spans, and which layers cover each."""
    edges = np.unique(np.concatenate([layer.ravel() for layer in layers]))
    cut = np.column_stack([edges[:-1], edges[1:]])
    return cut, np.array([covers(layer, cut[:, 0]) for layer in layers])


def runs(flags: Mask) -> NDArray[np.int64]:
    """Return the (row, start, stop) of each run of true values in (row, time) flags."""
    width = flags.shape[1] + 2
    padded = np.zeros((len(flags), width), bool)
    padded[:, 1:-1] = flags
    flat = padded.ravel()
    rows, columns = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), width)
    return np.column_stack([rows[::2], columns[::2], columns[1::2]])
