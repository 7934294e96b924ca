"""XDF, in which LabRecorder saves the streams of Lab Streaming Layer."""

import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import IO, Any
from unittest import mock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from brainpro.config.reading import Reading, microvolts_in
from brainpro.config.selection import canonical
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.clock import MAX_RATE_ERROR, follow_clock, ticks_of
from brainpro.datasets.readers.headsets import headset_in
from brainpro.datasets.readers.source import (
    Source,
    needs,
    not_eeg,
    numbered,
    told_apart,
    transposed,
    trigger_labels,
)
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import whole
from brainpro.errors import SetAsideError, abbreviate

Stream = dict[str, Any]
_MARKERS = re.compile(r"marker|event|trigger|stim", re.IGNORECASE)
_EEG = ("eeg", "exg", "")


def open_xdf(path: Path, reading: Reading, project: Path) -> Source:
    from pyxdf import pyxdf

    limits.require_loadable(path.stat().st_size)
    faster = mock.patch.object(pyxdf, "_read_chunk3", partial(_samples, pyxdf._read_chunk3))
    with _complaints() as complaints, faster:
        # Its own removal of jitter would close up any dropout of under 500 samples.
        streams, _ = pyxdf.load_xdf(path, dejitter_timestamps=False)
    eeg = _chosen([each for each in streams if len(each["time_stamps"])], reading.stream)
    source = _signal(eeg, reading)
    source.worn = headset_in(project, reading, source.names, _said(eeg["info"], "name"))
    stamps = eeg["time_stamps"]
    ticks = ticks_of(stamps, np.arange(len(stamps)), source.sfreq)
    if ticks and not math.isclose(ticks.period * source.sfreq, 1, rel_tol=MAX_RATE_ERROR):
        raise SetAsideError(
            "unreadable",
            f"its stream claims {source.sfreq:g} Hz, and its times show {1 / ticks.period:.4g}. "
            "Correct the rate in the program that sends it.",
        )
    follow_clock(source, stamps)

    marks = [mark for each in streams if each is not eeg for mark in _markers(each)]
    limits.require_events(len(marks))
    if marks and source.clock and not source.clock.is_reset:
        onsets = source.clock.onsets(np.array([at for at, _ in marks]) - source.clock.start)
        source.events = [Event(at, 0.0, t) for at, (_, t) in zip(onsets, marks, strict=True)]
        end = source.time_of(np.array([source.n_times]))[0]
        if outside := sum(not 0 <= onset <= end for onset in onsets):
            source.notes.append(f"{outside} of its {len(marks)} markers lie outside its EEG.")
    elif marks:
        why = "its EEG's times stand still or jump back, so its markers cannot be placed."
        source.events_problem = SetAsideError("no events", f"{why} Give a table of `events`.")
    if complaints:
        source.notes.append("Part of it is damaged or cut off. What is whole was read.")
    return source


def _samples(one_by_one: Callable[..., Any], file: IO[bytes], stream: Any) -> Any:
    """Read a chunk as pyxdf's private `_read_chunk3` does, which is five times as slow."""
    if stream.fmt == "string":
        return one_by_one(file, stream)
    count, size = int.from_bytes(file.read(file.read(1)[0]), "little"), stream.samplebytes
    start = file.tell()
    # A sample has a byte that says whether a stamp follows, then perhaps that, then its values.
    content = file.read(min(count * (9 + size), limits.MAX_LOADED_BYTES))
    ends, end = [], 0
    try:
        for _ in range(count):
            ends.append(end := end + size + (9 if content[end] else 1))
    finally:
        file.seek(start + min(end, len(content)))
    if not count:
        return 0, np.empty(0), np.empty((0, stream.nchns), stream.dtype)
    letters, starts = np.frombuffer(content, np.uint8), np.array([0, *ends[:-1]])
    values = sliding_window_view(letters, size)[np.array(ends) - size].view(stream.dtype_le)
    stamped = np.flatnonzero(letters[starts])
    known = letters[starts[stamped, None] + np.arange(1, 9)].view("<f8")[:, 0]
    # The others follow the last stamp at the stream's rate.
    last = stamped.searchsorted(np.arange(count), "right")
    since = np.arange(count) - np.append(-1, stamped)[last]
    stamps = np.append(stream.last_timestamp, known)[last] + since * stream.tdiff
    stream.last_timestamp = stamps[-1]
    return count, stamps, values


