"""Stored results, each named by a fingerprint of all that went into it.

An artifact is a folder with a manifest. It is written aside and published by rename, under a lock,
so a folder under its final name is always whole.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic_core import to_json

from brainpro.artifacts.kinds import require_declared
from brainpro.errors import BrainProError, NoSpaceError, is_out_of_space

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
VERIFIED = ".verified"
CARD = "README.md"  # a model's, which its user may edit
# A disk can spoil a file without a trace in its times, so in the end each is read again.
TRUSTED_SECONDS = 30 * 86_400
QUIET_WAIT_SECONDS = 5

Summary = dict[str, Any]
Log = Callable[[str], None]
"""Receives lines of progress."""


class NotBuiltError(Exception):
    """A workspace that may only reuse was asked for something new."""


@dataclass(frozen=True)
class Artifact:
    path: Path
    name: str  # the path within the workspace, which stays valid when that is moved
    summary: Summary
    reused: bool = True
    recordings_built: int | None = None  # just now, if it stands for a dataset's

    @property
    def inputs(self) -> Summary:
        return json.loads((self.path / MANIFEST).read_bytes())["inputs"]

    @property
    def files(self) -> list[str]:
        return list(json.loads((self.path / MANIFEST).read_bytes())["files"])

    @property
    def identity(self) -> str:
        """The name that later results hash. It ignores the ledger, so that retrains nothing."""
        return self.summary.get("identity", self.name)


@dataclass(frozen=True)
class BuildSpec:
    """An artifact to build under `kind`. `make` fills a folder and returns a summary."""

    kind: str
    inputs: Mapping[str, Any]
    make: Callable[[Path], Summary]

    @property
    def name(self) -> str:
        return name_of(self.kind, self.inputs)


@dataclass(frozen=True)
class Workspace:
    home: Path
    mirror: str | None = None
    reuse_only: bool = False

    @classmethod
    def from_environment(cls) -> Self:
        home = Path(os.environ.get("BRAINPRO_HOME") or "data").expanduser().resolve()
        return cls(home, os.environ.get("BRAINPRO_MIRROR") or None)

    def manifest(self, name: str) -> Summary | None:
        """Read an artifact's manifest, without checking its files."""
        try:
            manifest = json.loads((self.home / name / MANIFEST).read_bytes())
            require_readable(self.home / name, manifest["format_version"])
            return {key: manifest[key] for key in ("summary", "inputs", "files")}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def find(self, name: str, reread: bool = False) -> Artifact | None:
        """Return the artifact if it is there and its files are as they were written."""
        folder, manifest = self.home / name, self.manifest(name)
        if manifest is None or not _is_whole(folder, manifest["files"], reread):
            return None
        return Artifact(folder, name, manifest["summary"])

    def open(self, name: str) -> Artifact:
        artifact = self.find(name)
        if artifact is None:
            raise BrainProError(
                f"{self.home / name} is missing or damaged. `brainpro run` builds it again."
            )
        return artifact

    def reusable(self, name: str) -> Artifact | None:
        """Return the artifact, or None if it has to be built and the workspace allows that."""
        artifact = self.find(name)
        if artifact is None and self.reuse_only:
            raise NotBuiltError(name)
        return artifact

    def build(self, spec: BuildSpec) -> Artifact:
        """Reuse the artifact that matches the spec, or else build it."""
        name = spec.name
        if artifact := self.reusable(name):
            return artifact
        folder = self.home / name
        with self.lock(folder.name, name):
            if artifact := self.find(name):  # another run built it while this one waited
                return artifact
            staging = folder.with_name(f".{folder.name}.partial")
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(parents=True)
            try:
                _seal(staging, spec, spec.make(staging))
                if folder.exists():  # damaged, but it may be a trained model that someone edited
                    folder.rename(folder.with_name(f".{folder.name}.damaged-{time.time_ns()}"))
                staging.rename(folder)
                shutil.rmtree(self.checkpoints(name), ignore_errors=True)
            except Exception as error:
                if is_out_of_space(error):
                    raise NoSpaceError(
                        f"No space is left for {folder}, or in the temporary folder. Free some, "
                        "as with `brainpro clean`, and run again. Finished work is kept."
                    ) from None
                raise
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        return replace(self.open(name), reused=False)

    def latest(self, profile: str, asset: str) -> Path:
        """Return the path of the note that names an asset's newest artifact."""
        return self.home / "latest" / profile / f"{asset}.json"

    def checkpoints(self, name: str) -> Path:
        """Return the folder that outlasts failed attempts at an artifact, until that is built."""
        return self.home / "checkpoints" / name

    def lock(self, key: str, what: str) -> AbstractContextManager[object]:
        lock = FileLock(self.home / "locks" / f"{key}.lock")
        try:
            return lock.acquire(timeout=QUIET_WAIT_SECONDS)
        except Timeout:
            print(f"Waiting for another run, which is working on {what}", flush=True)
            return lock.acquire()


