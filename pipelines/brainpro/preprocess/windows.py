"""Cutting and rejecting the windows of a filtered recording, for training and inference alike."""

import math
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brainpro.config.preprocessing import SignalSettings, Windows
from brainpro.datasets.ledger import KEPT, LedgerEntry
from brainpro.datasets.readers.source import Block
from brainpro.errors import BrainProError
from brainpro.preprocess.continuous import Continuous
from brainpro.preprocess.detrending import detrended
from brainpro.preprocess.quality import MARKED, costly
from brainpro.preprocess.spans import Spans, merged, partition, touches
from brainpro_core.template import SFREQ

# An electrode that alone would cost the corpus more than this share of the windows is dropped.
MAX_SHARE_REJECTED = 0.5
SAME_EVENT_SECONDS = 0.011
SLACK_SECONDS = 0.5 / SFREQ
_ROUNDING_SECONDS = 1e-4
_PEAKS_REMEMBERED = 2**14  # windows, so that most are measured once and memory stays bounded
_PAST_MAXIMUM, _ACROSS = "past max_per_recording", "across a gap or an end"


class Window(NamedTuple):
    onset: float  # seconds from the start of the recording
    # In the filtered signal, and with `detrend` perhaps between two of its samples. None if no
    # stretch holds all of it.
    start: float | None
    label: str | None
    part: int  # which of the recording's unbroken parts, from 1
    event_number: int | None = None  # among all its events in time order, from 1


class Cutting(NamedTuple):
    outcomes: list[str]  # for each window: KEPT, or why not
    starts: Sequence[float]  # of the kept windows
    sites: list[str]  # of the electrodes in use
    peak: float  # of the kept windows, in µV
    read: Callable[[float], Block]  # a window's (site, time) signal in µV, by its start


def cut_windows(
    recording: Continuous,
    folder: Path,
    windows: Callable[[], Iterable[Window]],
    settings: SignalSettings,
    events: Sequence[str],
    drop_noisy: bool = False,
    most: int | None = None,
) -> Cutting:
    """Keep the `windows` that touch no fault and stay within `reject_uv`, up to `most` of them.

    The signal lies in `folder`. The wanted `events` mark no fault, even if named `bad`. With
    `drop_noisy`, an electrode that would cost most windows is dropped in their place.
    """
    samples, limit = settings.windows.samples, settings.windows.reject_uv or np.inf
    flaws, rows = _flaws(recording, events, settings.keep_faults), list(range(len(recording.sites)))
    too_large = f"beyond ±{limit:g} µV"

    def read(start: float) -> Block:
        window = recording.read(folder, round(start), samples)
        return detrended(window, start - round(start)) if settings.detrend else window

    @lru_cache(_PEAKS_REMEMBERED)
    def peaks(start: float) -> Block:
        return np.abs(read(start)).max(1)

    if drop_noisy and settings.windows.reject_uv:
        flags = (peaks(each.start) > limit for each in windows() if each.start is not None)
        if count := len(beyond := np.fromiter(flags, np.dtype((bool, len(rows)))).astype(bool)):
            noisy = costly(beyond.T, np.ones(count, int), count, MAX_SHARE_REJECTED)
            rows = [row for row in rows if row not in noisy]

    outcomes, starts, peak = [], array("d"), 0.0
    for onset, start, *_ in windows():
        inside = (onset + SLACK_SECONDS, onset + settings.windows.seconds - SLACK_SECONDS)
        if len(starts) == most:
            outcomes.append(_PAST_MAXIMUM)
        elif flaw := next((kind for kind, spans in flaws.items() if touches(spans, *inside)), None):
            outcomes.append(flaw)
        elif start is None:
            outcomes.append(_ACROSS)
        elif rows and (own := peaks(start)[rows].max()) <= limit:
            outcomes.append(KEPT)
            starts.append(start)
            peak = max(peak, float(own))
        else:
            outcomes.append(too_large)
    sites = [recording.sites[row] for row in rows]
    return Cutting(outcomes, starts, sites, peak, lambda start: read(start)[rows])


def _flaws(recording: Continuous, wanted: Sequence[str], keep_faults: bool) -> dict[str, Spans]:
    marked = [e for e in recording.events if e.is_bad and not (e.channels or e.is_among(wanted))]
    faults = {kind: [*spans] for kind, spans in recording.faults.items()}
    if not keep_faults:
        faults[MARKED] += [[event.onset, event.onset + event.duration] for event in marked]
    return {kind: merged(spans) for kind, spans in faults.items()}


