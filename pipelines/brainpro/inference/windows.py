"""A new recording's windows, prepared as a model's were in training."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from heapq import merge
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from brainpro.config.preprocessing import Windows
from brainpro.config.reading import Reading
from brainpro.config.selection import canonical
from brainpro.datasets.ledger import KEPT
from brainpro.datasets.readers.source import Block, Source
from brainpro.errors import SetAsideError, abbreviate
from brainpro.inference.refiltering import filter_as_in_training
from brainpro.inference.refusals import WINDOWS_SAMPLED
from brainpro.models.metadata import ModelMetadata
from brainpro.preprocess.band import Band, present_band
from brainpro.preprocess.continuous import Continuous, Watcher
from brainpro.preprocess.filtering import low_pass_for, reach_of
from brainpro.preprocess.pipeline import choose_mains, preprocess_into
from brainpro.preprocess.screening import screen
from brainpro.preprocess.windows import SLACK_SECONDS, Window, at_events, cut_windows
from brainpro.store.shards import as_stored
from brainpro_core.template import SFREQ

TOO_SHORT = "the recording is shorter than a window"


class WindowSignal(NamedTuple):
    onset: float
    event: str | None
    signal: Block | None  # (site, time) in µV
    reason: str | None = None  # why there is none


class WindowSignals(NamedTuple):
    total: int
    sites: list[str]  # of the electrodes in use
    sample: Iterator[Block]  # the signals of some, spread over the recording
    each: Iterator[WindowSignal]


@dataclass(frozen=True)
class Filtered:
    """A filtered recording, on disk so that memory does not grow with it."""

    metadata: ModelMetadata
    continuous: Continuous
    folder: Path
    notch: int | None
    band: Band  # that it came with
    reach: float  # of its filters to either side, in seconds

    def windows(self, events: Sequence[str], step: float | None) -> WindowSignals:
        """Cut windows at `events`, or else throughout."""
        settings = self.metadata.preprocessing.windows

        def placed() -> Iterable[Window]:
            if events:  # each by itself, so that two at one instant get a row each
                names = {canonical(name): name for name in reversed(events)}.values()
                own = [at_events(self.continuous, settings, {name: [name]}) for name in names]
                return merge(*own, key=lambda window: (window.part, window.onset))
            offset = 0 if self.metadata.events else settings.offset
            return _throughout(self.continuous, settings, offset, step or settings.seconds)

        return self._cut(placed, events, drop_noisy=not self.metadata.classes)  # as for the corpus

    def only_window(self, onset: float) -> WindowSignals:
        """Cut the window of a recording that is one trial."""
        samples, starts = self.metadata.preprocessing.windows.samples, []
        for first, last, begins in self.continuous.stretches:
            if first <= round(start := first + (onset - begins) * SFREQ) <= last - samples:
                starts.append(start)
        return self._cut(lambda: [Window(onset, min(starts, default=None), None, 0)])

    def _cut(
        self,
        placed: Callable[[], Iterable[Window]],
        events: Sequence[str] = (),
        drop_noisy: bool = False,
    ) -> WindowSignals:
        settings = self.metadata.preprocessing
        cutting = cut_windows(self.continuous, self.folder, placed, settings, events, drop_noisy)

        def read(start: float) -> Block:
            return as_stored(cutting.read(start), cutting.peak)

        def each() -> Iterator[WindowSignal]:
            if not cutting.outcomes:
                yield WindowSignal(0.0, None, None, TOO_SHORT)
            for (onset, start, label, *_), why in zip(placed(), cutting.outcomes, strict=True):
                if why == KEPT and start is not None:
                    yield WindowSignal(round(onset, 9), label, read(start))
                else:
                    yield WindowSignal(round(onset, 9), label, None, why)

        spread = cutting.starts[:: -(-len(cutting.starts) // WINDOWS_SAMPLED) or 1]
        return WindowSignals(len(cutting.outcomes) or 1, cutting.sites, map(read, spread), each())


def coverage(sites: Sequence[str], metadata: ModelMetadata, notch: int | None) -> str:
    trained = metadata.sites
    text = f"{len(sites)} of the model's {len(trained)} sites ({len(sites) / len(trained):.0%})"
    if absent := [site for site in trained if site not in sites]:
        text += f", without {abbreviate(absent, ' ', 8)}"
    return f"{text}; a notch at {notch} Hz" if notch else text


@contextmanager
def filtered(
    source: Source,
    reading: Reading,
    metadata: ModelMetadata,
    events: Sequence[str] = (),
    watched: Watcher = iter,
) -> Iterator[Filtered]:
    """Filter a recording as the model's training data were, at the sites that it knows."""
    found = screen(source, reading)
    if found.problem:
        raise found.problem
    # Filters at other sites were never trained, and would add to what the trained ones give.
    channels = [c if c.site in metadata.sites else replace(c, site=None) for c in found.channels]
    if not any(each.site for each in channels):
        own = abbreviate((each.site for each in found.channels if each.site), " ")
        why = f"it has {own}, and none of the model's sites: {abbreviate(metadata.sites, ' ', 60)}."
        raise SetAsideError("another cap", why)
    mains = choose_mains(reading.mains, source, lambda: found.hum, metadata.fixed_mains)
    settings, present = metadata.preprocessing, present_band(source)
    with TemporaryDirectory() as scratch:
        folder, wanted = Path(scratch), [*metadata.events, *events]
        continuous = preprocess_into(folder, source, channels, settings, mains, wanted, watched)
        reach, notch = filter_as_in_training(folder, continuous, source, present, metadata), None
        if band := settings.filter:
            notch = mains if band.notch else None
            reach += reach_of(band.low, low_pass_for(band, source.sfreq), notch)
        yield Filtered(metadata, continuous, folder, notch, present, reach)


def _throughout(
    recording: Continuous, settings: Windows, offset: float, step: float
) -> Iterator[Window]:
    """Yield windows that start anew after a gap, as in training. Those in a gap have no start."""
    stretches, stride = iter(recording.stretches), max(round(step * SFREQ), 1)
    stretch = next(stretches, None)
    for begins, ends in recording.recorded:
        time = max(begins, offset)
        while stretch and stretch.onset < ends - SLACK_SECONDS:
            first, last, onset = stretch
            if time == begins and onset - begins < 1 / SFREQ:  # only the grid lies between them
                time = onset
            for each in np.arange(time, onset - SLACK_SECONDS, step).tolist():
                yield Window(each, None, None, 0)
            first_start = first + max(round((offset - onset) * SFREQ), 0)
            starts = range(first_start, last - settings.samples + 1, stride)
            yield from (Window(onset + (start - first) / SFREQ, start, None, 0) for start in starts)
            time = onset + (first_start + len(starts) * stride - first) / SFREQ
            stretch = next(stretches, None)
        for each in np.arange(time, ends - settings.seconds + SLACK_SECONDS, step).tolist():
            yield Window(each, None, None, 0)
