"""The notes in `latest/PROFILE/` that name each asset's newest artifact."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from brainpro.artifacts import FORMAT_VERSION, Workspace, require_readable, write_atomically


@dataclass(frozen=True)
class Note:
    artifact: str | dict[str, str]  # or one for each use of a dataset
    sources: str | None = None  # for windows: the stamp of the files and settings behind them
    project: str | None = None  # whose profile it is, as a path from the workspace

    @property
    def by_use(self) -> dict[str, str]:
        return {"": self.artifact} if isinstance(self.artifact, str) else self.artifact


def path_to(project: str | Path, workspace: Workspace) -> str:
    """Return the project's path from the workspace, which holds when both are moved together."""
    return os.path.relpath(Path(project).resolve(), workspace.home.resolve())


def read_note(workspace: Workspace, profile: str, asset: str) -> Note | None:
    file = workspace.latest(profile, asset)
    try:
        note = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    require_readable(file, note["format_version"])
    return Note(note["artifact"], note.get("sources"), note.get("project"))


def write_note(workspace: Workspace, profile: str, asset: str, note: Note) -> None:
    values = {"format_version": FORMAT_VERSION} | {k: v for k, v in vars(note).items() if v}
    write_atomically(workspace.latest(profile, asset), json.dumps(values, indent=1).encode())


def all_notes(workspace: Workspace) -> dict[str, dict[str, Note]]:
    """Read every note, by profile and asset."""
    found: dict[str, dict[str, Note]] = {}
    for file in sorted((root := workspace.home / "latest").glob("*/**/[!.]*.json")):
        profile, asset = file.relative_to(root).with_suffix("").as_posix().split("/", 1)
        if note := read_note(workspace, profile, asset):
            found.setdefault(profile, {})[asset] = note
    return found
