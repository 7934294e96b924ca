"""One recording's windows as an uncompressed, sharded Zarr v3 array.

zarr-python writes them. Training reads each window straight from its shard file, which is many
times faster for windows in random order.
"""

import json
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brainpro.artifacts import FORMAT_VERSION
from brainpro.errors import BrainProError
from brainpro_core.template import SFREQ, Cap, cap_of

ARRAY = "windows.zarr"
WINDOWS_PER_SHARD = 256
MICROVOLTS_PER_STEP = 0.1
REMEMBERED_SHARDS = 2**15  # their layouts, of 2 kB at most. No file is held open.
_INDEX_ENTRY_BYTES = 16  # offset and length, as little-endian uint64
_CHECKSUM_BYTES = 4
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def fits_in_steps(peak: float) -> bool:
    return peak / MICROVOLTS_PER_STEP <= np.iinfo(np.int16).max


def as_stored(window: NDArray[np.float32], peak: float) -> NDArray[np.float32]:
    """Round a window in µV as the shard of a recording with this `peak` would."""
    if not fits_in_steps(peak):
        return window
    return np.rint(window / MICROVOLTS_PER_STEP) * np.float32(MICROVOLTS_PER_STEP)


def write_windows(
    path: Path,
    windows: Iterable[NDArray[np.float32]],
    shape: tuple[int, int],
    sites: list[str],
    peak: float,
) -> None:
    """Store (site, time) windows in µV: as int16, or as float32 if int16 would clip their `peak`.

    `shape` is their number and their length.
    """
    import zarr  # readers do without it

    fits = fits_in_steps(peak)
    count, each = shape[0], (len(sites), shape[1])
    per_shard = min(WINDOWS_PER_SHARD, count)
    array = zarr.create_array(
        path,
        shape=(count, *each),
        dtype="int16" if fits else "float32",
        chunks=(1, *each),
        shards=(per_shard, *each),
        compressors=None,
        zarr_format=3,
        dimension_names=("window", "channel", "time"),
        config={"write_empty_chunks": True},
        attributes={
            "format_version": FORMAT_VERSION,
            "ch_names": list(sites),
            "sfreq": SFREQ,
            "microvolts_per_step": MICROVOLTS_PER_STEP if fits else 1.0,
        },
    )
    block = np.empty((per_shard, *each), array.dtype)
    for number, window in enumerate(windows):
        row = number % per_shard
        block[row] = np.rint(window / MICROVOLTS_PER_STEP) if fits else window
        if row + 1 == per_shard or number + 1 == count:
            array[number - row : number + 1] = block[: row + 1]


class StoredWindow(NamedTuple):
    file: str
    offset: int
    dtype: np.dtype[np.generic]
    shape: tuple[int, int]
    microvolts_per_step: float
    cap: Cap

    def read_into(
        self, target: NDArray[np.float32], microvolts_per_unit: float = 1.0, start: int = 0
    ) -> None:
        """Fill a (channel, time) array, from the sample `start` on."""
        size = self.shape[0] * self.shape[1] * self.dtype.itemsize
        # A file object would hand over the interpreter's lock twice as often, which stalls threads.
        file = os.open(self.file, _READING)
        try:
            os.lseek(file, self.offset, os.SEEK_SET)
            content = os.read(file, size)
        finally:
            os.close(file)
        if len(content) != size:
            raise BrainProError(f"{self.file} is cut short. `brainpro run` builds it again.")
        stored = np.frombuffer(content, self.dtype).reshape(self.shape)[:, start:][
            :, : target.shape[1]
        ]
        np.multiply(stored, np.float32(self.microvolts_per_step / microvolts_per_unit), out=target)


class WindowReader:
    """A reader of windows by an index's `shard` and `row`. Threads may share one."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._layout = lru_cache(REMEMBERED_SHARDS)(self._read_layout)
        self._cap = lru_cache(REMEMBERED_SHARDS)(cap_of)

    def _read_layout(self, array: str, number: int) -> tuple[StoredWindow, NDArray[np.uint64]]:
        """Read what a shard's windows share, and their offsets, from the end of its file."""
        metadata = json.loads((self._home / array / "zarr.json").read_bytes())
        per_shard, channels, samples = metadata["chunk_grid"]["configuration"]["chunk_shape"]
        path = self._home / array / f"c/{number}/0/0"
        dtype, attributes = (
            np.dtype(metadata["data_type"]).newbyteorder("<"),
            metadata["attributes"],
        )
        with path.open("rb", buffering=0) as file:
            file.seek(-per_shard * _INDEX_ENTRY_BYTES - _CHECKSUM_BYTES, os.SEEK_END)
            offsets = np.frombuffer(file.read(per_shard * _INDEX_ENTRY_BYTES), "<u8")[::2].copy()
        cap, step = self._cap(tuple(attributes["ch_names"])), attributes["microvolts_per_step"]
        return StoredWindow(str(path), 0, dtype, (channels, samples), step, cap), offsets

    def locate(self, shard: str, row: int) -> StoredWindow:
        number, position = divmod(row, WINDOWS_PER_SHARD)
        shared, offsets = self._layout(shard, number)
        return shared._replace(offset=int(offsets[position]))

    def read(self, shard: str, row: int) -> tuple[NDArray[np.float32], Cap]:
        """Read a window as (channel, time) in µV, with its sites."""
        stored = self.locate(shard, row)
        window = np.empty(stored.shape, np.float32)
        stored.read_into(window)
        return window, stored.cap
