"""ZIP archives, each unpacked into a folder of its own name."""

import json
import stat
import zipfile
import zlib
from pathlib import Path

from pydantic_core import to_json

from brainpro.artifacts import describe_file
from brainpro.datasets.downloads.checksums import stays_inside
from brainpro.datasets.downloads.content import require_space
from brainpro.datasets.sidecars import walk
from brainpro.errors import BrainProError

RECORD = ".unpacked.json"
_ENCRYPTED = 0x1


def unpack(archive: Path, sha256: str, folder: Path) -> None:
    """Unpack into a new folder, with a record of what came out of which archive."""
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive) as opened:
            for entry in opened.infolist():
                if entry.flag_bits & _ENCRYPTED:
                    raise BrainProError(
                        "it is an encrypted archive. Ask its publisher for the password, unpack "
                        "it, and supply the files yourself."
                    )
                if not stays_inside(entry.filename) or stat.S_ISLNK(entry.external_attr >> 16):
                    raise BrainProError(f"its entry {entry.filename!r} would leave its folder.")
            require_space(folder, sum(entry.file_size for entry in opened.infolist()), "unpacking")
            opened.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BrainProError(f"it cannot be unpacked: {error}.") from None
    files = {p: describe_file(folder / p) for p in walk(folder) if (folder / p).is_file()}
    (folder / RECORD).write_bytes(to_json({"archive": sha256, "files": files}))


def is_as_unpacked(folder: Path) -> bool:
    """Return whether every file in the folder came out of its archive, whichever that was."""
    try:
        written = json.loads((folder / RECORD).read_bytes())["files"]
    except (FileNotFoundError, json.JSONDecodeError):
        return False
    return all(
        path in written
        and describe_file(folder / path, written[path])["sha256"] == written[path]["sha256"]
        for path in walk(folder)
        if (folder / path).is_file()
    )


def is_unpacked(folder: Path, sha256: str) -> bool:
    """Return whether the folder still holds all of that archive, unchanged."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return record["archive"] == sha256 and all(
            describe_file(folder / path, written)["sha256"] == written["sha256"]
            for path, written in record["files"].items()
        )
    except (FileNotFoundError, json.JSONDecodeError):
        return False
