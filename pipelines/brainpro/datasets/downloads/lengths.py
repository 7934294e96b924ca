"""Whether a file is as long as it says itself, for downloads that nothing else vouches for."""

import struct
from pathlib import Path
from typing import BinaryIO

_MAT_HEADER_BYTES = 128
_MAT_73 = b"\x00\x02IM"


def is_cut_short(file: Path, ending: str) -> bool:
    size = file.stat().st_size
    with file.open("rb") as opened:
        try:
            if ending in (".edf", ".bdf"):
                return size < _edf_length(opened, 3 if ending == ".bdf" else 2)
            return ending == ".mat" and size < _mat_length(opened, size)
        except (ValueError, OSError, struct.error):
            return True


def _edf_length(file: BinaryIO, sample_bytes: int) -> int:
    header = file.read(256).replace(b"\0", b" ")
    records, signals = int(header[236:244]), int(header[252:256])
    file.seek(256 + 216 * signals)
    samples = sum(int(file.read(8).replace(b"\0", b" ")) for _ in range(signals))
    return 256 * (signals + 1) + records * samples * sample_bytes


def _mat_length(file: BinaryIO, size: int) -> int:
    header = file.read(_MAT_HEADER_BYTES)
    if header.endswith(_MAT_73):
        import h5py

        with h5py.File(file.name):  # which checks the length
            return size
    tag, end = struct.Struct("<II" if header.endswith(b"IM") else ">II"), _MAT_HEADER_BYTES
    while end < size:
        file.seek(end)
        end += tag.size + tag.unpack(file.read(tag.size))[1]
    return end
