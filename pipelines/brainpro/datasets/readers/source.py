"""What every reader gives: a recording whose samples are read a block at a time."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np
from numpy.typing import NDArray

from brainpro.config.headset import Headset
from brainpro.config.reading import microvolts_in
from brainpro.config.selection import canonical
from brainpro.datasets.recordings import Event
from brainpro.errors import BrainProError, SetAsideError, abbreviate, is_out_of_space

# A block of 64 channels then stays in the processor's cache.
BLOCK_SAMPLES = 8192
MIN_DRIFT_SECONDS = 0.02
Block = NDArray[np.float32]
Values = Callable[[list[int], int, int], NDArray[Any]]  # by rows, start and stop
A_CLOCK, A_COUNTER = TIMEKEEPERS = ("not EEG (a clock)", "not EEG (a counter)")
_TILE = 256  # frames that are transposed within the cache


class Segment(NamedTuple):
    """Samples that were recorded without a pause, and the time of the first in seconds."""

    start: int
    stop: int
    onset: float


class Clock(NamedTuple):
    """How a file's time stamps run against its count of samples."""

    start: float  # the stamp of the first sample
    times: NDArray[np.float64]  # since then, by the stamps
    ahead: NDArray[np.float64]  # by how many seconds the stamps are, at those times
    jitter: float  # how far a stamp usually lies from that
    is_reset: bool

    def onsets(self, times: NDArray[np.float64]) -> list[float]:
        return (times - np.interp(times, self.times, self.ahead)).round(6).tolist()


class Worn(NamedTuple):
    """A headset, and its EEG channels, each with the electrode's name if the file gives that."""

    name: str
    headset: Headset
    electrodes: dict[str, str | None]


