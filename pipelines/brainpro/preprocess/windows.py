"""Choosing the windows of a filtered recording."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from brainpro.config.cut import Windows
from brainpro.config.selection import is_among
from brainpro.errors import BrainProError
from brainpro.preprocess.continuous import Continuous, untyped
from brainpro_core.template import SFREQ


@dataclass(frozen=True)
class Window:
    start: int
    label: str | None


def choose_windows(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> tuple[list[Window], Counter[str]]:
    """The windows to keep, and how many were dropped for each reason.

    `classes` are those that the recording can hold. With events, each event gives one window;
    without, the whole recording is tiled.
    """
    by_event = any(classes.values())
    candidates = (_at_events if by_event else _tiles)(recording, settings, classes)
    bad_spans = [
        (round(onset * SFREQ), round((onset + duration) * SFREQ))
        for onset, duration, text in recording.events
        if untyped(text).lower().startswith("bad")
    ]
    kept: list[Window] = []
    dropped: Counter[str] = Counter()
    for window in candidates:
        start, stop = window.start, window.start + settings.samples
        if len(kept) == settings.max_per_recording:
            dropped["past max_per_recording"] += 1
        elif not any(first <= start and stop <= last for first, last in recording.stretches):
            dropped["across a gap or an end"] += 1
        elif any(first < stop and start < last for first, last in bad_spans):
            dropped["marked as bad"] += 1
        elif np.abs(recording.signal[:, start:stop]).max() > (settings.reject_uv or np.inf):
            dropped[f"beyond ±{settings.reject_uv:g} µV"] += 1
        else:
            kept.append(window)
    return kept, dropped


def is_event(text: str, wanted: list[str]) -> bool:
    return is_among(text, wanted) or is_among(untyped(text), wanted)


def _only(labels: list[str], what: str) -> str | None:
    if len(labels) > 1:
        raise BrainProError(f"{what} belongs to more than one class: {', '.join(labels)}.")
    return labels[0] if labels else None


def _tiles(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> Iterator[Window]:
    label = _only(list(classes), "the recording")
    for first, last in recording.stretches:
        first = max(first, round(settings.offset * SFREQ))
        for start in range(first, last - settings.samples + 1, settings.samples):
            yield Window(start, label)


def _at_events(
    recording: Continuous, settings: Windows, classes: Mapping[str, list[str]]
) -> Iterator[Window]:
    labels: dict[int, set[str]] = defaultdict(set)  # a repeated annotation is still one trial
    for onset, _, text in recording.events:
        for label, wanted in classes.items():
            if is_event(text, wanted):
                labels[round((onset + settings.offset) * SFREQ)].add(label)
    for start in sorted(labels):
        yield Window(start, _only(sorted(labels[start]), f"the window at {start / SFREQ:g} s"))
