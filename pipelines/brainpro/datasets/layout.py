"""Which of a folder's files are a dataset's recordings, and what their paths alone say."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from brainpro.config.dataset import BIDS_FIELDS, SUBJECT, Dataset
from brainpro.config.paths import (
    ANY_FORMAT,
    COMMON_ENDINGS,
    FORMATS,
    compiled,
    composed,
    ending_of,
    fits,
)
from brainpro.config.selection import canonical
from brainpro.datasets.ledger import DUPLICATE, OTHER_FORMAT
from brainpro.datasets.sidecars import Folder, companion_endings, entities_of
from brainpro.errors import BrainProError, SetAsideError

PARTICIPANTS = "participants.tsv"
_BIDS_RECORDING = re.compile(r"sub-[^/]+/(ses-[^/]+/)?eeg/sub-[^/]+_eeg\.[^/]+", re.IGNORECASE)
_NOT_RAW = ("derivatives/", "sourcedata/", "code/", "stimuli/")


def is_bids_recording(path: str) -> bool:
    return bool(_BIDS_RECORDING.fullmatch(path)) and ending_of(path) in FORMATS


def recordings_in(folder: Folder, endings: Collection[str]) -> list[str]:
    """Return the paths with one of these endings that are no part of another recording."""
    paths = [path for path in folder.paths if ending_of(path) in endings]
    parts = {part for path in paths for part in folder.companions_of(path)}
    return [path for path in paths if path not in parts]


def tables_of(dataset: Dataset, folder: Folder) -> list[str]:
    names = [table.file for table in (dataset.table, dataset.events) if table]
    globs = [re.sub(r"\{\w+\}", "*", name) for name in names]
    globs += [PARTICIPANTS] if dataset.is_bids else []
    return [path for path in folder.paths if any(fits(path, glob) for glob in globs)]


def may_be_read(dataset: Dataset, paths: list[str]) -> list[str]:
    """Return the paths whose endings may be read, unlike logs, videos or partial downloads."""
    tables = [table.file for table in (dataset.table, dataset.events) if table]
    patterns = [*dataset.files, *dataset.companions, *tables]
    endings = FORMATS.keys() - COMMON_ENDINGS | set(map(ending_of, patterns)) - {""}
    if not all(map(ending_of, [*dataset.companions, *tables])):
        return paths
    present = endings & {path[path.rfind(".") :].lower() for path in paths}
    wanted = (*endings, *companion_endings(present), PARTICIPANTS)
    return [path for path in paths if path.lower().endswith(wanted)]


@dataclass
class Layout:
    dataset: Dataset
    folder: Folder
    fields: dict[str, dict[str, str]] = field(default_factory=dict)  # of each recording
    excluded: dict[str, dict[str, str]] = field(default_factory=dict)
    unused: dict[str, SetAsideError] = field(default_factory=dict)

    @cached_property
    def _companions(self) -> list[re.Match[str]]:
        patterns = [compiled(each) for each in self.dataset.companions]
        found = (each.fullmatch(composed(path)) for each in patterns for path in self.folder.paths)
        return list(filter(None, found))

    def files_of(self, path: str) -> list[str]:
        own = self.fields[path]
        return self.folder.files_of(path) + [
            found.string
            for found in self._companions
            if all(canonical(own[k.lower()]) == canonical(v) for k, v in found.groupdict().items())
        ]

    def pass_over(self, path: str, reason: str, detail: str) -> None:
        del self.fields[path]
        self.unused[path] = SetAsideError(reason, detail)


def layout_of(dataset: Dataset, folder: Folder) -> Layout:
    _require_fitting_globs(dataset, folder)
    endings = FORMATS.keys() - COMMON_ENDINGS | set(map(ending_of, dataset.files)) - {""}
    layout, tables = Layout(dataset, folder), set(tables_of(dataset, folder))
    for path in recordings_in(folder, endings):
        if path in tables:
            continue
        if (own := _fields_of(dataset, path)) is not None:
            (layout.excluded if dataset.excludes(path) else layout.fields)[path] = own
        elif _is_stray(dataset, path):
            layout.unused[path] = _stray(dataset, path)
    if dataset.alternative_layouts:
        _keep_one_layout(layout)
    if dataset.one_file_per:
        _keep_one_file_each(layout)
    return layout


def _require_fitting_globs(dataset: Dataset, folder: Folder) -> None:
    globs = {"exclude": dataset.exclude}
    if not dataset.expect:  # the user may hold another part or layout of a release
        globs["overrides.paths"] = [glob for each in dataset.overrides for glob in each.paths]
    for key, glob in ((key, glob) for key, each in globs.items() for glob in each):
        if not any(fits(path, glob) for path in folder.paths):
            raise BrainProError(
                f"`{key}: {glob}` fits no file. It is matched against the whole path within "
                f"the dataset, such as {min(folder.paths, default='a.edf')}, with * for any text."
            )


def _fields_of(dataset: Dataset, path: str) -> dict[str, str] | None:
    if not dataset.is_bids:
        return dataset.fields_of(path)
    if not is_bids_recording(path):
        return None
    entities = entities_of(path)
    return {ours: entities.get(key, "") for key, ours in BIDS_FIELDS.items()}


def _is_stray(dataset: Dataset, path: str) -> bool:
    """Return whether to report a file that fits no pattern. A release may hold unused files."""
    if dataset.excludes(path) or dataset.expect:
        return False
    if dataset.is_bids:
        return not path.startswith(_NOT_RAW) and not re.search(r"/(meg|ieeg|emg|nirs)/", path)
    return not dataset.download


def _stray(dataset: Dataset, path: str) -> SetAsideError:
    """Return why a stray file is unused. In another format, it is most likely a conversion."""
    is_alike = dataset.is_bids or {ending_of(path), ANY_FORMAT} & set(map(ending_of, dataset.files))
    return SetAsideError(
        "fits no pattern" if is_alike else OTHER_FORMAT,
        "it does not fit `files`. Rename it, add a pattern to `files`, or list it under `exclude`.",
    )


def _keep_one_layout(layout: Layout) -> None:
    """Keep the first pattern that finds the whole release, or the one with the most people."""
    fitting = {
        pattern: {path for path in layout.fields if compiled(pattern).fullmatch(composed(path))}
        for pattern in layout.dataset.files
    }

    def merit(pattern: str) -> tuple[bool, int]:
        found, expect = [layout.fields[path] for path in fitting[pattern]], layout.dataset.expect
        return bool(expect and not expect.gaps(found)), len({each.get(SUBJECT) for each in found})

    best = max(fitting, key=merit)
    for path in sorted(layout.fields.keys() - fitting[best]):
        layout.pass_over(path, OTHER_FORMAT, f"the files that fit {best} are used instead.")


def _keep_one_file_each(layout: Layout) -> None:
    first: dict[tuple[str, ...], str] = {}
    for path in sorted(layout.fields, key=lambda p: (len(p.rpartition("/")[2]), len(p), p)):
        key = tuple(canonical(layout.fields[path][each]) for each in layout.dataset.one_file_per)
        if first.setdefault(key, path) != path:
            layout.pass_over(path, DUPLICATE, f"{first[key]} is used in its place.")