def name_of(kind: str, inputs: Mapping[str, Any]) -> str:
    require_declared(kind)
    return f"{kind}/{fingerprint([kind, inputs])}"


def require_readable(path: Path, format_version: int) -> None:
    if format_version > FORMAT_VERSION:
        raise BrainProError(
            f"{path} has format version {format_version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade brainpro."
        )


def _seal(folder: Path, spec: BuildSpec, summary: Summary) -> None:
    files = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            _flush(path)
            files[path.relative_to(folder).as_posix()] = describe_file(path)
    manifest = {
        "format_version": FORMAT_VERSION,
        "summary": summary,
        "inputs": spec.inputs,
        "files": files,
    }
    write_atomically(folder / MANIFEST, to_json(manifest, indent=1, inf_nan_mode="null"))
    (folder / VERIFIED).write_bytes(_stamp(folder, files))


def _stamp(folder: Path, files: Summary) -> bytes:
    """Fingerprint the files' inode change times, which unlike mtimes cannot be set back."""
    found = [(folder / file).stat() for file in (*files, MANIFEST)]
    return fingerprint([(each.st_ino, each.st_ctime_ns, each.st_size) for each in found]).encode()


def _is_whole(folder: Path, files: Summary, reread: bool) -> bool:
    """Verify the files, reading them only if they were touched since the last check."""
    mark = folder / VERIFIED
    try:
        stamp = _stamp(folder, files)
    except (FileNotFoundError, NotADirectoryError):
        return False
    with suppress(OSError):
        is_recent = time.time() - mark.stat().st_mtime < TRUSTED_SECONDS
        if is_recent and not reread and mark.read_bytes() == stamp:
            return True
    fixed = {name: each["sha256"] for name, each in files.items() if name != CARD}
    whole = all(describe_file(folder / name)["sha256"] == each for name, each in fixed.items())
    with suppress(OSError):  # a store that may only be read is still usable
        mark.write_bytes(stamp if whole else b"")
    return whole


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def fingerprint(inputs: Any) -> str:
    return hashlib.sha256(to_json(inputs)).hexdigest()[:20]


def describe_file(path: Path, earlier: Summary | None = None) -> Summary:
    """Return a file's size, time and SHA-256, or `earlier` if its size and time still match."""
    status = path.stat()
    stamp = {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}
    if earlier and stamp.items() <= earlier.items():
        return earlier
    with path.open("rb") as file:
        return stamp | {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def write_atomically(path: Path, content: bytes) -> None:
    write_together({path: content})


def write_together(
    contents: Mapping[Path, bytes],
    outdated: Iterable[Path] = (),
    moves: Mapping[Path, Path] | None = None,
) -> None:
    """Write all files aside before any is moved or replaced, so a full disk changes nothing."""
    asides = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in contents}
    try:
        for path, aside in asides.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            aside.write_bytes(contents[path])
            _flush(aside)
        for path, target in (moves or {}).items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)
        for path in outdated:
            path.unlink(missing_ok=True)
        for path, aside in asides.items():
            aside.replace(path)
    except OSError as error:
        for aside in asides.values():
            aside.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None  # a full disk names no file
