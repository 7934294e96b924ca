"""The recordings of a dataset, as each stage hands them to the next."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic_core import to_json

from brainpro.artifacts import Artifact, describe_file, fingerprint
from brainpro.config.selection import is_among
from brainpro.errors import BrainProError, SetAsideError

LISTING = "listing.json"
_MARKER_TYPE = re.compile(r"^(Stimulus|Response|Comment|Marker|Event|Optic|Toggle)/")
_BREAK = re.compile(
    r"(new segment|dc correction)(/.*)?|((bad|edge)[ _])?boundary|discontinuity|bad_acq_skip",
    re.IGNORECASE,
)


class Event(NamedTuple):
    onset: float  # seconds from the first sample
    duration: float
    text: str
    channels: Sequence[str] = ()  # if it is not about all

    @property
    def untyped(self) -> str:
        """The text without a BrainVision marker's type, which MNE adds as in `Stimulus/S  1`."""
        return _MARKER_TYPE.sub("", self.text)

    @property
    def is_break(self) -> bool:
        return bool(_BREAK.fullmatch(self.untyped.strip()))

    @property
    def is_skip(self) -> bool:
        """Whether it spans samples that MNE filled in, while the recorder was paused."""
        return self.duration > 0 and self.untyped.lower() == "bad_acq_skip"

    @property
    def is_bad(self) -> bool:
        return self.untyped.lower().startswith("bad")

    def is_among(self, wanted: Sequence[str]) -> bool:
        return is_among(self.text, wanted) or is_among(self.untyped, wanted)


@dataclass(frozen=True)
class Recording:
    name: str  # the path within the dataset
    fields: dict[str, str]  # what its path and the table say; a field that neither gives is absent
    files: list[str] = field(default_factory=list)  # its own, then companions and sidecars
    events: list[Event] = field(default_factory=list)  # from a table
    digest: str = ""  # of the content of its files
    artifact: str = ""  # what the latest stage made of it
    seconds: float | None = None  # once known
    reason: str = ""  # for setting it aside
    detail: str = ""
    unplaced: list[str] = field(default_factory=list)  # events that its table gives no time
    notes: list[str] = field(default_factory=list)  # what was not read, or is in doubt

    @property
    def subject(self) -> str | None:
        return self.fields.get("subject")

    def set_aside(self, why: SetAsideError) -> Self:
        seconds = why.seconds if self.seconds is None else self.seconds
        return replace(self, artifact="", seconds=seconds, reason=why.reason, detail=why.detail)


def write_listing(folder: Path, recordings: list[Recording]) -> None:
    (folder / LISTING).write_bytes(to_json(recordings, indent=1))


def read_listing(artifact: Artifact) -> list[Recording]:
    if not (artifact.path / LISTING).exists():
        raise BrainProError(f"{artifact.name} is from an earlier release. Run `brainpro run`.")
    return [
        Recording(**entry | {"events": [Event(*event) for event in entry["events"]]})
        for entry in json.loads((artifact.path / LISTING).read_bytes())
    ]


def remembered_sha256(file: Path, known: dict[str, Any]) -> str:
    """Return a file's hash, from `known` if the file has not changed, and remember it there.

    Files from one archive often share size and time, so only the inode and its own time tell
    when two have swapped names.
    """
    status, earlier = file.stat(), known.get(str(file), {})
    inode = [status.st_ino, status.st_ctime_ns]
    described = describe_file(file, earlier if earlier.get("inode") == inode else None)
    known[str(file)] = described | {"inode": inode}
    return described["sha256"]


def largest_file(files: list[Path], known: dict[str, Any]) -> dict[str, Any]:
    """Return the hash and size of the file with the samples, as two labs' headers may be equal."""
    file = max(within(files), key=lambda each: each.stat().st_size)
    return {"file_sha256": remembered_sha256(file, known), "file_bytes": file.stat().st_size}


def content_digest(files: list[Path], known: dict[str, Any]) -> str:
    try:
        return fingerprint([remembered_sha256(file, known) for file in within(files)])
    except OSError as error:
        name = Path(error.filename or files[0]).name
        raise SetAsideError(
            "unreadable",
            f"{name} cannot be opened ({error.strerror}). Check its permissions and, if it is a "
            "link, fetch what it points to.",
        ) from None


def within(files: list[Path]) -> list[Path]:
    """Return the files, with a recording that is a folder replaced by its content."""
    inside = [sorted(file.rglob("[!.]*")) if file.is_dir() else [file] for file in files]
    return [file for each in inside for file in each if not file.is_dir()]
