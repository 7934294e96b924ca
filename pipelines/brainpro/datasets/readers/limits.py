"""How large a recording may be. Sizes are checked before anything of that size is read."""

import gzip
import struct
import zipfile
import zlib
from pathlib import Path

import h5py

from brainpro.errors import SetAsideError

MIN_SFREQ = 100
MAX_SFREQ = 100_000
MAX_CHANNELS = 2048
MAX_DAYS = 31
MAX_EVENTS = 1_000_000
# For formats that can only be loaded whole.
MAX_LOADED_BYTES = 4 * 10**9
_MAT_HEADER_BYTES = 128
_MAT_COMPRESSED = 15


def _past(claim: str, fix: str = "If the header is right, split the file") -> SetAsideError:
    return SetAsideError("past a limit", f"it claims {claim}. {fix}.")


def require_channels(count: int) -> None:
    if count > MAX_CHANNELS:
        raise _past(f"{count:,} channels, and the limit is {MAX_CHANNELS:,}")


def require_extent(sfreq: float, seconds: float) -> None:
    if not sfreq <= MAX_SFREQ:
        fix = "If the header is right, export it at a lower rate"
        raise _past(f"a rate of {sfreq:g} Hz, and the limit is {MAX_SFREQ:,} Hz", fix)
    if not seconds <= MAX_DAYS * 86_400:
        raise _past(f"to last {seconds / 86_400:,.0f} days, and the limit is {MAX_DAYS}")


def require_events(count: int) -> None:
    if count > MAX_EVENTS:
        fix = "Name the right `trigger` channel or set a `trigger_mask` in the dataset's YAML"
        raise _past(f"over {MAX_EVENTS:,} triggers", fix)


def require_loadable(n_bytes: int) -> None:
    if n_bytes > MAX_LOADED_BYTES:
        raise _past(
            f"over {MAX_LOADED_BYTES / 1e9:g} GB once unpacked, which is the limit for formats "
            "that must be loaded whole",
            "Split it, or save it as EDF, BrainVision, FIF or NPY",
        )


def require_loadable_zip(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        require_loadable(sum(entry.file_size for entry in archive.infolist()))


def require_loadable_gzip(path: Path) -> None:
    with path.open("rb") as file:
        file.seek(-4, 2)
        require_loadable(int.from_bytes(file.read(), "little"))
    with gzip.open(path) as file:  # the size above is only the remainder by 4 GiB
        require_loadable(file.seek(MAX_LOADED_BYTES + 1))


def require_loadable_mat(path: Path) -> None:
    if h5py.is_hdf5(path):
        sizes: list[int] = []
        with h5py.File(path) as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        return require_loadable(sum(sizes))
    total = path.stat().st_size
    with path.open("rb") as file:
        # Version 5: each variable has a type and a length, and so has what it inflates to.
        tag = struct.Struct("<II" if file.read(_MAT_HEADER_BYTES).endswith(b"IM") else ">II")
        while total <= MAX_LOADED_BYTES and len(head := file.read(tag.size)) == tag.size:
            (kind, length), start = tag.unpack(head), file.tell()
            if kind == _MAT_COMPRESSED:
                inner = zlib.decompressobj().decompress(file.read(min(length, 4096)), tag.size)
                total += tag.unpack(inner)[1] - length
            elif not length:
                break
            file.seek(start + length)
    return require_loadable(total)