@dataclass
class Source:
    """An opened recording. It holds nothing of the header that tells who was recorded, or when."""

    names: list[str]
    sfreq: float
    n_times: int
    values: Values
    microvolts: dict[str, float]  # in one of those values, for channels with a known unit
    unusable: dict[str, str] = field(default_factory=dict)  # with the reason
    units: dict[str, str] = field(default_factory=dict)  # as the header states them
    problems: dict[str, SetAsideError] = field(default_factory=dict)  # if that channel is used
    notes: list[str] = field(default_factory=list)  # what was not read, or is in doubt
    highpass: float = 0.0  # in Hz, as the header says that it was filtered
    lowpass: float = math.inf
    mains: int | None = None  # in Hz, as its sidecar states it
    worn: Worn | None = None
    clock: Clock | None = None
    lost: list[tuple[int, int]] = field(default_factory=list)  # samples that only fill their place
    resampled: set[str] = field(default_factory=set)  # recorded at another rate than `sfreq`
    triggers: list[str] = field(default_factory=list)
    positions: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # in the head frame
    events: list[Event] = field(default_factory=list)
    given_names: dict[str, str | None] = field(default_factory=dict)  # from the dataset's YAML
    has_event_table: bool = False
    events_problem: SetAsideError | None = None  # which matters only to a use that needs events
    segments: list[Segment] = field(default_factory=list)
    joins: set[int] = field(default_factory=set)  # samples after a pause of unknown length
    block_samples: int = BLOCK_SAMPLES
    scratch: object = None  # temporary files, which last as long as this does

    def __post_init__(self) -> None:
        self.segments = self.segments or [Segment(0, self.n_times, 0.0)]

    @property
    def seconds(self) -> float:
        return self.n_times / self.sfreq

    @property
    def auxiliary(self) -> list[str]:
        """A headset's channels that are no electrodes."""
        return [name for name in self.names if self.worn and name not in self.worn.electrodes]

    def note_units(self, units: Mapping[str, str], where: str) -> None:
        """Add a note if `where` gives some channels another unit than the header does."""
        differing = [
            name
            for name, unit in self.units.items()
            if microvolts_in(unit)
            and microvolts_in(units.get(name, "")) not in (None, microvolts_in(unit))
        ]
        if differing:
            own, other = self.units[differing[0]], units[differing[0]]
            self.notes.append(
                f"For {abbreviate(differing, most=3)}, its header gives {own} and {where} gives "
                f"{other}. The header's unit is used. If that is the wrong one, set `scale`."
            )

    def read(self, names: Sequence[str], start: int, stop: int) -> Block:
        """Read (channel, time) in µV. A channel without a unit comes as it is stored."""
        rows = [self.names.index(name) for name in names]
        with parsing("a whole recording"):
            values = self.values(rows, start, stop)
        factors = np.array([[self.microvolts.get(name, 1.0)] for name in names])
        if values.dtype.itemsize <= 4:  # then float64 would add time, and no precision
            factors = factors.astype(np.float32)
        block = np.empty((len(names), stop - start), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.multiply(values, factors, out=block, casting="unsafe")

    def blocks(self, names: Sequence[str], start: int, stop: int) -> Iterator[Block]:
        for at in range(start, stop, self.block_samples):
            yield self.read(names, at, min(at + self.block_samples, stop))

    def split_at(self, samples: Sequence[int]) -> None:
        cuts, parts = np.unique(samples), []
        for start, stop, onset in self.segments:
            inner = cuts[cuts.searchsorted(start, "right") : cuts.searchsorted(stop)].tolist()
            for first, last in zip([start, *inner], [*inner, stop], strict=True):
                parts.append(Segment(first, last, onset + (first - start) / self.sfreq))
        self.segments = parts
        self.joins |= {cut for cut in cuts.tolist() if 0 < cut < self.n_times}

    def break_at(self, times: Sequence[float]) -> None:
        self.split_at(self.sample_at(np.array(times, float)).tolist())

    def sample_at(self, times: NDArray[np.float64]) -> NDArray[np.int64]:
        starts, stops, onsets = np.array(self.segments).T
        own = np.maximum(onsets.searchsorted(times, "right") - 1, 0)
        # EEGLAB puts a boundary half a sample before the first new one.
        samples = np.floor(starts[own] + (times - onsets[own]) * self.sfreq + 0.51)
        return np.clip(samples, 0, stops[own]).astype(np.int64)

    def use_table(self, events: Sequence[Event]) -> None:
        """Replace the file's events by a table's, but keep its breaks and bad spans."""
        if events:
            events = self._on_own_clock(events)
            end = float(self.time_of(np.array([self.n_times]))[0])
            if 2 * sum(event.onset > end for event in events) > len(events):
                raise SetAsideError(
                    "events past the end",
                    f"its table has events up to {max(events).onset:g} s, and it ends at {end:g} "
                    "s. Give onsets in seconds from its first sample.",
                    self.seconds,
                )
            faults = [event for event in self.events if event.is_break or event.is_bad]
            self.events, self.has_event_table = [*faults, *events], True

    def _on_own_clock(self, events: Sequence[Event]) -> Sequence[Event]:
        """Move a table's onsets from the time stamps to the count of samples, if they drift."""
        clock = self.clock
        if clock and abs(clock.start) > MIN_DRIFT_SECONDS and clock.start <= min(events).onset:
            self.notes.append(
                f"Its times start at {clock.start:g} s. Its table's onsets are taken to count from "
                "its first sample all the same."
            )
        if not clock or np.abs(clock.ahead).max() < max(MIN_DRIFT_SECONDS, 2 * clock.jitter):
            return events
        self.notes.append(
            f"Its time stamps drift by {clock.ahead[-1]:+.2f} s from its rate. Its table's "
            "onsets are taken to follow the stamps."
        )
        onsets = clock.onsets(np.array([event.onset for event in events]))
        return [event._replace(onset=at) for event, at in zip(events, onsets, strict=True)]

    def time_of(self, samples: NDArray[np.int64]) -> NDArray[np.float64]:
        starts, _, onsets = np.array(self.segments).T
        own = starts.searchsorted(samples, "right") - 1
        return onsets[own] + (samples - starts[own]) / self.sfreq


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Set the recording aside on any parser's error, whose text might quote the header."""
    try:
        with mne.use_log_level("error"), np.errstate(all="ignore"):
            yield
    except BrainProError:
        raise
    except Exception as error:
        if is_out_of_space(error):
            raise
        raise SetAsideError(
            "unreadable",
            f"it cannot be read as {kind} ({type(error).__name__}): it is damaged, cut short or "
            "of another format. Copy or export it again.",
        ) from error


def needs(what: str) -> SetAsideError:
    return SetAsideError("not described", f"{what} in the dataset's YAML.")


def cut_short(evidence: str, seconds: float | None = None) -> SetAsideError:
    detail = f"it is cut short: {evidence}. Copy or export it again."
    return SetAsideError("truncated", detail, seconds)


def disagreeing(evidence: str, seconds: float | None = None) -> SetAsideError:
    detail = f"its facts disagree: {evidence}. Copy or export it again."
    return SetAsideError("inconsistent", detail, seconds)


def transposed(frames: NDArray[Any], rows: list[int]) -> Block:
    """Return some channels of (time, channel) values, as (channel, time)."""
    block = np.empty((len(rows), len(frames)), np.float32)
    for at in range(0, len(frames), _TILE):
        block[:, at : at + _TILE] = frames[at : at + _TILE].T[rows]
    return block


def multiplexed(file: Path, dtype: str, width: int, first: int = 0) -> Values:
    """Return a reader of interleaved samples, which begin at the byte `first`."""

    def values(rows: list[int], start: int, stop: int) -> Block:
        offset = first + start * width * np.dtype(dtype).itemsize
        frames = np.fromfile(file, dtype, (stop - start) * width, offset=offset)
        return transposed(frames.reshape(stop - start, width), rows)

    return values


def joined(lengths: Sequence[int], part: Callable[[int, slice], NDArray[Any]]) -> Values:
    """Return a reader of trials as if they followed each other. `part` reads within one."""
    starts = [0, *accumulate(lengths)]

    def values(rows: list[int], start: int, stop: int) -> NDArray[Any]:
        parts = [
            part(trial, slice(max(start - starts[trial], 0), stop - starts[trial]))[rows]
            for trial in range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
        ]
        return np.concatenate(parts, axis=1)

    return values


def trigger_labels(named: str | None) -> set[str]:
    """Return the `canonical` labels of triggers, for formats that do not type their channels."""
    return {"status", "trigger", "sti 14", *([canonical(named)] if named else [])}


def numbered(count: int) -> list[str]:
    return [f"Ch{number}" for number in range(1, count + 1)]


def told_apart(names: list[str]) -> list[str]:
    """Number the channels that share a label, as MNE does."""
    counts = Counter(names)
    return [f"{n}-{names[:at].count(n)}" if counts[n] > 1 else n for at, n in enumerate(names)]


def not_eeg(kind: str) -> str:
    return f"not EEG ({'a trigger' if kind in ('stim', 'trig') else kind.upper()})"
