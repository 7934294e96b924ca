"""What must hold before a download starts, and before it is kept."""

import hashlib
import re
import shutil
from pathlib import Path

from brainpro.config.download import Download
from brainpro.config.paths import ending_of
from brainpro.datasets.downloads.hosts import RemoteFile
from brainpro.datasets.downloads.lengths import is_cut_short
from brainpro.datasets.downloads.web import CutShortError
from brainpro.errors import BrainProError
from brainpro.text import size_in_words

_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|html|head|body|script|meta)", re.I
)
# For files without a checksum, where a server's error message would otherwise be recorded as one.
_STARTS = {".edf": b"0", ".bdf": b"\xffBIOSEMI", ".mat": b"MATLAB", ".zip": b"PK"}


def room_for(size: int | None, download: Download) -> int:
    """Return the bytes that a download needs. An archive is kept beside its content."""
    return (size or 0) * (2 if download.archives else 1)


def require_space(folder: Path, needed: int, what: str) -> None:
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise BrainProError(
            f"{what} needs {size_in_words(needed)}, and the disk has {size_in_words(free)} free. "
            "Free some, set BRAINPRO_HOME to a larger disk, or `select` fewer recordings."
        )


def digest_of(file: Path, checksum: str) -> str:
    algorithm = checksum.partition(":")[0]
    with file.open("rb") as opened:
        digest = hashlib.file_digest(opened, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return f"{algorithm}:{digest.hexdigest()}"


def require_data(file: Path, listed: RemoteFile) -> None:
    with file.open("rb") as opened:
        start = opened.read(1024)
    ending, size = ending_of(listed.path), file.stat().st_size
    if _WEB_PAGE.match(start) and ending not in (".html", ".htm", ".xml"):
        raise BrainProError("it is an HTML page, not data. The server may want a login.")
    if listed.size is not None and size != listed.size:
        sizes = f"it has {size:,} bytes, and the listing says {listed.size:,}."
        if size < listed.size:
            raise CutShortError(f"it is cut short: {sizes}")
        raise BrainProError(sizes)
    if listed.checksum or listed.size == 0:
        return
    if size and not start.startswith(_STARTS.get(ending, b"")):
        raise BrainProError(f"it does not begin as a {ending} file does.")
    if listed.size is None and (not size or is_cut_short(file, ending)):
        raise CutShortError(f"it is cut short, at {size:,} bytes.")
