"""Choosing the windows of a filtered recording."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from brainpro.config.cut import Windows
from brainpro.config.selection import is_among
from brainpro.errors import BrainProError
from brainpro.preprocess.continuous import Continuous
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
        if _short(text).lower().startswith("bad") or text.lower().startswith("bad")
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


def _short(description: str) -> str:
    """MNE puts a BrainVision marker's type before its text, as in `Stimulus/S  1`."""
    return description.split("/", 1)[-1]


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
    for onset, _, text in recording.events:
        labels = [
            label
            for label, wanted in classes.items()
            if is_among(text, wanted) or is_among(_short(text), wanted)
        ]
        if label := _only(labels, f"the event {text!r}"):
            yield Window(round((onset + settings.offset) * SFREQ), label)
