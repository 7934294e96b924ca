"""A stamp of all that a dataset's windows are made from, taken without opening a file."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from brainpro.artifacts import Log, Workspace, fingerprint
from brainpro.config import Plan
from brainpro.config.headset import own_headsets
from brainpro.config.paths import FOLDER_FORMATS
from brainpro.datasets.layout import may_be_read
from brainpro.datasets.places import folder_of, is_fetched
from brainpro.datasets.sidecars import walk
from brainpro.errors import BrainProError
from brainpro.text import printable

LONGEST_WAIT_SECONDS = 3600


@dataclass(frozen=True)
class Sources:
    stamp: str
    newest: str = ""  # the file that changed last
    changed_at: float = 0
    empty_folder: Path | None = None  # if it has no recording, or is not there

    def require_there(self) -> Self:
        if self.empty_folder:
            raise BrainProError(f"{self.empty_folder} is not there, or holds no recording.")
        return self


def sources_of(workspace: Workspace, plan: Plan, name: str) -> Sources:
    """Stamp a dataset's settings and files. Downloads and simulations have only settings."""
    dataset, files, root = plan.datasets[name], [], None
    if not (dataset.simulate or is_fetched(workspace, name, dataset)):
        root = folder_of(workspace, Path(plan.project), name, dataset)
        files = list(_stamps(root, may_be_read(dataset, walk(root)))) if root.is_dir() else []
    settings = [dataset, plan.cuts(name), own_headsets(Path(plan.project))]
    stamp = fingerprint([*settings, list(plan.model.processes), ascii(files)])
    newest, *_, changed_ns = max(files, key=lambda each: each[-1], default=("", 0, 0, 0))
    return Sources(stamp, printable(newest), changed_ns / 1e9, None if files else root)


def _stamps(root: Path, paths: list[str]) -> Iterator[tuple[str, int, int, int]]:
    for path in paths:
        file = f"{root}{os.sep}{path}"  # a Path for each would take longer than the system call
        if path.lower().endswith(FOLDER_FORMATS) and Path(file).is_dir():
            yield from _stamps(root, [f"{path}/{each}" for each in walk(Path(file))])
            continue
        try:
            found = os.stat(file)  # noqa: PTH116
            yield path, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        except OSError:  # a broken link, or gone since the listing
            yield path, 0, 0, 0


def settled_sources(workspace: Workspace, plan: Plan, name: str, report: Log) -> Sources:
    """Wait until no file has changed for the profile's `settle_seconds`."""
    seconds, found = plan.profile.automation.settle_seconds, sources_of(workspace, plan, name)
    deadline = time.monotonic() + max(LONGEST_WAIT_SECONDS, 2 * seconds)
    while time.time() - found.changed_at < seconds:
        if time.monotonic() > deadline:
            raise BrainProError(f"{found.newest} of {name} is still being written.")
        report(f"waiting for {found.newest} to stop changing")
        time.sleep(seconds)
        before, found = found, sources_of(workspace, plan, name)
        if found == before:  # a file server's clock may be ahead of this one
            break
    return found
