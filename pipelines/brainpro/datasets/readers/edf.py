"""EDF and BDF. MNE is slower, joins the parts of EDF+D, and takes unknown units for volts."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from brainpro.config.reading import microvolts_in
from brainpro.config.selection import canonical
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.edf_records import Records, Signal
from brainpro.datasets.readers.source import (
    BLOCK_SAMPLES,
    Block,
    Segment,
    Source,
    Values,
    cut_short,
    disagreeing,
    not_eeg,
    told_apart,
    trigger_labels,
)
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import text_of
from brainpro.errors import SetAsideError, abbreviate

_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_TIME = re.compile(r"([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?")
MARGIN_SECONDS = 2  # around a slower channel's samples, for the resampler


def open_edf(path: Path, trigger: str | None) -> Source:
    records = Records.of(path)
    signals = [each for each in records.signals if each.label not in _ANNOTATIONS]
    coded = {each.label for each in signals if canonical(each.label) in trigger_labels(trigger)}
    per_record = max((s.samples for s in signals if s.label not in coded), default=0)
    _require_whole(records, per_record)
    if records.sample_bytes == 3:  # BioSemi's codes are bits, whatever range the header gives
        signals = [replace(s, gain=1, offset=0) if s.label == "Status" else s for s in signals]
    starts, events, unread = _annotations(records)
    n_times, sfreq = records.count() * per_record, per_record / records.seconds
    segments = _segments(records, starts, per_record) or [Segment(0, n_times, 0.0)]
    source = Source(
        told_apart([signal.label for signal in signals]),
        sfreq,
        n_times,
        _reader(records, signals, coded, per_record, segments),
        {},
        events=events,
        highpass=max(_cut_offs("HP", signals, coded), default=0.0),
        lowpass=min(_cut_offs("LP", signals, coded), default=np.inf),
        segments=segments,
        block_samples=per_record * -(-BLOCK_SAMPLES // per_record),
    )
    if unread:
        places = abbreviate(unread)
        source.notes.append(f"An annotation has no readable time in data record {places}.")
    for name, signal in zip(source.names, signals, strict=True):
        if signal.samples != per_record:
            source.resampled.add(name)
        if signal.label in coded:
            source.triggers.append(name)
            source.unusable[name] = not_eeg("stim")
            if records.sample_bytes == 3 and signal.label == "Status":
                source.split_at(_restarts(records, signal, per_record))
            continue
        if factor := microvolts_in(signal.unit):
            source.microvolts[name], source.units[name] = factor, signal.unit
        if round(hz := signal.samples / records.seconds, 6) < limits.MIN_SFREQ:
            source.unusable[name] = f"recorded at {hz:g} Hz, under {limits.MIN_SFREQ}"
        elif not signal.gain:
            source.unusable[name] = "its range in the header is empty"
    return source


def _cut_offs(kind: str, signals: list[Signal], coded: set[str]) -> list[float]:
    """Return the cut-offs in Hz of the channels that MNE goes by, so a file and its Raw agree."""
    filters = " ".join(each.filters for each in signals if each.label not in coded)
    stated = re.findall(rf"{kind}:\s*(\d*\.?\d+)(?:Hz|(?![\w.]))", filters.replace(",", "."))
    return [hz for hz in map(float, stated) if hz]


def _require_whole(records: Records, per_record: int) -> None:
    if not per_record:
        why = "it holds annotations and no signal. List it under `exclude`."
        raise SetAsideError("no EEG", why, 0.0)
    found, promised = records.count(), records.promised
    limits.require_extent(per_record / records.seconds, max(found, promised) * records.seconds)
    if found < max(promised, 1):
        evidence = f"the header promises {max(promised, 1)} data records, and there are {found}"
        raise cut_short(evidence, max(promised, 0) * records.seconds)
    if found > promised > 0:
        evidence = f"the header promises {promised} data records, and there is room for {found}"
        raise disagreeing(evidence, promised * records.seconds)


def _reader(
    records: Records,
    signals: list[Signal],
    coded: set[str],
    per_record: int,
    segments: list[Segment],
) -> Values:
    """Return a reader of whole records that brings each channel to `per_record` samples each."""
    starts = np.array([segment.start for segment in segments])

    def values(rows: list[int], start: int, stop: int) -> Block:
        wanted, margin = [signals[row] for row in rows], 0
        if any(signal.samples != per_record for signal in wanted):
            margin = round(MARGIN_SECONDS * per_record / records.seconds)
        own = segments[starts.searchsorted(start, "right") - 1]
        first = max(start - margin, own.start) // per_record
        last = -(-max(min(stop + margin, own.stop), stop) // per_record)
        digital = records.digital(first, last)
        block = np.empty((len(rows), last - first, per_record), np.float32)
        for out, signal in zip(block, wanted, strict=True):
            part = digital[:, signal.start : signal.start + signal.samples]
            if signal.samples == per_record:
                out[:] = part
            elif signal.label in coded:  # held, and by the largest, so that no pulse is skipped
                firsts = np.arange(per_record) * signal.samples // per_record
                out[:] = np.maximum.reduceat(part, firsts, axis=1)
            else:
                out[:] = _resampled(part, per_record)
            out *= signal.gain
            out += signal.offset
        skipped = first * per_record
        return block.reshape(len(rows), -1)[:, start - skipped : stop - skipped]

    return values


def _resampled(part: NDArray[np.signedinteger], per_record: int) -> NDArray[np.float64]:
    samples = part.shape[1]
    padded = np.pad(part.ravel().astype(float), samples, "reflect", reflect_type="odd")
    resampled = soxr.resample(padded - padded[0], samples, per_record, "VHQ") + padded[0]
    return resampled.reshape(-1, per_record)[1:-1]


def _annotations(records: Records) -> tuple[list[float], list[Event], list[int]]:
    """Return when each record starts, the events, and the records with an event without a time.

    Times are in seconds from the first sample.
    """
    starts, events, unread = [], [], []
    for number, signal in enumerate(s for s in records.signals if s.label in _ANNOTATIONS):
        parts = (part.rstrip(b"\0").replace(b"\n", b" ") for part in records.bytes_of(signal))
        for place, record in enumerate(text_of(b"\n".join(parts)).split("\n"), start=1):
            if number == 0 and (time := _TIME.match(record)):
                starts.append(float(time[1]))
            # Nihon Kohden leaves out the zero that ends a record's time stamp.
            for entry in re.split(r"\0|(?<=\x14\x14)(?=[+-]\d)", record):
                stamp, *texts = entry.split("\x14")
                if time := _TIME.fullmatch(stamp):
                    onset, duration = float(time[1]), float(time[2] or 0)
                    # MNE writes an annotation of one channel as text@@channel.
                    split = (text.split("@@") for text in texts if text)
                    events += [Event(onset, duration, text, (*own,)) for text, *own in split]
                elif any(texts):
                    unread.append(place)
    if records.is_discontinuous and len(starts) != records.count():
        raise SetAsideError(
            "unreadable",
            "it is discontinuous (EDF+D), and its records do not say when they start. Export each "
            "continuous part as a file of its own.",
        )
    zero = starts[0] if starts else 0.0
    shifted = [event._replace(onset=event.onset - zero) for event in events]
    return [start - zero for start in starts], shifted, unread


def _segments(records: Records, starts: list[float], per_record: int) -> list[Segment]:
    if not records.is_discontinuous:
        return []
    segments = [Segment(0, 0, 0.0)]
    for onset in starts:
        last = segments[-1]
        late = (onset - last.onset) * per_record / records.seconds - (last.stop - last.start)
        if late < -1:
            raise SetAsideError("unreadable", "its records overlap in time. Export it again.")
        if late > 0.5:
            segments.append(Segment(last.stop, last.stop + per_record, onset))
        else:
            segments[-1] = last._replace(stop=last.stop + per_record)
    return segments


def _restarts(records: Records, status: Signal, per_record: int) -> list[int]:
    """Return where saving resumed after a pause, at which BioSemi raises bit 16 of its status."""
    samples, before = [], 0
    for number, record in enumerate(records.bytes_of(status)):
        flags = np.frombuffer(record, np.uint8)[2::3] & 1
        rises = np.flatnonzero(flags > np.insert(flags[:-1], 0, before))
        samples += (number * per_record + rises * per_record // len(flags)).tolist()
        before = int(flags[-1])
    return samples
