"""What every reader gives: a recording whose samples are read a block at a time."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import mne
import numpy as np
from numpy.typing import NDArray

from brainpro.config.selection import canonical
from brainpro.datasets.recordings import Event
from brainpro.errors import BrainProError, SetAsideError, is_out_of_space

# A block of 64 channels then stays in the processor's cache.
BLOCK_SAMPLES = 8192
Block = NDArray[np.float32]


class Segment(NamedTuple):
    """Samples that were recorded without a pause, and the time of the first in seconds."""

    start: int
    stop: int
    onset: float


@dataclass
class Source:
    """Holds nothing of the header that could tell who was recorded, or when."""

    names: list[str]
    sfreq: float
    n_times: int
    values: Callable[[list[int], int, int], NDArray[Any]]  # by rows, start and stop
    microvolts: dict[str, float]  # in one of those values, for channels with a known unit
    unusable: dict[str, str] = field(default_factory=dict)  # with the reason
    resampled: set[str] = field(default_factory=set)  # recorded at another rate than `sfreq`
    triggers: list[str] = field(default_factory=list)
    positions: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # in the head frame
    events: list[Event] = field(default_factory=list)
    given_names: dict[str, str | None] = field(default_factory=dict)  # from the dataset's YAML
    has_event_table: bool = False
    events_problem: SetAsideError | None = None  # which matters only to a use that needs events
    segments: list[Segment] = field(default_factory=list)
    block_samples: int = BLOCK_SAMPLES
    scratch: object = None  # temporary files, which last as long as this does

    def __post_init__(self) -> None:
        self.segments = self.segments or [Segment(0, self.n_times, 0.0)]

    @property
    def seconds(self) -> float:
        return self.n_times / self.sfreq

    def read(self, names: Sequence[str], start: int, stop: int) -> Block:
        """(channel, time) in µV. A channel without a unit comes as it is stored."""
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
        cuts, pieces = np.unique(samples), []
        for start, stop, onset in self.segments:
            inner = cuts[cuts.searchsorted(start, "right") : cuts.searchsorted(stop)].tolist()
            for first, last in zip([start, *inner], [*inner, stop], strict=True):
                pieces.append(Segment(first, last, onset + (first - start) / self.sfreq))
        self.segments = pieces

    def break_at_markers(self) -> None:
        times = np.array([event.onset for event in self.events if event.is_break])
        self.split_at(self.sample_at(times).tolist())

    def sample_at(self, times: NDArray[np.float64]) -> NDArray[np.int64]:
        starts, stops, onsets = np.array(self.segments).T
        own = np.maximum(onsets.searchsorted(times, "right") - 1, 0)
        # EEGLAB puts a boundary half a sample before the first new one.
        samples = np.floor(starts[own] + (times - onsets[own]) * self.sfreq + 0.51)
        return np.clip(samples, 0, stops[own]).astype(np.int64)

    def use_table(self, events: Sequence[Event]) -> None:
        """A table's events replace the file's, which it may have corrected, but not its faults."""
        if events:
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

    def time_of(self, samples: NDArray[np.int64]) -> NDArray[np.float64]:
        starts, _, onsets = np.array(self.segments).T
        own = starts.searchsorted(samples, "right") - 1
        return onsets[own] + (samples - starts[own]) / self.sfreq


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Set the recording aside on whatever a parser runs into. Its words may quote the header."""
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
    return SetAsideError(
        "truncated", f"it is cut short: {evidence}. Copy or export it again.", seconds
    )


def joined(
    lengths: Sequence[int], part: Callable[[int, slice], NDArray[Any]]
) -> Callable[[list[int], int, int], NDArray[Any]]:
    """Reads trials as if they followed each other. `part` gives some time of one, by channel."""
    starts = [0, *accumulate(lengths)]

    def values(rows: list[int], start: int, stop: int) -> NDArray[Any]:
        pieces = [
            part(trial, slice(max(start - starts[trial], 0), stop - starts[trial]))[rows]
            for trial in range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
        ]
        return np.concatenate(pieces, axis=1)

    return values


def trigger_labels(named: str | None) -> set[str]:
    """In `canonical` spelling, for formats that do not type their channels."""
    return {"status", "trigger", "sti 14", *([canonical(named)] if named else [])}


def numbered(count: int) -> list[str]:
    return [f"Ch{number}" for number in range(1, count + 1)]


def told_apart(names: list[str]) -> list[str]:
    """Channels that share a label are numbered, as MNE does it."""
    counts = Counter(names)
    return [f"{n}-{names[:at].count(n)}" if counts[n] > 1 else n for at, n in enumerate(names)]


def not_eeg(kind: str) -> str:
    return f"not EEG ({'a trigger' if kind in ('stim', 'trig') else kind.upper()})"
