"""Listings in the form that `sha256sum` and `md5sum` write."""

import re
from pathlib import PurePosixPath

from brainpro.errors import BrainProError

_ALGORITHMS = {32: "md5", 64: "sha256"}


def checksum_of(digits: object) -> str | None:
    """Return a checksum as pooch writes it, such as `md5:f577…`, or None for anything else."""
    found = re.fullmatch(r'"?(?:md5:)?([0-9a-f]{32}|[0-9a-f]{64})"?', str(digits).lower())
    return f"{_ALGORITHMS[len(found[1])]}:{found[1]}" if found else None


def stays_inside(path: str) -> bool:
    parts = PurePosixPath(path.replace("\\", "/")).parts
    is_absolute = bool(re.match(r"[/\\]|[a-zA-Z]:", path))
    return bool(parts) and not is_absolute and ".." not in parts and path.isprintable()


def parse_checksums(content: bytes, origin: object) -> dict[str, str]:
    checksums = {}
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), start=1):
        if not line.strip() or line.startswith("#"):
            continue
        found = re.fullmatch(r"(\w+)\s+\*?(.+)", line.strip())
        if not (found and (checksum := checksum_of(found[1])) and stays_inside(found[2])):
            expected = "a checksum and a path within the dataset"
            raise BrainProError(f"{origin}, line {number}: expected {expected}.")
        checksums[str(PurePosixPath(found[2]))] = checksum
    return checksums
