"""EEGLAB, continuous or in epochs. Its samples are in µV by convention.

MNE finds the channels and their positions. It fails on one odd event, so the rest is read here.
"""

import math
import struct
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.mne_objects import described_by
from brainpro.datasets.readers.mne_private import eeglab_info, load_eeglab
from brainpro.datasets.readers.source import Source, cut_short, disagreeing, multiplexed, transposed
from brainpro.datasets.recordings import Event
from brainpro.datasets.sidecars import eeglab_samples
from brainpro.datasets.spreadsheets import whole
from brainpro.errors import abbreviate
from brainpro.isolation import isolated

_ERPLAB_BOUNDARY = "-99"
# The start of a MAT file's variable that has two dimensions and a short name: its type, length and
# flags (0x800 if complex), its rows, its name, and the type and length of its values.
_MATRIX = struct.Struct("<II8xI4x8xI4x8sII")
_FLOATS = {7: "<f4", 9: "<f8"}


class _Plain(NamedTuple):
    offset: int
    dtype: str
    rows: int
    n_bytes: int


def open_eeglab(path: Path) -> Source:
    info, data, (trials, length), events, unplaced = isolated(_loaded, path)
    n_times, count = trials * length, len(info.ch_names)
    if isinstance(data, _Plain):
        if data.n_bytes != count * n_times * np.dtype(data.dtype).itemsize or data.rows != count:
            raise disagreeing(f"its samples are not the {count} × {n_times} that its header counts")
        source = described_by(info, n_times, multiplexed(path, data.dtype, count, data.offset))
    elif isinstance(data, str):
        file, n_bytes = eeglab_samples(path, data), 4 * count * n_times
        if (size := file.stat().st_size) != n_bytes:
            evidence = f"the size of {file.name} does not fit the header"
            raise (cut_short if size < n_bytes else disagreeing)(evidence, n_times / info["sfreq"])
        source = described_by(info, n_times, multiplexed(file, "<f4", count))
    elif data.size != count * n_times or (count > 1 and len(data) != count):
        raise disagreeing(f"its header counts {count} × {n_times} values, and it has {data.shape}")
    else:
        frames = data.reshape(count, n_times, order="F").T
        source = described_by(info, n_times, lambda rows, a, b: transposed(frames[a:b], rows))
    source.microvolts = dict.fromkeys(source.microvolts, 1.0)
    source.units, source.events = dict.fromkeys(source.microvolts, "µV"), events
    source.split_at(range(0, n_times, length or 1))
    if unplaced:
        numbers = abbreviate(unplaced)
        source.notes.append(f"Events without a latency are not read: number {numbers}.")
    return source


def _loaded(path: Path) -> tuple[mne.Info, Any, tuple[int, int], list[Event], list[int]]:
    """Return the info, samples, shape and events, and the numbers of events without a time."""
    limits.require_loadable_mat(path)
    plain = _plain_samples(path)
    eeg = load_eeglab(path, preload=not plain)
    limits.require_channels(eeg.nbchan)
    limits.require_extent(eeg.srate, eeg.pnts * eeg.trials / eeg.srate)
    info = eeglab_info(eeg)
    if len(info.ch_names) != eeg.nbchan:
        raise disagreeing(f"it has {eeg.nbchan} channels, and {len(info.ch_names)} labels")
    events, unplaced = [], []
    for number, each in enumerate(_rows(eeg.get("event")), start=1):
        latency, duration = (_number(each.get(key)) for key in ("latency", "duration"))
        kind = each.get("type", "")
        text = whole(str(kind)) if np.size(kind) else ""
        if math.isnan(latency):
            unplaced.append(number)
        else:
            onset, seconds = (latency - 1) / eeg.srate, float(np.nan_to_num(duration)) / eeg.srate
            events.append(Event(onset, seconds, "boundary" if text == _ERPLAB_BOUNDARY else text))
    return info, plain or eeg.data, (eeg.trials, eeg.pnts), events, unplaced


def _plain_samples(path: Path) -> _Plain | None:
    """Locate the variable `data`, if it is not compressed, as EEGLAB saves it by default."""
    with path.open("rb") as file:
        if not file.read(128).endswith(b"\0\1IM"):
            return None
        while len(head := file.read(_MATRIX.size)) == _MATRIX.size:
            kind, length, flags, rows, name, stored, n_bytes = _MATRIX.unpack(head)
            if kind == 14 and name == b"\1\0\4\0data" and stored in _FLOATS and not flags & 0x800:
                return _Plain(file.tell(), _FLOATS[stored], rows, n_bytes)
            file.seek(8 + length - _MATRIX.size, 1)
    return None


def _rows(table: Any) -> list[dict[str, Any]]:
    """Return a struct array's elements. It comes as a list for each field, unless it has one."""
    if not isinstance(table, dict):
        return [each for each in ([] if table is None else table) if isinstance(each, dict)]
    if not isinstance(table.get("latency"), list):
        return [table]
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _number(value: Any) -> float:
    try:
        number = float(np.asarray(value, float).item())
    except (TypeError, ValueError):
        return math.nan
    return number if math.isfinite(number) else math.nan
