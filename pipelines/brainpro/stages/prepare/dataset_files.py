"""A dataset's files, in a form that a worker process can open."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.reading import Reading
from brainpro.datasets.recordings import Recording, content_digest, within
from brainpro.errors import BrainProError
from brainpro.stages.prepare.raw import remembered_digests, root_of

if TYPE_CHECKING:
    from brainpro.datasets.readers import Source


@dataclass(frozen=True)
class RecordingFiles:
    """All that a worker needs to open one recording."""

    recording: Recording
    paths: list[Path]
    reading: Reading
    known: dict[str, Any]
    project: Path

    def open(self) -> "Source":
        from brainpro.datasets.readers import open_source

        # Otherwise the new content would be stored under the old one's fingerprint.
        if content_digest(self.paths, self.known) != self.recording.digest:
            raise BrainProError("it has changed since it was listed. Run `brainpro run` again.")
        events, fields = self.recording.events, self.recording.fields
        return open_source(self.paths, self.reading, events, fields, self.project)


class DatasetFiles:
    def __init__(self, workspace: Workspace, plan: Plan, name: str) -> None:
        self._settings, self._root = plan.datasets[name], root_of(workspace, plan, name)
        self._known, self._project = remembered_digests(workspace, name), Path(plan.project)

    def files(self, recording: Recording) -> RecordingFiles:
        paths = [self._root / file for file in recording.files]
        known = {key: self._known[key] for key in map(str, within(paths)) if key in self._known}
        reading = self._settings.reading_of(recording.name, recording.fields)
        return RecordingFiles(recording, paths, reading, known, self._project)
