"""Neuroscan CNT, whose header does not say whether a sample has 16 or 32 bits.

MNE reads the channels' header. It cannot stop at the right sample in every file, and fails on
one odd event, so the samples and events are read here, and named as MNE names them.
"""

import struct
from pathlib import Path

import numpy as np

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.clock import Floats, Integers
from brainpro.datasets.readers.mne_objects import described_by
from brainpro.datasets.readers.mne_private import neuroscan_header
from brainpro.datasets.readers.source import Source, cut_short, needs
from brainpro.datasets.recordings import Event

# Offsets in the header.
_CHANNELS, _SAMPLES, _EVENT_TABLE, _BLOCK = 370, 864, 886, 894
# Past this size the event table's offset overflows, and only the header's count is left.
_LARGE_BYTES = 2 * 10**9
_EVENT = [("code", "<u2"), ("key", "u1"), ("flags", "u1"), ("offset", "<u4")]
_UNUSED_BYTES = {1: 0, 2: 11, 3: 11}  # of an event, by the kind of table
# The upper half of an event's flags.
_DC_RESET, _REJECT, _ACCEPT, _DISCONTINUITY = 11, 12, 13, 14


def open_neuroscan(path: Path, bits: int | None = None) -> Source:
    with path.open("rb") as file:
        header = file.read(900)
    (count,) = struct.unpack_from("<H", header, _CHANNELS)
    limits.require_channels(count)
    promised, table, block_bytes = (
        struct.unpack_from("<i", header, at)[0] for at in (_SAMPLES, _EVENT_TABLE, _BLOCK)
    )
    size, start = path.stat().st_size, 900 + 75 * count
    if size < _LARGE_BYTES and table >= size:
        raise cut_short("it ends before its event table")
    room = ((table if size < _LARGE_BYTES else size) - start) // count  # bytes for each channel

    counted = promised // 2 if promised > 200 else room  # so that no other bytes are judged
    is_wide = room == 4 * promised and not bits
    is_wide |= _has_32_bits(path, count, max(block_bytes // 4, 1), min(room // 4, counted, 4096))
    if bits and is_wide != (bits == 32):
        raise needs(f"its samples do not look like {bits} bits. Correct `sample_bits`")
    width = 4 if is_wide else 2
    table = table if size < _LARGE_BYTES else start + promised * count * width
    marks = _event_table(path, table, start, count * width)
    n_times = _n_times(promised, room // width, marks["offset"], bits, 8 * width)

    info, block, baselines = neuroscan_header(path, 8 * width)
    steps = np.array([[each["cal"]] for each in info["chs"]])

    def values(rows: list[int], first: int, stop: int) -> Floats:
        skipped = first % block
        counts = _counts(path, width, count, block, first - skipped, stop)[rows]
        return (counts[:, skipped:][:, : stop - first] - baselines[rows, None]) * steps[rows]

    source = described_by(info, n_times, values)
    source.positions = {}  # they are places on the recording screen, not on the head
    _add_events(source, marks)
    if size < _LARGE_BYTES and n_times < room // width:
        source.notes.append(f"Its header counts {source.seconds:g} s. What follows is not read.")
    return source


def _n_times(promised: int, room: int, marks: Integers, bits: int | None, seen: int) -> int:
    """Return the number of samples, which a header may leave out or count wrongly."""
    if promised <= 0:
        return room
    is_too_few = promised < room and ((marks > promised) & (marks <= room)).any()
    if promised <= room and not is_too_few:
        return promised
    if not bits:
        holds = "events beyond them" if is_too_few else f"room for {room} of {seen} bits"
        raise needs(
            f"its header counts {promised} samples, and it has {holds}. If that count is wrong, "
            f"set `sample_bits: {seen}`"
        )
    return room


def _counts(path: Path, width: int, count: int, block: int, first: int, stop: int) -> Integers:
    """Read (channel, time) counts, stored `block` at a time. `first` starts a block."""
    blocks, offset = -(-(stop - first) // block), 900 + (75 + first * width) * count
    stored = np.fromfile(path, f"<i{width}", blocks * count * block, offset=offset)
    return stored.reshape(blocks, count, block).swapaxes(0, 1).reshape(count, -1)


def _has_32_bits(path: Path, count: int, block: int, n_times: int) -> bool:
    """Tell the width from the samples: two of 16 bits read as one step by 65,536, unlike EEG."""
    signals = _counts(path, 4, count, block, 0, n_times // block * block)
    steps = np.abs(np.diff(signals.astype(np.int64)))
    return bool(np.median(steps[steps > 0]) < 2**15) if steps.any() else True


def _event_table(path: Path, table: int, start: int, frame: int) -> dict[str, Integers]:
    """Read the event table's fields, with `offset` in samples."""
    with path.open("rb") as file:
        file.seek(table)
        kind, length, _ = struct.unpack("<Bii", file.read(9))
        entry = np.dtype([*_EVENT, ("unused", f"V{_UNUSED_BYTES[kind]}")])
        limits.require_events(length // entry.itemsize)
        content = file.read(max(length, 0))
    if len(content) < length:
        raise cut_short("it ends within its event table")
    entries = np.frombuffer(content, entry, len(content) // entry.itemsize)
    marks = {name: entries[name].astype(np.int64) for name, _ in _EVENT}
    samples = marks["offset"] if kind == 3 else (marks["offset"] - start) // frame
    return marks | {"offset": samples}


def _add_events(source: Source, marks: dict[str, Integers]) -> None:
    """Add the marks as events. A rejected span lasts until the next accepting mark or the end."""
    onsets, kinds = (marks["offset"] - 1).clip(0) / source.sfreq, marks["flags"] >> 4
    ends = np.append(np.sort(onsets[kinds == _ACCEPT]), np.inf)
    fields = (marks[name].tolist() for name in ("code", "key", "flags"))
    for onset, code, key, flags in zip(onsets.tolist(), *fields, strict=True):
        text = f"Keyboard Response {key}" if key else str(code)
        text = f"KeyPad Response {flags & 15}" if flags & 15 else text
        if flags >> 4 == _REJECT:
            end = min(ends[ends.searchsorted(onset)], source.seconds)
            source.events.append(Event(onset, max(float(end) - onset, 0), f"BAD_{text}"))
        elif flags >> 4 != _ACCEPT:
            source.events.append(Event(onset, 0.0, text))
    # Programs differ by a sample on where a mark lies, so that sample is cut out.
    pauses = marks["offset"][np.isin(kinds, (_DC_RESET, _DISCONTINUITY))]
    source.split_at([*(pauses - 1), *pauses])
