"""Choosing the windows of a filtered recording, and accounting for the rest of its time."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brainpro.config.preprocessing import Windows
from brainpro.datasets.ledger import KEPT, LedgerEntry
from brainpro.errors import BrainProError
from brainpro.preprocess.continuous import Continuous
from brainpro.preprocess.quality import MARKED, costly
from brainpro.preprocess.spans import Spans, merged, pieces, touches
from brainpro_core.template import SFREQ

# An electrode that alone would cost the corpus more than this share of the windows is dropped.
MAX_SHARE_REJECTED = 0.5
SAME_EVENT_SECONDS = 0.011
SLACK_SECONDS = 0.5 / SFREQ
_ROUNDING_SECONDS = 1e-4
_PAST_MAXIMUM, _ACROSS = "past max_per_recording", "across a gap or an end"


class Window(NamedTuple):
    onset: float  # seconds from the start of the recording
    start: int | None  # in the filtered signal; None if no stretch holds all of it
    label: str | None
    part: int  # which of the recording's unbroken parts, from 1
    event_number: int | None = None  # among all its events in time order, from 1


@dataclass(frozen=True)
class Choice:
    windows: list[Window]
    rows: list[int]  # the electrodes to keep
    peak: float  # in µV
    dropped: Counter[str]  # windows, by reason
    shares: list[LedgerEntry]


def choose_windows(
    recording: Continuous,
    read: Callable[[int, int], NDArray[np.float32]],
    settings: Windows,
    classes: Mapping[str, list[str]],
    keep_faults: bool = False,
) -> Choice:
    """`classes` are those that the recording can hold. Without events, all of it is tiled."""
    wanted = [event for events in classes.values() for event in events]
    candidates = list((at_events if wanted else _tiles)(recording, settings, classes))
    flaws = flaws_of(recording, wanted, keep_faults)

    @cache
    def peaks(start: int) -> NDArray[np.float32]:
        return np.abs(read(start, settings.samples)).max(1)

    limit, rows = settings.reject_uv or np.inf, list(range(len(recording.sites)))
    if candidates and not classes:  # for a benchmark, rejecting by any electrode is the intent
        rows = quiet_rows(np.array([peaks(window.start) > limit for window in candidates]))

    def outcome(window: Window) -> str:
        return outcome_of(window, settings, flaws, lambda start: peaks(start)[rows])

    outcomes: dict[str, list[Window]] = defaultdict(list, {KEPT: []})
    for window in candidates:
        is_full = len(outcomes[KEPT]) == settings.max_per_recording
        outcomes[_PAST_MAXIMUM if is_full else outcome(window)].append(window)
    kept = outcomes[KEPT]
    return Choice(
        kept,
        rows,
        max((float(peaks(window.start)[rows].max()) for window in kept), default=0.0),
        Counter({why: len(each) for why, each in outcomes.items() if why != KEPT}),
        _shares(recording, settings, outcomes, by_event=bool(wanted)),
    )


def flaws_of(recording: Continuous, wanted: list[str], keep_faults: bool) -> dict[str, Spans]:
    """By kind. A `wanted` event is no flaw, even if its name starts with `bad`."""
    marked = [e for e in recording.events if e.is_bad and not (e.channels or e.is_among(wanted))]
    faults = {kind: [*spans] for kind, spans in recording.faults.items()}
    faults[MARKED] += [
        [event.onset, event.onset + event.duration] for event in marked if not keep_faults
    ]
    return {kind: merged(spans) for kind, spans in faults.items()}


def quiet_rows(beyond: NDArray[np.bool_]) -> list[int]:
    """The electrodes to keep, from which of (window, electrode) are beyond the limit."""
    count, electrodes = beyond.shape
    noisy = costly(beyond.T, np.ones(count, int), count, MAX_SHARE_REJECTED)
    return sorted({*range(electrodes)} - {*noisy})


def outcome_of(
    window: Window,
    settings: Windows,
    flaws: Mapping[str, Spans],
    peaks: Callable[[int], NDArray[np.float32]],
) -> str:
    """KEPT, or why not. `peaks` gives those of the electrodes in use, from a start."""
    inside = (window.onset + SLACK_SECONDS, window.onset + settings.seconds - SLACK_SECONDS)
    if flaw := next((kind for kind, spans in flaws.items() if touches(spans, *inside)), None):
        return flaw
    if window.start is None:
        return _ACROSS
    limit, found = settings.reject_uv or np.inf, peaks(window.start)
    return KEPT if len(found) and found.max() <= limit else f"beyond ±{limit:g} µV"


def _shares(
    recording: Continuous, settings: Windows, outcomes: Mapping[str, list[Window]], by_event: bool
) -> list[LedgerEntry]:
    """Every recorded moment goes to the first of these layers that covers it."""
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
    cut, covered = pieces([merged(recording.recorded), *(merged(each[2]) for each in layers)])
    lengths, first = np.diff(cut)[covered[0], 0], covered[1:, covered[0]].argmax(0)
    seconds = np.bincount(first, lengths, len(layers)).round(9).tolist()
    totals: Counter[tuple[str, bool]] = Counter()
    for (why, is_lost, _), length in zip(layers, seconds, strict=True):
        totals[why, is_lost] += length
    counts = {(why, is_short and why != KEPT): len(windows) for why, windows in outcomes.items()}
    shares = [
        LedgerEntry(why, total, counts.get((why, lost), 0), lost)
        for (why, lost), total in totals.items()
    ]
    return [share for share in shares if share.seconds or share.windows]


def _tiles(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> Iterator[Window]:
    if len(classes) > 1:
        raise BrainProError(f"the recording belongs to more than one class: {', '.join(classes)}.")
    borders = _borders(recording)
    for first, last, onset in recording.stretches:
        skipped = max(round((settings.offset - onset) * SFREQ), 0)
        label, part = (
            next(iter(classes), None),
            bisect_right(borders, onset + _ROUNDING_SECONDS) + 1,
        )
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
        offset = round((time - onset) * SFREQ)
        fits = offset >= 0 and first + offset + settings.samples <= last
        # Beyond its event's own epoch or run, a window would hold another trial.
        fits &= begins - SLACK_SECONDS <= onset < ends - SLACK_SECONDS
        start = first + offset if fits else None
        yield Window(onset + offset / SFREQ, start, label, part + 1, event_number)


def _times(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> Iterator[tuple[int, float, str, int]]:
    """For each window: the recorded span nearest to its event, its time, label and event number."""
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