def training_windows(
    recording: Continuous, folder: Path, settings: SignalSettings, classes: Mapping[str, list[str]]
) -> tuple[Cutting, list[Window], list[LedgerEntry]]:
    """Cut at the `classes`' events, or else throughout. Also return those kept, and the ledger."""
    wanted = [event for events in classes.values() for event in events]
    windows = list((at_events if wanted else _tiles)(recording, settings.windows, classes))
    # For a benchmark, rejecting by any electrode is the intent.
    drop_noisy, most = not classes, settings.windows.max_per_recording
    cutting = cut_windows(recording, folder, lambda: windows, settings, wanted, drop_noisy, most)
    outcomes: dict[str, list[Window]] = defaultdict(list, {KEPT: []})
    for window, outcome in zip(windows, cutting.outcomes, strict=True):
        outcomes[outcome].append(window)
    return cutting, outcomes[KEPT], _ledger(recording, settings.windows, outcomes, bool(wanted))


def _ledger(
    recording: Continuous, settings: Windows, outcomes: Mapping[str, list[Window]], by_event: bool
) -> list[LedgerEntry]:
    """Account for every recorded moment, under the first reason that covers it."""
    # Once a recording has given all that was asked of it, nothing is lost.
    is_short = len(outcomes[KEPT]) != settings.max_per_recording
    layers: list[tuple[str, bool, Sequence[Sequence[float]]]] = [
        (why, is_short and why != KEPT, [(w.onset, w.onset + settings.seconds) for w in windows])
        for why, windows in outcomes.items()
    ]
    if by_event:
        layers.append(("outside the events' windows", False, recording.recorded))
    else:
        layers.append(("before the offset", False, [(0, settings.offset)]))
        layers += [(kind, is_short, spans) for kind, spans in recording.faults.items()]
        layers.append(("shorter than a window", not outcomes[KEPT], recording.recorded))
    cut, covered = partition([merged(recording.recorded), *(merged(each[2]) for each in layers)])
    lengths, first = np.diff(cut)[covered[0], 0], covered[1:, covered[0]].argmax(0)
    seconds = np.bincount(first, lengths, len(layers)).round(9).tolist()
    totals: Counter[tuple[str, bool]] = Counter()
    for (why, is_lost, _), length in zip(layers, seconds, strict=True):
        totals[why, is_lost] += length
    counts = {(why, is_short and why != KEPT): len(windows) for why, windows in outcomes.items()}
    return [
        LedgerEntry(why, total, counts.get((why, lost), 0), lost)
        for (why, lost), total in totals.items()
        if total or counts.get((why, lost))
    ]


def _tiles(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> Iterator[Window]:
    if len(classes) > 1:
        raise BrainProError(f"the recording belongs to more than one class: {', '.join(classes)}.")
    borders, label = _borders(recording), next(iter(classes), None)
    for first, last, onset in recording.stretches:
        skipped = max(round((settings.offset - onset) * SFREQ), 0)
        part = bisect_right(borders, onset + _ROUNDING_SECONDS) + 1
        for start in range(first + skipped, last - settings.samples + 1, settings.samples):
            yield Window(onset + (start - first) / SFREQ, start, label, part)


def _borders(recording: Continuous) -> list[float]:
    return [(before[1] + after[0]) / 2 for before, after in pairwise(recording.recorded)]


def at_events(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> Iterator[Window]:
    onsets = [stretch.onset for stretch in recording.stretches]
    before = (math.nan, math.nan, "")
    for part, time, label, event_number in sorted(_times(recording, settings, classes)):
        begins, ends = recording.recorded[part]
        if begins == before[0] and time - before[1] < SAME_EVENT_SECONDS:  # marked twice
            if label != before[2]:
                raise BrainProError(f"the window at {time:g} s is both {before[2]} and {label}.")
            continue
        before = begins, time, label
        own = max(bisect_right(onsets, time + SLACK_SECONDS) - 1, 0)
        first, last, onset = recording.stretches[own]
        offset: float = round((time - onset) * SFREQ)
        if rate := recording.source_sfreq:
            event = round((time - settings.offset - begins) * rate)
            offset = (begins + (event + round(settings.offset * rate)) / rate - onset) * SFREQ
        fits = first <= round(first + offset) <= last - settings.samples
        # Beyond its event's own epoch or run, a window would hold another trial.
        fits &= begins - SLACK_SECONDS <= onset < ends - SLACK_SECONDS
        start = first + offset if fits else None
        yield Window(onset + offset / SFREQ, start, label, part + 1, event_number)


def _times(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> Iterator[tuple[int, float, str, int]]:
    """Yield each window's nearest recorded span, its time, its label and its event number."""
    borders = _borders(recording)
    # Events of no class count too, so that choosing other classes renumbers nothing.
    onsets = sorted({e.onset for e in recording.events if not (e.is_break or e.is_bad)})
    for event in recording.events:
        for label in (label for label, wanted in classes.items() if event.is_among(wanted)):
            part = bisect_right(borders, event.onset + _ROUNDING_SECONDS)
            count, number = settings.per_event, bisect_right(onsets, event.onset)
            if count == "all":
                length = min(event.duration, recording.recorded[part][1] - event.onset)
                count = int((length - settings.offset + SLACK_SECONDS) / settings.seconds)
            for step in range(count):
                yield part, event.onset + settings.offset + step * settings.seconds, label, number
