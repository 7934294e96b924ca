"""The recordings of a dataset: which files they are, and whose."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from brainpro.artifacts import Artifact, describe_file, fingerprint
from brainpro.config.cut import Cut
from brainpro.config.dataset import Dataset, fits
from brainpro.config.selection import canonical, holds, is_selected
from brainpro.errors import BrainProError, some

LISTING = "recordings.json"
_SIMPLE_ID = re.compile(r"((s|sub|subj|subject|p|participant)[ _-])?[^\W_]+", re.IGNORECASE)


@dataclass(frozen=True)
class Recording:
    name: str  # the path within the dataset
    fields: dict[str, str]
    digest: str  # of the content of its files
    artifact: str = ""  # what the latest stage made of it

    @property
    def subject(self) -> str:
        return self.fields["subject"]


def write_listing(folder: Path, recordings: list[Recording]) -> None:
    (folder / LISTING).write_bytes(to_json(recordings, indent=1))


def read_listing(artifact: Artifact) -> list[Recording]:
    return [Recording(**entry) for entry in json.loads((artifact.path / LISTING).read_bytes())]


def choose(
    dataset: Dataset, paths: Collection[str], cuts: Mapping[str, Cut]
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """The paths that some cut uses, with their fields, and selected paths that fit no class.

    The latter are often meant, but that is also where a misspelt task ends up.
    """
    for pattern in dataset.exclude:
        if not any(fits(path, pattern) for path in paths):
            raise BrainProError(
                f"`exclude: {pattern}` fits no file. It is matched against the whole path within "
                f"the dataset, such as {min(paths, default='a.edf')}, with * for any text."
            )
    paths = sorted(path for path in paths if not dataset.excludes(path))
    known = {path: fields for path in paths if (fields := dataset.fields_of(path))}
    if not known:
        raise BrainProError(
            f"No file fits `files: {dataset.files}`. Found: {some(paths) or 'none'}."
        )
    for use, cut in cuts.items():
        for where in (*cut.select, *cut.path_conditions().values()):
            present = [fields for fields in known.values() if holds(where, fields)]
            for field, values in where.items():
                for value in values:
                    if not any(holds({field: [value]}, fields) for fields in present):
                        seen = sorted({fields[field] for fields in known.values()})
                        raise BrainProError(
                            f"The selection {where} for {use} finds no recording with {field} "
                            f"{value}. The files have {some(seen)}. Write a range as 1..5."
                        )
    chosen = {
        path: fields
        for path, fields in known.items()
        if any(cut.uses(fields) for cut in cuts.values())
    }
    _require_one_spelling(chosen)
    if not dataset.compound_ids:
        _require_simple_ids(chosen)
    classless = [
        path
        for path, fields in known.items()
        if path not in chosen and any(is_selected(cut.select, fields) for cut in cuts.values())
    ]
    return chosen, classless


def _require_simple_ids(chosen: Mapping[str, Mapping[str, str]]) -> None:
    """An id that has swallowed a session would put one person on both sides of a split."""
    for path, fields in chosen.items():
        if not _SIMPLE_ID.fullmatch(fields["subject"]):
            raise BrainProError(
                f"{path} would belong to subject {fields['subject']!r}. If part of that is a "
                "session or the like, give it a field of its own in `files`, as in "
                "sub-{subject}_ses-{session}. If all of it names one person, set "
                "`compound_ids: true` in the dataset's YAML."
            )


def _require_one_spelling(chosen: Mapping[str, Mapping[str, str]]) -> None:
    first: dict[str, str] = {}
    for path, fields in chosen.items():
        other = first.setdefault(canonical(fields["subject"]), path)
        if chosen[other]["subject"] != fields["subject"]:
            raise BrainProError(
                f"{other} and {path} spell a subject as {chosen[other]['subject']} and as "
                f"{fields['subject']}. Use one spelling for one person, and clearly different "
                "ids for two."
            )


def files_of(path: Path) -> list[Path]:
    """A recording's file, and those that a BrainVision header points to."""
    if path.suffix.lower() != ".vhdr":
        return [path]
    names = re.findall(rb"(?im)^(?:DataFile|MarkerFile) *= *(.*?)\s*$", path.read_bytes())
    files = [path, *(path.parent / name.decode(errors="replace") for name in names if name)]
    for file in files:
        if not file.is_file():
            raise BrainProError(
                f"{path.name} points to {file.name}, which is not beside it. If the files were "
                "renamed, correct DataFile and MarkerFile in the header."
            )
    return files


def remembered_sha256(file: Path, known: dict[str, Any]) -> str:
    """`known` remembers files by path, to spare reading those that have not changed.

    Files from one archive often share size and time, so only the inode and its own time tell
    when two have swapped names.
    """
    status, earlier = file.stat(), known.get(str(file), {})
    inode = [status.st_ino, status.st_ctime_ns]
    described = describe_file(file, earlier if earlier.get("inode") == inode else None)
    known[str(file)] = described | {"inode": inode}
    return described["sha256"]


def content_digest(path: Path, known: dict[str, Any]) -> str:
    return fingerprint([remembered_sha256(file, known) for file in files_of(path)])
