"""Carrying the filter over lost samples, so that the signal around them stays as it was.

The default high-pass reaches 16 s either way. Cutting the signal at a loss, and reflecting it about
its last sample, would put that one sample's error into seconds of signal. So a short loss is
bridged, and at a long one the signal is continued by its trend and its mains hum.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brainpro.datasets.readers.source import Block, Segment, Source
from brainpro.preprocess.filler import n_astray
from brainpro.preprocess.filtering import padding_to_grid, resampled_length
from brainpro.preprocess.quality import MAX_SHARE_BRIDGED
from brainpro.preprocess.spans import Spans, covers, merged, partition
from brainpro_core.template import SFREQ

MIN_PART_SECONDS = 0.1
MAX_BRIDGE_SECONDS = 8
# A level that moves this far within a loss, and by this many standard deviations, has been reset.
RESET_MICROVOLTS, RESET_DEVIATIONS = 50, 6
HUM_SECONDS, LEVEL_SECONDS, TREND_SECONDS = 0.5, 2, 8  # on which each is fitted, at most
CONTINUED_SECONDS = 3  # about as far as the notch reaches
_ROUNDING = 1e-3  # of a sample


class Stretch(NamedTuple):
    """Filtered samples without a gap, and the time of the first in seconds."""

    first: int
    last: int
    onset: float


@dataclass
class Chain:
    """Parts of a recording that are filtered as one signal, with bridges between them."""

    parts: list[Segment]
    lead: int = 0  # samples put before the first, which also keep it on the 200 Hz grid
    follows_loss: bool = False
    precedes_loss: bool = False
    unbroken: set[int] = field(default_factory=set)  # starts of parts that a window may run into

    def offset_of(self, part: Segment, sfreq: float) -> int:
        return self.lead + round((part.onset - self.parts[0].onset) * sfreq)

    def end_of(self, part: Segment, sfreq: float) -> int:
        return self.offset_of(part, sfreq) + part.stop - part.start

    def n_times(self, sfreq: float) -> int:
        tail = round(CONTINUED_SECONDS * sfreq) if self.precedes_loss else 0
        return self.end_of(self.parts[-1], sfreq) + tail

    def stretches(self, sfreq: float) -> list[Stretch]:
        """Return where windows may lie in the chain's filtered signal."""
        found: list[Stretch] = []
        begins = self.parts[0].onset - self.lead / sfreq
        for part in self.parts:
            first = math.ceil(self.offset_of(part, sfreq) * SFREQ / sfreq - _ROUNDING)
            if part.start in self.unbroken:
                first = found.pop().first if found else 0
            end = self.end_of(part, sfreq)
            last = math.floor(end * SFREQ / sfreq + _ROUNDING)
            if end == self.n_times(sfreq):
                last = resampled_length(end, sfreq)
            found.append(Stretch(first, last, begins + first / SFREQ))
        return found

    def blocks(self, source: Source, names: list[str], mains: int | None) -> Iterator[Block]:
        first, last, sfreq = self.parts[0], self.parts[-1], source.sfreq
        if self.follows_loss:
            start = _start_of(source, names, first, TREND_SECONDS)
            yield _continued(start[:, ::-1], self.lead, sfreq, mains)[:, ::-1]
        elif self.lead:  # then the filter begins as it would on a file without the filler
            yield np.repeat(source.read(names, first.start, first.start + 1), self.lead, axis=1)
        yield from source.blocks(names, first.start, first.stop)
        for before, after in pairwise(self.parts):
            length = self.offset_of(after, sfreq) - self.end_of(before, sfreq)
            yield _bridge(source, names, before, after, length, mains)
            yield from source.blocks(names, after.start, after.stop)
        if length := self.n_times(sfreq) - self.end_of(last, sfreq):
            yield _continued(_end_of(source, names, last, TREND_SECONDS), length, sfreq, mains)


def is_long_enough(part: Segment, source: Source) -> bool:
    return part.stop - part.start >= MIN_PART_SECONDS * source.sfreq


def chains_of(source: Source, names: list[str], gaps: Spans, window: int) -> list[Chain]:
    """Join what is left between the `gaps` into chains. `window` is a length in samples."""
    chains: list[Chain] = []
    joins, origin = np.array(sorted(source.joins), np.int64), 0.0
    inside: deque[tuple[int, int]] = deque()  # the start and length of bridges within windows

    def may_lie_in_a_window(start: int, length: int) -> bool:
        while inside and inside[0][0] < start - window:
            inside.popleft()
        total = length + sum(each for _, each in inside)
        if fits := total <= MAX_SHARE_BRIDGED * window + _ROUNDING:
            inside.append((start, length))
        return fits

    for part in _outside(source, gaps):
        end = chains[-1].parts[-1].stop if chains else 0
        cuts = joins[joins.searchsorted(end) : joins.searchsorted(part.start, "right")]
        if not chains or len(cuts):
            begins = int(cuts.max(initial=0))
            origin = float(source.time_of(np.array([begins]))[0])
            chain = Chain([part], padding_to_grid(part.onset - origin, 0, source.sfreq))
            if 0 < chain.lead == part.start - begins and may_lie_in_a_window(begins, chain.lead):
                chain.unbroken.add(part.start)
            chains.append(chain)
        elif length := _bridgeable(source, names, chains[-1], part):
            chains[-1].parts.append(part)
            if length == part.start - end and may_lie_in_a_window(end, length):
                chains[-1].unbroken.add(part.start)
        else:
            chains[-1].precedes_loss = True
            lead = padding_to_grid(part.onset - origin, CONTINUED_SECONDS, source.sfreq)
            chains.append(Chain([part], lead, follows_loss=True))
    return chains


