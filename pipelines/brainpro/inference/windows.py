"""A new recording's windows, prepared as a model's were in training."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from heapq import merge
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from brainpro.config.preprocessing import Windows
from brainpro.config.reading import AUTO, Reading
from brainpro.config.selection import canonical
from brainpro.datasets.ledger import KEPT
from brainpro.datasets.readers.source import Block, Source
from brainpro.errors import SetAsideError, abbreviate
from brainpro.inference.refiltering import filter_as_in_training
from brainpro.inference.refusals import WINDOWS_SAMPLED
from brainpro.models.metadata import ModelMetadata
from brainpro.preprocess.band import Band, present_band
from brainpro.preprocess.continuous import Continuous
from brainpro.preprocess.pipeline import shape_into
from brainpro.preprocess.screening import screen
from brainpro.preprocess.windows import (
    SLACK_SECONDS,
    Window,
    at_events,
    flaws_of,
    outcome_of,
    quiet_rows,
)
from brainpro.store.shards import as_stored
from brainpro_core.template import SFREQ

TOO_SHORT = "the recording is shorter than a window"


class WindowSignal(NamedTuple):
    onset: float
    event: str | None
    signal: Block | None  # (site, time) in µV
    reason: str | None = None  # why there is none


class Pieces(NamedTuple):
    total: int
    sample: Iterator[Block]  # the signals of some, spread over the recording
    each: Iterator[WindowSignal]


@dataclass
class Filtered:
    """On disk, so that memory does not grow with it."""

    usage: ModelMetadata
    continuous: Continuous
    folder: Path
    notch: int | None
    band: Band  # that it came with
    rows: list[int]  # of the electrodes in use

    @property
    def sites(self) -> list[str]:
        return [self.continuous.sites[row] for row in self.rows]

    def read(self, start: int, samples: int) -> Block:
        return self.continuous.read(self.folder, start, samples)[self.rows]

    def only_piece(self, window: Window) -> WindowSignal:
        """Of a recording that is one trial."""
        shaping = self.usage.preprocessing
        flaws = flaws_of(self.continuous, [], shaping.keep_faults)
        outcome = outcome_of(window, shaping.windows, flaws, self._peaks)
        if window.start is None or outcome != KEPT:
            return WindowSignal(window.onset, None, None, outcome)
        signal = self.read(window.start, shaping.windows.samples)
        return WindowSignal(window.onset, None, as_stored(signal, float(np.abs(signal).max())))

    def _peaks(self, start: int) -> Block:
        return np.abs(self.read(start, self.usage.preprocessing.windows.samples)).max(1)

    def pieces(self, events: Sequence[str], step: float | None) -> Pieces:
        """Cut windows at `events`, or else throughout."""
        shaping = self.usage.preprocessing
        settings, flaws = shaping.windows, flaws_of(self.continuous, [*events], shaping.keep_faults)

        def windows() -> Iterable[Window]:
            if events:  # each by itself, so that two at one instant get a row each
                names = {canonical(name): name for name in reversed(events)}.values()
                own = [at_events(self.continuous, settings, {name: [name]}) for name in names]
                return merge(*own, key=lambda window: (window.part, window.onset))
            offset = 0 if self.usage.events else settings.offset
            return _throughout(self.continuous, settings, offset, step or settings.seconds)

        peaks = self._peaks
        if settings.reject_uv and not self.usage.classes:  # as for the corpus
            beyond = (peaks(w.start) > settings.reject_uv for w in windows() if w.start is not None)
            if len(table := np.fromiter(beyond, np.dtype((bool, len(self.rows))))):
                self.rows = quiet_rows(table.astype(bool))
        count, peak, starts = 0, 0.0, array("q")
        for window in windows():
            count += 1
            if window.start is not None and outcome_of(window, settings, flaws, peaks) == KEPT:
                peak = max(peak, float(peaks(window.start).max()))
                starts.append(window.start)

        def piece(window: Window) -> WindowSignal:
            onset, outcome = round(window.onset, 9), outcome_of(window, settings, flaws, peaks)
            if window.start is None or outcome != KEPT:
                return WindowSignal(onset, window.label, None, outcome)
            return WindowSignal(
                onset, window.label, as_stored(self.read(window.start, settings.samples), peak)
            )

        if not count:
            return Pieces(1, iter([]), iter([WindowSignal(0.0, None, None, TOO_SHORT)]))
        spread = starts[:: -(-len(starts) // WINDOWS_SAMPLED) or 1]
        sample = (as_stored(self.read(start, settings.samples), peak) for start in spread)
        return Pieces(count, sample, map(piece, windows()))


def coverage(sites: Sequence[str], usage: ModelMetadata, notch: int | None) -> str:
    trained = usage.sites
    text = f"{len(sites)} of the model's {len(trained)} sites ({len(sites) / len(trained):.0%})"
    if absent := [site for site in trained if site not in sites]:
        text += f", without {abbreviate(absent, ' ', 8)}"
    return text + f"; a notch at {notch} Hz" * bool(notch)


@contextmanager
def filtered(
    source: Source,
    reading: Reading,
    usage: ModelMetadata,
    events: Sequence[str] = (),
    watched: Callable[[Iterable[Block]], Iterable[Block]] = iter,
) -> Iterator[Filtered]:
    """With `mains: auto`, the notch is at the recording's hum, or else where the model's was."""
    found = screen(source, reading)
    if found.problem:
        raise found.problem
    # Filters at other sites were never trained, and would add to what the trained ones give.
    channels = [c if c.site in usage.sites else replace(c, site=None) for c in found.channels]
    if not any(each.site for each in channels):
        own = abbreviate((each.site for each in found.channels if each.site), " ")
        why = f"it has {own}, and none of the model's sites: {abbreviate(usage.sites, ' ', 60)}."
        raise SetAsideError("another cap", why)
    mains = (found.hum or usage.fixed_mains) if reading.mains == AUTO else reading.mains
    band, present = usage.preprocessing.filter, present_band(source)
    with TemporaryDirectory() as scratch:
        wanted = [*usage.events, *events]
        continuous = shape_into(
            Path(scratch), source, channels, usage.preprocessing, mains, wanted, watched
        )
        filter_as_in_training(Path(scratch), continuous, source, present, usage)
        notch, rows = mains if band and band.notch else None, range(len(continuous.sites))
        yield Filtered(usage, continuous, Path(scratch), notch, present, list(rows))


def _throughout(
    recording: Continuous, settings: Windows, offset: float, step: float
) -> Iterator[Window]:
    """As in training they start anew after a gap. Those that would lie in one have no start."""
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
