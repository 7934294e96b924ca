"""The recordings of a dataset: which files they are, and whose."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from brainpro.artifacts import Artifact, describe_file, fingerprint
from brainpro.config.cut import Cut
from brainpro.config.dataset import Dataset
from brainpro.config.selection import canonical, holds
from brainpro.errors import BrainProError, some

LISTING = "recordings.json"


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
    dataset: Dataset, paths: Iterable[str], cuts: Mapping[str, Cut]
) -> dict[str, dict[str, str]]:
    """The paths that some cut uses, with their fields."""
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
    return chosen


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


def content_digest(path: Path, known: dict[str, Any]) -> str:
    """`known` remembers files by path, to spare reading those that have not changed."""
    digests = []
    for file in files_of(path):
        known[str(file)] = describe_file(file, known.get(str(file)))
        digests.append(known[str(file)]["sha256"])
    return fingerprint(digests)
