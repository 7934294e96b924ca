"""From a dataset's paths and tables to its recordings, and whose each is."""

import re
from collections.abc import Collection

from brainpro.config.dataset import SUBJECT, UNKNOWN_SUBJECT, Dataset, Table
from brainpro.config.paths import ANY_FORMAT, COMMON_ENDINGS, FORMATS, ending_of, fits
from brainpro.datasets.companions import Folder, entities_of
from brainpro.datasets.labels import agreed, table_events, table_fields
from brainpro.datasets.recordings import Recording
from brainpro.errors import BrainProError, SetAsideError, some
from brainpro.ledger.accounts import OTHER_FORMAT

BIDS_FIELDS = {"sub": SUBJECT, "ses": "session", "task": "task", "acq": "acquisition", "run": "run"}
PARTICIPANTS = "participants.tsv"
_BIDS_RECORDING = re.compile(r"sub-[^/]+/(ses-[^/]+/)?eeg/sub-[^/]+_eeg\.[^/]+", re.IGNORECASE)
_NOT_RAW = ("derivatives/", "sourcedata/", "code/", "stimuli/")


def is_bids_recording(path: str) -> bool:
    return bool(_BIDS_RECORDING.fullmatch(path)) and ending_of(path) in FORMATS


def recordings_in(folder: Folder, endings: Collection[str]) -> list[str]:
    """The paths with one of these endings that are no part of another recording."""
    paths = [path for path in folder.paths if ending_of(path) in endings]
    parts = {part for path in paths for part in folder.companions_of(path)}
    return [path for path in paths if path not in parts]


def inventory(
    dataset: Dataset, folder: Folder, asked: Collection[str]
) -> tuple[list[Recording], set[str]]:
    """Every recording, and the names of all fields.

    Of a table's columns only those `asked` for are kept, for it may hold names and birth dates.
    """
    fields, strays = _by_path(dataset, folder)
    keys = set(BIDS_FIELDS.values()) if dataset.is_bids else dataset.path_fields
    if not fields:
        raise BrainProError(
            f"No file in {folder.root} fits `files: {some(dataset.files)}`. Found: "
            f"{some(strays or folder.paths) or 'none'}."
        )
    tables = [dataset.table] if dataset.table else []
    if dataset.is_bids and not tables and _has_columns(folder, PARTICIPANTS):
        tables = [Table(file=PARTICIPANTS)]
    known = {SUBJECT, *keys}
    for table in tables:
        columns, said = table_fields(folder.root, table, fields, keys)
        if SUBJECT not in {*keys, *columns} and not dataset.subjects_unknown:
            raise BrainProError(f"Neither `files` nor {table.file} gives the subject.")
        known |= set(columns)
        wanted = {SUBJECT, *asked}
        fields = {
            path: agreed(path, said.get(path, {}), wanted) | own for path, own in fields.items()
        }
    if dataset.subjects_unknown:
        fields = {path: own | {SUBJECT: UNKNOWN_SUBJECT} for path, own in fields.items()}
    events = (
        table_events(folder.root, dataset.events, fields, keys | {SUBJECT})
        if dataset.events
        else {}
    )

    recordings = []
    for path, own in fields.items():
        recording = Recording(path, own, folder.files_of(path), events.get(path, []))
        if SUBJECT not in own:
            recording = recording.set_aside(not_in_table([SUBJECT]))
        recordings.append(recording)
    recordings += [Recording(path, {}).set_aside(_stray(dataset, path)) for path in strays]
    return list(map(_nameable, recordings)), known


def _stray(dataset: Dataset, path: str) -> SetAsideError:
    """One in another format is more often a conversion or a result than a misnamed recording."""
    is_alike = dataset.is_bids or {ending_of(path), ANY_FORMAT} & set(map(ending_of, dataset.files))
    return SetAsideError(
        "fits no pattern" if is_alike else OTHER_FORMAT,
        "it does not fit `files`. Rename it, add a pattern to `files`, or list it under `exclude`.",
    )


def tables_of(dataset: Dataset, folder: Folder) -> list[str]:
    names = [table.file for table in (dataset.table, dataset.events) if table]
    globs = [re.sub(r"\{\w+\}", "*", name) for name in names] + [PARTICIPANTS] * dataset.is_bids
    return [path for path in folder.paths if any(fits(path, glob) for glob in globs)]


def not_in_table(fields: Collection[str]) -> SetAsideError:
    return SetAsideError(
        "not in the table",
        f"the table gives no {some(fields)} for it. Add that, or list the file under `exclude`.",
    )


def _has_columns(folder: Folder, name: str) -> bool:
    return name in folder.paths and b"\t" in (folder.root / name).read_bytes().strip()


def _by_path(dataset: Dataset, folder: Folder) -> tuple[dict[str, dict[str, str]], list[str]]:
    """The fields of each recording, and the recordings that fit no pattern."""
    globs = {"exclude": dataset.exclude}
    globs["overrides.paths"] = [glob for each in dataset.overrides for glob in each.paths]
    for key, glob in ((key, glob) for key, each in globs.items() for glob in each):
        if not any(fits(path, glob) for path in folder.paths):
            raise BrainProError(
                f"`{key}: {glob}` fits no file. It is matched against the whole path within "
                f"the dataset, such as {min(folder.paths, default='a.edf')}, with * for any text."
            )
    certain = FORMATS.keys() - COMMON_ENDINGS
    tables = set(tables_of(dataset, folder))
    fields, strays = {}, []
    for path in recordings_in(folder, certain | set(map(ending_of, dataset.files)) - {""}):
        if dataset.excludes(path) or path in tables:
            continue
        if dataset.is_bids:
            if is_bids_recording(path):
                entities = entities_of(path)
                fields[path] = {ours: entities.get(key, "") for key, ours in BIDS_FIELDS.items()}
            elif not path.startswith(_NOT_RAW) and not re.search(r"/(meg|ieeg|emg|nirs)/", path):
                strays.append(path)
        elif (own := dataset.fields_of(path)) is not None:
            fields[path] = own
        elif not dataset.download:
            strays.append(path)
    return fields, strays


def _nameable(recording: Recording) -> Recording:
    """An old archive can leave bytes in a name that no text can hold."""
    name = recording.name.encode(errors="replace").decode()
    if name == recording.name:
        return recording
    why = SetAsideError("unreadable", "its name is not valid text. Rename it.")
    return Recording(name, {}).set_aside(why)