@contextmanager
def _complaints() -> Iterator[list[logging.LogRecord]]:
    """Collect the errors that pyxdf logs for the damage that it reads past."""
    logger, handler = logging.getLogger("pyxdf"), BufferingHandler(10**6)
    handler.setLevel(logging.ERROR)
    logger.addHandler(handler)
    propagate, logger.propagate = logger.propagate, False
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagate


def _below(element: Any, *keys: str) -> list[Any]:
    """Return the descendants at `keys`. pyxdf gives an element as a dict of lists, or as text."""
    found = [element]
    for key in keys:
        found = [child for each in found if isinstance(each, dict) for child in each.get(key, [])]
    return found


def _said(element: Any, key: str) -> str:
    return next((each.strip() for each in _below(element, key) if isinstance(each, str)), "")


def _is_signal(stream: Stream) -> bool:
    info = stream["info"]
    return _said(info, "channel_format") != "string" and not _MARKERS.search(_said(info, "type"))


def _chosen(streams: list[Stream], asked: str | None) -> Stream:
    signals = list(filter(_is_signal, streams))
    names = told_apart([_said(each["info"], "name") for each in signals])
    by_name = dict(zip(names, signals, strict=True))
    if asked:
        fitting = [name for name in names if canonical(name) == canonical(asked)]
    else:
        rates = {name: float(_said(s["info"], "nominal_srate")) for name, s in by_name.items()}
        fitting = [n for n in names if _said(by_name[n]["info"], "type").lower() in _EEG[:2]]
        fitting = [name for name in fitting if rates[name] >= limits.MIN_SFREQ] or fitting
        fitting = fitting or [name for name in names if rates[name] >= limits.MIN_SFREQ][:2]
    if len(fitting) == 1:
        return by_name[fitting[0]]
    if not signals:
        raise SetAsideError("no EEG", "it holds no signal. List it under `exclude`.", 0.0)
    found = "several EEG streams" if fitting else f"no stream {asked or 'of EEG'}"
    choices = abbreviate(names)
    raise needs(f"it has {found}. Choose from {choices} with `--stream`, or with `stream`")


def _signal(stream: Stream, reading: Reading) -> Source:
    info, samples = stream["info"], stream["time_series"]
    channels, count = _below(info, "desc", "channels", "channel"), samples.shape[1]
    if not (sfreq := float(_said(info, "nominal_srate")) or reading.sfreq):
        raise needs("its stream does not say its rate. Set `sfreq`")
    source = Source(
        numbered(count), sfreq, len(samples), lambda r, a, b: transposed(samples[a:b], r), {}
    )
    if len(channels) != count:
        if channels:
            source.notes.append(f"It describes {len(channels)} of {count} channels, so none count.")
        return source
    labels = [_said(each, "label") or _said(each, "name") for each in channels]
    source.names = told_apart([a or b for a, b in zip(labels, source.names, strict=True)])
    is_typed = any(_said(each, "type").lower() in _EEG for each in channels)
    for name, channel in zip(source.names, channels, strict=True):
        kind, unit = _said(channel, "type").lower(), _said(channel, "unit")
        if _MARKERS.search(kind) or canonical(name) in trigger_labels(reading.trigger):
            source.triggers.append(name)
            source.unusable[name] = not_eeg("stim")
            continue
        if is_typed and kind not in _EEG:
            source.unusable[name] = not_eeg(kind)
        if factor := microvolts_in(unit):
            source.microvolts[name], source.units[name] = factor, unit
    return source


def _markers(stream: Stream) -> Iterator[tuple[float, str]]:
    """Yield the stamped texts or codes of a marker stream, or of one irregular channel."""
    values, sfreq = stream["time_series"], float(_said(stream["info"], "nominal_srate"))
    if _is_signal(stream) and (sfreq or values.shape[1] > 1):
        return
    is_text, before, then = isinstance(values, list), "", -math.inf
    for stamp, row in zip(stream["time_stamps"].tolist(), values, strict=True):
        text = whole("/".join(filter(None, map(str.strip, row))) if is_text else str(row[0]))
        # A stream with a rate holds its code, and is zero in between.
        is_held = text in ("0", "-1") or (text == before and (stamp - then) * sfreq < 10)
        if text and not (sfreq and not is_text and is_held):
            yield stamp, text
        before, then = text, stamp
