"""EDF and BDF. MNE decodes the samples, but reads past gaps, odd units and a missing end.

Field sizes and the annotation syntax are those of the EDF+ specification.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np
from mne.io.edf.edf import RawBDF, RawEDF
from numpy.typing import NDArray

from brainpro.config.reading import microvolts_in
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import BLOCK_SAMPLES, Segment, Source, cut_short, from_mne
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import text_of
from brainpro.errors import SetAsideError

_SIGNAL_FIELDS = {"label": 16, "transducer": 80, "unit": 8, "physical_min": 8, "physical_max": 8}
_SIGNAL_FIELDS |= {"digital_min": 8, "digital_max": 8, "filters": 80, "samples": 8}
_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_TIME = re.compile(r"([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?")
MARGIN_SECONDS = 4


@dataclass(frozen=True)
class _Header:
    sample_bytes: int
    is_discontinuous: bool
    promised_records: int  # -1 if the recorder never wrote it
    record_seconds: float
    signals: dict[str, list[str]]

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            fixed = file.read(256).decode("latin-1")
            count = int(_tidy(fixed[252:256]))
            limits.require_channels(count)
            signals = {
                name: [_tidy(file.read(size).decode("latin-1")) for _ in range(count)]
                for name, size in _SIGNAL_FIELDS.items()
            }
        return cls(
            sample_bytes=3 if fixed[0] == "\xff" else 2,  # whatever the file's name says
            is_discontinuous=fixed[195:197] == "+D",
            promised_records=int(_tidy(fixed[236:244])),
            record_seconds=float(_tidy(fixed[244:252])),
            signals=signals,
        )

    @property
    def samples(self) -> list[int]:
        return list(map(int, self.signals["samples"]))

    def rows(self, *, annotations: bool) -> list[int]:
        labels = enumerate(self.signals["label"])
        return [row for row, label in labels if (label in _ANNOTATIONS) == annotations]

    def has_scale(self, row: int) -> bool:
        ends = [
            [float(self.signals[f"{kind}_{end}"][row].replace(",", ".")) for end in ("min", "max")]
            for kind in ("physical", "digital")
        ]
        return all(low != high for low, high in ends)

    def records(self, path: Path) -> int:
        data_bytes = path.stat().st_size - 256 * (len(self.samples) + 1)
        return max(data_bytes, 0) // (sum(self.samples) * self.sample_bytes)

    def bytes_of(self, path: Path, row: int) -> Iterator[bytes]:
        """One signal's part of each record."""
        starts = [0, *accumulate(count * self.sample_bytes for count in self.samples)]
        with path.open("rb", buffering=0) as file:
            for record in range(self.records(path)):
                file.seek(256 * len(starts) + record * starts[-1] + starts[row])
                yield file.read(starts[row + 1] - starts[row])


def _tidy(field: str) -> str:
    return field.split("\0")[0].strip()


