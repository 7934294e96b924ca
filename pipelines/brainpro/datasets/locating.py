"""From paths that a user gives to recordings, with the settings of the dataset that holds them."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from brainpro.artifacts import Workspace
from brainpro.config.dataset import Dataset
from brainpro.config.files import all_names, checked, load, names
from brainpro.config.paths import ALL_FORMATS, COMMON_ENDINGS, FORMATS, TEXT_FORMATS, ending_of
from brainpro.config.reading import Reading
from brainpro.datasets.inventory import inventory
from brainpro.datasets.layout import layout_of, recordings_in
from brainpro.datasets.places import folder_of
from brainpro.datasets.positions import cap_positions
from brainpro.datasets.readers.column_layout import holds_signals
from brainpro.datasets.recordings import Recording
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError, abbreviate

BIDS_DEPTH = 4  # the dataset, subject, session and eeg folders


class Placed(NamedTuple):
    dataset: str | None
    root: Path
    recording: Recording
    reading: Reading


class Locator:
    """Finds a file's recording and settings. `dataset` holds for any file; `settings` win."""

    def __init__(
        self, project: Path, dataset: str | None = None, settings: Mapping[str, Any] | None = None
    ) -> None:
        self._project, self._name, self._settings = project, dataset, dict(settings or {})
        self._workspace = Workspace.from_environment()
        # So that a folder of many files is listed once.
        self._recordings, self._around = cache(self._recordings_of), cache(_around)

    def place(self, file: Path) -> Placed:
        found = self._place(Path(os.path.abspath(file)))  # noqa: PTH100  (a link is read where it lies)
        reading = checked(Reading, found.reading.model_dump() | self._settings, "The options")
        if reading.cap:
            cap_positions(reading.cap)
        return found._replace(reading=reading)

    @cached_property
    def _datasets(self) -> dict[str, tuple[Dataset, Path]]:
        # Loading every shipped dataset takes a while, and most files belong to none.
        home, found = self._workspace.home, {}
        has_shipped = (home / "supplied").is_dir() or (home / "downloads").is_dir()
        known = all_names if has_shipped else names
        for name in [self._name] if self._name else known(self._project, "datasets"):
            try:
                dataset = load(Dataset, self._project, "datasets", name)
            except BrainProError:
                if self._name:
                    raise
                continue
            root = folder_of(self._workspace, self._project, name, dataset)
            found[name] = dataset, root.resolve()
        return found

    def _recordings_of(self, name: str) -> dict[str, Recording]:
        """Return a dataset's recordings, by each of their files."""
        dataset, root = self._datasets[name]
        recordings = inventory(layout_of(dataset, Folder(root, walk(root))), asked=())[0]
        return {file: each for each in reversed(recordings) if each.subject for file in each.files}

    def _place(self, file: Path) -> Placed:
        real = file.parent.resolve() / file.name
        for name, (dataset, root) in self._datasets.items():
            is_inside = not dataset.simulate and real.is_relative_to(root)
            if is_inside and (own := self._recordings(name).get(real.relative_to(root).as_posix())):
                return Placed(name, root, own, dataset.reading_of(own.name, own.fields))
        folder, owners = self._around(file.parent)
        path = file.relative_to(folder.root).as_posix()
        recording = Recording(owners.get(path, path), {}, folder.files_of(owners.get(path, path)))
        if not self._name:
            return Placed(None, folder.root, recording, Reading())
        dataset = self._datasets[self._name][0]
        fields = dataset.fields_of(file.name) or {}
        reading = dataset.reading_of(file.name, fields)
        return Placed(self._name, folder.root, replace(recording, fields=fields), reading)


def _around(parent: Path) -> tuple[Folder, dict[str, str]]:
    """List a folder and the BIDS sidecars above it, and map each companion to its recording."""
    above = [parent, *parent.parents][:BIDS_DEPTH]
    depth = next((n + 2 for n, each in enumerate(above[:-1]) if each.name.startswith("sub-")), 1)
    root = above[depth - 1]
    entries = (entry for each in above[:depth] for entry in each.iterdir())
    folder = Folder(root, (entry.relative_to(root).as_posix() for entry in entries))
    recordings = [each for each in reversed(folder.paths) if ending_of(each) in FORMATS]
    return folder, {part: each for each in recordings for part in folder.companions_of(each)}


def likely_recordings(folder: Folder) -> list[str]:
    """Return the files that are surely recordings or, for lack of any, those that may be."""
    if paths := recordings_in(folder, FORMATS.keys() - COMMON_ENDINGS):
        return paths
    if not (paths := possible_recordings(folder)):
        raise BrainProError(
            f"{folder.root} holds no recording, only: {abbreviate(folder.paths) or 'nothing'}. "
            f"Unpack any archives. Recordings end in {', '.join(ALL_FORMATS)}."
        )
    commonest = Counter(map(ending_of, paths)).most_common(1)[0][0]
    return [path for path in paths if ending_of(path) == commonest]


def possible_recordings(folder: Folder) -> list[str]:
    """Return the arrays, and the tables of numbers."""
    return [
        path
        for path in recordings_in(folder, COMMON_ENDINGS)
        if ending_of(path) not in TEXT_FORMATS or holds_signals(folder.root / path)
    ]
