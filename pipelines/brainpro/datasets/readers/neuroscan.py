"""Neuroscan CNT, whose header does not say whether a sample has 16 or 32 bits."""

import struct
from contextlib import suppress
from functools import partial
from pathlib import Path

import mne
import numpy as np

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.source import Source, cut_short, needs

# Offsets in the header, as in MNE's reader.
_CHANNELS, _EVENT_TABLE = 370, 886
# Past this size the event table's offset overflows, and only the header's count is left.
_LARGE_BYTES = 2 * 10**9


def open_neuroscan(path: Path, bits: int | None = None) -> Source:
    with path.open("rb") as file:
        header = file.read(900)
    limits.require_channels(*struct.unpack_from("<H", header, _CHANNELS))
    size = path.stat().st_size
    if size < _LARGE_BYTES and struct.unpack_from("<i", header, _EVENT_TABLE)[0] >= size:
        raise cut_short("it ends before its event table")
    # MNE's default takes the fifth letter of a label for the mark of a bad channel.
    read = partial(mne.io.read_raw_cnt, path, header="new")
    raw, recount = None, size < _LARGE_BYTES
    if not bits:
        with suppress(RuntimeError):
            raw = read()  # which works if the header counts the samples rightly
    if raw is None:
        raw = read(data_format="int16", recompute_n_samples=recount)
        block = raw._raw_extras[0]["channel_offset"]
        is_wide = _has_32_bits(path, len(raw.ch_names), block, raw.n_times)
        if bits and is_wide != (bits == 32):
            raise needs(f"its samples do not look like {bits} bits. Correct `sample_bits`")
        if is_wide:
            raw = read(data_format="int32", recompute_n_samples=recount)
    source = from_mne(raw)
    source.positions = {}  # they are places on the recording screen, not on the head
    return source


def _has_32_bits(path: Path, n_channels: int, block: int, n_times: int) -> bool:
    """Two 16-bit samples read as one move in steps of 65,536, which no EEG does."""
    block = max(block // 2, 1)
    n_blocks = min(n_times // 2, 4096) // block
    counts = np.fromfile(path, "<i4", n_blocks * n_channels * block, offset=900 + 75 * n_channels)
    signals = counts.reshape(n_blocks, n_channels, block).swapaxes(0, 1).reshape(n_channels, -1)
    steps = np.abs(np.diff(signals.astype(np.int64)))
    return bool(np.median(steps[steps > 0]) < 2**15) if steps.any() else True