def open_edf(path: Path) -> Source:
    header = _Header.read(path)
    rows = header.rows(annotations=False)
    _require_whole(path, header, rows)
    reader = RawBDF if header.sample_bytes == 3 else RawEDF
    raw = reader(path, encoding="latin-1")
    raw._raw_extras[0]["units"][:] = 1  # MNE takes all but uV and mV for volts
    source = from_mne(raw)
    source.microvolts = {}
    for name, row in zip(source.names, rows, strict=True):
        factor = microvolts_in(header.signals["unit"][row])
        if name in source.triggers:
            continue
        if factor:
            source.microvolts[name] = factor
        if (hz := header.samples[row] / header.record_seconds) < limits.MIN_SFREQ:
            source.unusable[name] = f"recorded at {hz:g} Hz, under {limits.MIN_SFREQ}"
        elif not header.has_scale(row):
            source.unusable[name] = "its range in the header is empty"

    per_record = round(source.sfreq * header.record_seconds)
    source.block_samples = per_record * -(-BLOCK_SAMPLES // per_record)
    starts, source.events = _annotations(path, header)
    source.segments = _segments(header, starts, per_record) or source.segments
    if reader is RawBDF and "Status" in header.signals["label"]:
        source.split_at(_restarts(path, header, per_record))
    _read_whole_records(source, [header.samples[row] != per_record for row in rows], per_record)
    return source


def _require_whole(path: Path, header: _Header, rows: list[int]) -> None:
    if not rows:
        raise SetAsideError(
            "no EEG", "it holds annotations and no signal. List it under `exclude`.", 0.0
        )
    found, promised = header.records(path), header.promised_records
    sfreq = max(header.samples[row] for row in rows) / header.record_seconds
    limits.require_extent(sfreq, max(found, promised) * header.record_seconds)
    if found < max(promised, 1):
        evidence = f"the header promises {max(promised, 1)} data records, and there are {found}"
        raise cut_short(evidence, max(promised, 0) * header.record_seconds)


def _annotations(path: Path, header: _Header) -> tuple[list[float], list[Event]]:
    """When each record starts, and the events. MNE drops those that a pause puts past the end."""
    starts, events = [], []
    for number, row in enumerate(header.rows(annotations=True)):
        records = (
            record.replace(b"\n", b" ").rstrip(b"\0") for record in header.bytes_of(path, row)
        )
        for record in text_of(b"\n".join(records).replace(b"\0", b"\x1e")).split("\n"):
            if number == 0 and (time := _TIME.match(record)):
                starts.append(float(time[1]))
            # Nihon Kohden leaves out the zero that ends a record's time stamp.
            for entry in re.split(r"\x1e|(?<=\x14\x14)(?=[+-]\d)", record):
                stamp, *texts = entry.split("\x14")
                if time := _TIME.fullmatch(stamp):
                    onset, duration = float(time[1]), float(time[2] or 0)
                    events += [Event(onset, duration, t.split("@@")[0]) for t in texts if t]
    if header.is_discontinuous and len(starts) != header.records(path):
        raise SetAsideError(
            "unreadable",
            "it is discontinuous (EDF+D), and its records do not say when they start. Export each "
            "continuous part as a file of its own.",
        )
    zero = starts[0] if starts else 0.0
    shifted = [event._replace(onset=event.onset - zero) for event in events]
    return [start - zero for start in starts], shifted


def _segments(header: _Header, starts: list[float], per_record: int) -> list[Segment]:
    if not header.is_discontinuous:
        return []
    segments = [Segment(0, 0, 0.0)]
    sample_seconds = header.record_seconds / per_record
    for onset in starts:
        last = segments[-1]
        late = (onset - last.onset) / sample_seconds - (last.stop - last.start)
        if late < -1:
            raise SetAsideError("unreadable", "its records overlap in time. Export it again.")
        if late > 0.5:
            segments.append(Segment(last.stop, last.stop + per_record, onset))
        else:
            segments[-1] = last._replace(stop=last.stop + per_record)
    return segments


def _restarts(path: Path, header: _Header, per_record: int) -> list[int]:
    """BioSemi raises bit 16 of its status channel when saving resumes after a pause."""
    samples, before = [], 0
    for number, record in enumerate(header.bytes_of(path, header.signals["label"].index("Status"))):
        flags = np.frombuffer(record, np.uint8)[2::3] & 1
        rises = np.flatnonzero(flags > np.append(before, flags[:-1]))
        samples += (number * per_record + rises * per_record // len(flags)).tolist()
        before = int(flags[-1])
    return samples


def _read_whole_records(source: Source, is_slow: list[bool], per_record: int) -> None:
    """MNE brings slower channels up to the file's rate, which is right only for whole records,
    and only away from the ends of what is read."""
    plain, starts = source.values, np.array([segment.start for segment in source.segments])
    segments, margin = source.segments, round(MARGIN_SECONDS * source.sfreq)

    def values(rows: list[int], start: int, stop: int) -> NDArray[Any]:
        if not any(is_slow[row] for row in rows):
            return plain(rows, start, stop)
        own = segments[starts.searchsorted(start, "right") - 1]
        first = max(start - margin, own.start) // per_record * per_record
        last = -(-max(min(stop + margin, own.stop), stop) // per_record) * per_record
        return plain(rows, first, last)[:, start - first : stop - first]

    source.values = values