def astray_beside(source: Source, names: list[str], gaps: Spans) -> Spans:
    """Return the samples beside the `gaps` that are on their way to the filler, or back."""
    more = []
    for part in _outside(source, gaps):
        if covers(gaps, np.array(part.start - 1)):
            count = n_astray(_start_of(source, names, part, HUM_SECONDS))
            more.append((part.start, part.start + count))
        if covers(gaps, np.array(part.stop)):
            count = n_astray(_end_of(source, names, part, HUM_SECONDS)[:, ::-1])
            more.append((part.stop - count, part.stop))
    return merged((start, stop) for start, stop in more if start < stop)


def _outside(source: Source, spans: Spans) -> list[Segment]:
    cut, (_, is_inside) = partition([np.array([each[:2] for each in source.segments]), spans])
    kept = cut[~is_inside]
    parts = map(Segment, *kept.T.tolist(), source.time_of(kept[:, 0]).tolist())
    return [part for part in parts if is_long_enough(part, source)]


def _bridgeable(source: Source, names: list[str], chain: Chain, part: Segment) -> int:
    """Return how many samples are lost before `part`, or 0 if no bridge can stand for them."""
    before, sfreq = chain.parts[-1], source.sfreq
    length = chain.offset_of(part, sfreq) - chain.end_of(before, sfreq)
    is_in_step = abs(math.remainder((part.onset - chain.parts[0].onset) * sfreq, 1)) < 0.1
    if not (is_in_step and 0 < length <= MAX_BRIDGE_SECONDS * sfreq):
        return 0
    left, right = _end_of(source, names, before, 1), _start_of(source, names, part, 1)
    moved = np.abs(right[:, :length].mean(1) - left[:, -length:].mean(1))
    usual = RESET_DEVIATIONS * np.maximum(left.std(1), right.std(1))
    return 0 if (moved > np.maximum(usual, RESET_MICROVOLTS)).any() else length


def _start_of(source: Source, names: list[str], part: Segment, seconds: float) -> Block:
    stop = min(part.start + round(seconds * source.sfreq), part.stop)
    return source.read(names, part.start, stop)


def _end_of(source: Source, names: list[str], part: Segment, seconds: float) -> Block:
    start = max(part.stop - round(seconds * source.sfreq), part.start)
    return source.read(names, start, part.stop)


def _bridge(
    source: Source,
    names: list[str],
    before: Segment,
    after: Segment,
    length: int,
    mains: int | None,
) -> Block:
    """Return `length` samples that lead from the level and hum of one side to the other's."""
    sfreq = source.sfreq
    seconds = float(np.clip(length / sfreq, HUM_SECONDS, LEVEL_SECONDS))

    def onwards(signal: Block) -> tuple[NDArray[np.float64], float, NDArray[np.float64]]:
        """Return the level, how far back its middle lies, and the hum to come."""
        rest, hum = _apart_from_hum(signal, length, sfreq, mains)
        near = rest[:, -length:]
        return near.mean(1, keepdims=True), (near.shape[1] + 1) / 2, hum

    left, back, fading = onwards(_end_of(source, names, before, seconds))
    right, ahead, rising = onwards(_start_of(source, names, after, seconds)[:, ::-1])
    level = left + (right - left) * (back + np.arange(length)) / (back + length - 1 + ahead)
    share = np.linspace(0, 1, length + 2)[1:-1]
    return (level + (1 - share) * fading + share * rising[:, ::-1]).astype(np.float32)


def _continued(signal: Block, length: int, sfreq: float, mains: int | None) -> Block:
    """Extend a signal by its trend and its hum, which fades so as to end on the trend."""
    rest, hum = _apart_from_hum(signal, length, sfreq, mains)
    times = np.arange(rest.shape[1] + length) - (rest.shape[1] - 1) / 2
    past, level = times[:-length], rest.mean(1, keepdims=True)
    slope = (rest - level) @ past[:, None] / (past @ past)
    # A slope counts as far as it stands out from the noise, and not at all in a brief part.
    noise = (rest - level - slope * past).var(1, keepdims=True) / (past @ past)
    slope *= slope**2 / (slope**2 + 9 * noise + 1e-30) * (rest.shape[1] >= LEVEL_SECONDS * sfreq)
    fade = np.cos(np.pi / 2 * np.linspace(0, 1, length) ** 2) ** 2
    return (level + slope * times[-length:] + hum * fade).astype(np.float32)


def _apart_from_hum(
    signal: Block, length: int, sfreq: float, mains: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the signal without its final hum, and the next `length` samples of that hum."""
    times = np.arange(-signal.shape[1], length) / sfreq
    if not mains or 2 * mains >= sfreq:
        return signal.astype(float), np.zeros((len(signal), length))
    waves = np.array([wave(2 * np.pi * mains * times) for wave in (np.sin, np.cos)])
    recent = -round(HUM_SECONDS * sfreq)
    basis = np.vstack([waves, np.vander(times, 2).T])[:, :-length][:, recent:]
    hum = (signal[:, recent:] @ np.linalg.pinv(basis))[:, :2] @ waves
    return signal - hum[:, :-length], hum[:, -length:]
