"""Fetching a publisher's files, or their copies in a mirror, and checking them."""

import re
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from urllib.request import url2pathname

import pooch
import requests

from brainpro.artifacts import Report, Workspace
from brainpro.datasets.recordings import remembered_sha256
from brainpro.errors import BrainProError

CONNECTIONS = 4
TIMEOUT_SECONDS = 60


def read_checksums(listing: Path) -> dict[str, str]:
    """Path to SHA-256, from the output of `sha256sum`."""
    checksums = {}
    for number, line in enumerate(listing.read_text("utf-8-sig").splitlines(), start=1):
        if not line.strip() or line.startswith("#"):
            continue
        found = re.fullmatch(r"([0-9a-fA-F]{64})\s+\*?(.+)", line.strip())
        path = PurePosixPath(found[2]) if found else None
        if not found or not path or path.is_absolute() or ".." in path.parts:
            raise BrainProError(
                f"{listing}, line {number}: expected a SHA-256 and a path within the dataset."
            )
        checksums[str(path)] = found[1].lower()
    return checksums


def host_and_path(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.netloc}{unquote(parts.path)}".rstrip("/")


def download_folder(workspace: Workspace, url: str) -> Path:
    """Laid out like a mirror, so that one machine's downloads can serve another."""
    return workspace.home / "downloads" / host_and_path(url)


def fetch(
    workspace: Workspace,
    url: str,
    checksums: Mapping[str, str],
    known: dict[str, Any],
    report: Report,
) -> None:
    """Bring every file in `checksums` into the download folder. Sound ones are left alone."""
    folder = download_folder(workspace, url)

    def is_sound(name: str) -> bool:
        file = folder / name
        return file.is_file() and remembered_sha256(file, known) == checksums[name]

    def retrieve(name: str) -> None:
        _retrieve(_locate(url, name, workspace.mirror), folder / name, checksums[name])

    missing = [name for name in checksums if not is_sound(name)]
    if not missing:
        return
    report(f"fetching {len(missing)} files from {workspace.mirror or url}")
    pooch.get_logger().setLevel("WARNING")
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for done, _ in enumerate(pool.map(retrieve, missing), start=1):
            if done % 25 == 0:
                report(f"fetched {done} of {len(missing)}")


def _locate(url: str, name: str, mirror: str | None) -> str | Path:
    if mirror is None:
        return f"{url.rstrip('/')}/{quote(name)}"
    copy = f"{host_and_path(url)}/{name}"
    parts = urlsplit(mirror)
    if parts.scheme in ("http", "https"):
        return f"{mirror.rstrip('/')}/{quote(copy)}"
    return Path(url2pathname(parts.path) if parts.scheme == "file" else mirror).expanduser() / copy


def _copy(source: str, target: str, _: object) -> None:
    shutil.copyfile(source, target)


def _retrieve(source: str | Path, target: Path, sha256: str) -> None:
    if isinstance(source, Path) and not source.is_file():
        raise BrainProError(
            f"The mirror has no {source}. BRAINPRO_MIRROR names the folder above the host's, "
            "as `wget -r` leaves it."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    downloader = (
        _copy if isinstance(source, Path) else pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    )
    try:
        # pooch writes aside, and moves the file into place only if its checksum is right.
        pooch.retrieve(
            str(source), f"sha256:{sha256}", target.name, target.parent, downloader=downloader
        )
    except requests.RequestException as error:
        raise BrainProError(
            f"Could not download {source}: {error}\nFinished files are kept, so run again to go "
            "on. Without network access, set BRAINPRO_MIRROR to a folder or URL with copies."
        ) from None
    except ValueError:
        raise BrainProError(
            f"{source} does not have the pinned checksum {sha256}, so it was not kept. It is "
            "damaged, or another version of the file."
        ) from None
    target.chmod(target.parent.stat().st_mode & 0o666)  # pooch hides it from colleagues
