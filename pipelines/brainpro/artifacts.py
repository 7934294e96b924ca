"""Stored results, each named by a fingerprint of all that went into it.

An artifact is a folder with a manifest. It is written aside and published by rename, under a lock,
so a folder under its final name is always whole.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic_core import to_json

from brainpro.errors import BrainProError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
QUIET_WAIT_SECONDS = 5

Summary = dict[str, Any]
Report = Callable[[str], None]
"""Receives lines of progress."""


class NotBuiltError(Exception):
    """A workspace that may only reuse was asked for something new."""


@dataclass(frozen=True)
class Artifact:
    path: Path
    name: str  # the path within the workspace, which stays valid when that is moved
    summary: Summary
    reused: bool = True

    @property
    def identity(self) -> str:
        """What results built on this depend on. A change in its ledger alone retrains nothing."""
        return self.summary.get("identity", self.name)


@dataclass(frozen=True)
class Recipe:
    """What to store under `kind`. `make` fills a folder from `inputs` and returns a summary."""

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

    def find(self, name: str) -> Artifact | None:
        """The artifact, if it is there and its files are as they were written."""
        folder = self.home / name
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, json.JSONDecodeError):
            return None
        require_readable(folder, manifest["format_version"])
        for file, written in manifest["files"].items():
            path = folder / file
            if not path.is_file() or describe_file(path, written)["sha256"] != written["sha256"]:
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
        """None if it has to be built, where that is allowed."""
        artifact = self.find(name)
        if artifact is None and self.reuse_only:
            raise NotBuiltError(name)
        return artifact

    def build(self, recipe: Recipe) -> Artifact:
        """Reuse what matches the recipe, or else make it."""
        name = recipe.name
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
                _seal(staging, recipe, recipe.make(staging))
                if folder.exists():  # damaged, but it may be a trained model that someone edited
                    folder.rename(folder.with_name(f".{folder.name}.damaged-{time.time_ns()}"))
                staging.rename(folder)
                shutil.rmtree(self.checkpoints(name), ignore_errors=True)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        return replace(self.open(name), reused=False)

    def latest(self, profile: str, asset: str) -> Path:
        """The note that names an asset's newest artifact."""
        return self.home / "latest" / profile / f"{asset}.json"

    def checkpoints(self, name: str) -> Path:
        """A folder that outlasts failed attempts at the artifact, and goes once that is built."""
        return self.home / "checkpoints" / name

    def lock(self, key: str, what: str) -> AbstractContextManager[object]:
        lock = FileLock(self.home / "locks" / f"{key}.lock")
        try:
            return lock.acquire(timeout=QUIET_WAIT_SECONDS)
        except Timeout:
            print(f"Waiting for another run, which is working on {what}", flush=True)
            return lock.acquire()


def name_of(kind: str, inputs: Mapping[str, Any]) -> str:
    return f"{kind}/{fingerprint([kind, inputs])}"


def require_readable(path: Path, format_version: int) -> None:
    if format_version > FORMAT_VERSION:
        raise BrainProError(
            f"{path} has format version {format_version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade brainpro."
        )


def _seal(folder: Path, recipe: Recipe, summary: Summary) -> None:
    files = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            _flush(path)
            files[path.relative_to(folder).as_posix()] = describe_file(path)
    manifest = {
        "format_version": FORMAT_VERSION,
        "summary": summary,
        "inputs": recipe.inputs,
        "files": files,
    }
    write_atomically(folder / MANIFEST, to_json(manifest, indent=1, inf_nan_mode="null"))


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def fingerprint(inputs: Any) -> str:
    return hashlib.sha256(to_json(inputs)).hexdigest()[:20]


def describe_file(path: Path, earlier: Summary | None = None) -> Summary:
    """Size, time and SHA-256. A file whose size and time are as `earlier` is not read again."""
    status = path.stat()
    stamp = {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}
    if earlier and stamp.items() <= earlier.items():
        return earlier
    with path.open("rb") as file:
        return stamp | {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        aside.write_bytes(content)
        _flush(aside)
        aside.replace(path)
    except OSError as error:
        aside.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None  # a full disk names no file
