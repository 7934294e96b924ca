"""Writing into folders where users keep files too, without the loss of any of those.

The checksum of each file that we write is noted in a hidden folder beside it. A file that has
another, or none, holds a user's work.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from brainpro.artifacts import (
    FORMAT_VERSION,
    Artifact,
    Log,
    Workspace,
    describe_file,
    require_readable,
    write_atomically,
    write_together,
)
from brainpro.errors import BrainProError, abbreviate
from brainpro.text import printable

CHECKSUMS = ".brainpro-written"
KEPT = "kept"


class Shelter(NamedTuple):
    """The place for users' files that are in the way, in a new numbered folder each time."""

    folder: Path
    report: Log


def free_place(folder: Path) -> Path:
    return next(place for n in count(1) if not os.path.lexists(place := folder / str(n)))


def files_of(artifact: Artifact) -> dict[str, bytes]:
    """Read an artifact's files, without any that a user has put beside them."""
    return {name: (artifact.path / name).read_bytes() for name in artifact.files}


def _note_of(file: Path) -> Path:
    return file.parent / CHECKSUMS / f"{file.name}.json"


def _note(sha256: str) -> bytes:
    return to_json({"format_version": FORMAT_VERSION, "sha256": sha256})


def _checksum(file: Path) -> str | None:
    return describe_file(file)["sha256"] if file.is_file() else None


def noted_checksum(file: Path) -> str | None:
    """Return the checksum of what we last wrote under that name."""
    try:
        note = json.loads(_note_of(file).read_bytes())
        require_readable(_note_of(file), note["format_version"])
        return note["sha256"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def note_written(file: Path) -> None:
    write_atomically(_note_of(file), _note(describe_file(file)["sha256"]))


def is_as_written(file: Path) -> bool:
    noted = noted_checksum(file)
    return noted is not None and not file.is_symlink() and noted == _checksum(file)


def _was_edited(file: Path) -> bool:
    return file.exists() and noted_checksum(file) not in (None, _checksum(file))


def require_unedited(file: Path) -> None:
    if _was_edited(file) and file.stat().st_size:
        raise BrainProError(f"{file} has changed since it was written. Choose another name.")


def _entries(folder: Path) -> list[Path]:
    found = folder.iterdir() if folder.is_dir() else []
    return sorted(each for each in found if each.name != CHECKSUMS)


def users_files(folder: Path) -> list[Path]:
    return [each for each in _entries(folder) if not is_as_written(each)]


def adopt(workspace: Workspace, folder: Path, kinds: Iterable[str]) -> None:
    """Note the files that a release before 0.7.0 copied here from stored results of these kinds."""
    if (folder / CHECKSUMS).exists() or not folder.is_dir():
        return
    present = {(each.name, _checksum(each)) for each in folder.iterdir()}
    notes: dict[Path, bytes] = {}
    for kind in kinds:
        stored = [_written_in(workspace, each) for each in workspace.home.glob(f"{kind}/[!.]*")]
        source = max(stored, key=lambda each: len(each & present), default=set())
        if source & present:
            there = ((folder / name, sha256) for name, sha256 in source if (folder / name).exists())
            notes |= {_note_of(file): _note(sha256) for file, sha256 in there}
    write_together(notes)


def _written_in(workspace: Workspace, folder: Path) -> set[tuple[str, str]]:
    manifest = workspace.manifest(folder.relative_to(workspace.home).as_posix()) or {"files": {}}
    return {(name, each["sha256"]) for name, each in manifest["files"].items()}


def update_folder(
    contents: Mapping[str, bytes],
    folder: Path,
    shelter: Shelter | None = None,
    outdated: Iterable[str] = (),
    defined_by: Collection[str] = (),
) -> None:
    """Write files into a folder, old ones out first, so a killed run never leaves some of each.

    A user's file under one of these names goes to the `shelter`, and without one nothing is
    written. An edited file stays in place for as long as we have nothing new to put there.

    `outdated` names other files that hold only for the old ones. `defined_by` names those for
    which all else in the folder was made, as a model's weights: when they change, everything
    goes, and to the shelter if any of it is a user's.
    """
    new = {folder / name: hashlib.sha256(each).hexdigest() for name, each in contents.items()}
    changed = [file for file, sha256 in new.items() if noted_checksum(file) != sha256]
    if any(noted_checksum(folder / name) != new.get(folder / name) for name in defined_by):
        old, changed = _entries(folder), list(new)
        moved = old if users_files(folder) else []
    else:
        others = [folder / name for name in outdated if noted_checksum(folder / name)]
        old = [*changed, *others] if changed else []
        taken = (file for file in old if os.path.lexists(file) and not is_as_written(file))
        moved = [file for file in taken if _checksum(file) != new.get(file, "")]
    edited = [file for file in new if file not in changed and _was_edited(file)]
    if not shelter and (moved or edited):
        raise BrainProError(
            f"Nothing was written, since {folder} has "
            f"{abbreviate(f.name for f in (*moved, *edited))}, which you made or changed, or an "
            "earlier release wrote. Move them, or choose another folder."
        )

    written = [file for file in new if file in changed or not os.path.lexists(file)]
    place = free_place(shelter.folder) if shelter and moved else folder
    moves = {file: place / file.name for file in moved}
    moves |= {_note_of(f): _note_of(moves[f]) for f in moved if _note_of(f).exists()}
    write_together(
        {_note_of(file): _note(new[file]) for file in written}
        | {file: contents[file.name] for file in written},
        outdated=[*old, *map(_note_of, old)],
        moves=moves,
    )
    if shelter:
        lines = [f"Left {file} as you changed it. Delete it to get ours back." for file in edited]
        if moved:
            names = abbreviate(each.name for each in moved)
            lines.append(f"To keep your work, moved {names} from {folder} to {place}")
        for line in lines:
            shelter.report(printable(line))


def remove_written(folder: Path) -> None:
    """Remove the files that are as we wrote them, and the folder if nothing else is in it."""
    for file in filter(is_as_written, _entries(folder)):
        file.unlink()
        _note_of(file).unlink()
    if folder.is_dir() and not folder.is_symlink() and not users_files(folder):
        shutil.rmtree(folder)
