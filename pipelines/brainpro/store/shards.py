"""One recording's windows as an uncompressed, sharded Zarr v3 array.

zarr-python writes them. Training maps the shard files into memory instead, which is many times
faster for windows in random order.
"""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from brainpro.artifacts import FORMAT_VERSION
from brainpro_core.template import SFREQ, Cap, cap_of

ARRAY = "windows.zarr"
WINDOWS_PER_SHARD = 256
MICROVOLTS_PER_STEP = 0.1
MAX_OPEN_SHARDS = 128
_INDEX_ENTRY_BYTES = 16  # offset and length, as little-endian uint64
_CHECKSUM_BYTES = 4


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

    fits = peak / MICROVOLTS_PER_STEP <= np.iinfo(np.int16).max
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


class _Shard:
    """One shard file, read through the index at its end as the Zarr v3 sharding codec lays out."""

    def __init__(self, array: Path, number: int) -> None:
        metadata = json.loads((array / "zarr.json").read_bytes())
        per_shard, *self.shape = metadata["chunk_grid"]["configuration"]["chunk_shape"]
        self.dtype = np.dtype(metadata["data_type"]).newbyteorder("<")
        self.step = np.float32(metadata["attributes"]["microvolts_per_step"])
        self.cap = cap_of(metadata["attributes"]["ch_names"])
        self.bytes = np.asarray(np.memmap(array / f"c/{number}/0/0", np.uint8, mode="r"))
        index = self.bytes[-per_shard * _INDEX_ENTRY_BYTES - _CHECKSUM_BYTES : -_CHECKSUM_BYTES]
        self.index = index.view("<u8").reshape(per_shard, 2)

    def read(self, position: int) -> NDArray[np.float32]:
        offset, length = self.index[position]
        return self.bytes[offset : offset + length].view(self.dtype).reshape(self.shape) * self.step


class WindowReader:
    """Reads windows by an index's `shard` and `row`, with a bounded number of open files."""

    def __init__(self, home: Path) -> None:
        self._shard = lru_cache(MAX_OPEN_SHARDS)(lambda name, number: _Shard(home / name, number))

    def read(self, shard: str, row: int) -> tuple[NDArray[np.float32], Cap]:
        """The window in µV, as (channel, time), and its sites."""
        number, position = divmod(row, WINDOWS_PER_SHARD)
        opened = self._shard(shard, number)
        return opened.read(position), opened.cap
