"""From a dataset's paths and tables to its recordings: whose each is, and which are wanted."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from brainpro.config import Plan
from brainpro.config.cut import Cut
from brainpro.config.dataset import SUBJECT, UNKNOWN_SUBJECT, Dataset, Table
from brainpro.config.paths import COMMON_ENDINGS, FORMATS, ending_of, fits
from brainpro.config.selection import bare_id, holds
from brainpro.datasets.companions import Folder, entities_of
from brainpro.datasets.labels import agreed, table_events, table_fields
from brainpro.datasets.recordings import Recording
from brainpro.errors import BrainProError, SetAsideError, some
from brainpro.ledger import NO_CLASS

BIDS_FIELDS = {"sub": SUBJECT, "ses": "session", "task": "task", "acq": "acquisition", "run": "run"}
PARTICIPANTS = "participants.tsv"
_BIDS_RECORDING = re.compile(r"sub-[^/]+/(ses-[^/]+/)?eeg/sub-[^/]+_eeg\.[^/]+", re.IGNORECASE)
_NOT_RAW = ("derivatives/", "sourcedata/", "code/", "stimuli/")
_SIMPLE_ID = re.compile(r"((s|sub|subj|subject|p|participant)[ _-])?[^\W_]+", re.IGNORECASE)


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
        recordings.append(_nameable(recording))
    stray = SetAsideError(
        "fits no pattern",
        "it does not fit `files`. Rename it, add a pattern to `files`, or list it under `exclude`.",
    )
    return [
        *recordings,
        *(_nameable(Recording(path, {}).set_aside(stray)) for path in strays),
    ], known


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


def choose(plan: Plan, name: str, folder: Folder) -> list[Recording]:
    """The recordings that some use may select. Those that none will read are set aside."""
    dataset, cuts = plan.datasets[name], plan.cuts(name).values()
    asked = {field for _, where in plan.conditions(name) for field in where}
    try:
        recordings, known = inventory(dataset, folder, asked)
        chosen = [each for each in recordings if any(c.may_select(each.fields) for c in cuts)]
        used = [each for each in chosen if any(cut.uses(each.fields) for cut in cuts)]
        require_clear_ids(dataset, used)
    except BrainProError as error:
        raise BrainProError(f"{plan.file('datasets', name)}: {error}") from None
    plan.require_fields(name, known)
    for key, where in plan.conditions(name):
        if not key.endswith("process_rules"):
            _require_matches(key, where, recordings)
    wanted, unread = {each.name for each in used}, SetAsideError(NO_CLASS, "no use reads it.")
    return [e if e.name in wanted or e.reason else e.set_aside(unread) for e in chosen]


def for_cut(cut: Cut, recordings: list[Recording]) -> list[Recording]:
    """Those that a use selects, set aside where they have no class for it."""

    def classed(recording: Recording) -> Recording:
        if cut.uses(recording.fields) or not recording.subject:
            return recording
        if lacking := cut.lacks(recording.fields):
            return recording.set_aside(not_in_table(lacking))
        # Often meant, but this is also where a misspelt task ends up.
        asked = {field for where in cut.field_conditions().values() for field in where}
        own = some(f"{field} {recording.fields.get(field) or 'none'}" for field in sorted(asked))
        return replace(recording, seconds=None).set_aside(SetAsideError(NO_CLASS, f"it has {own}."))

    return [classed(each) for each in recordings if cut.may_select(each.fields)]


def _require_matches(key: str, where: Mapping[str, list[str]], recordings: list[Recording]) -> None:
    present = [each.fields for each in recordings if holds(dict(where), each.fields)]
    for field, values in where.items():
        for value in values:
            if not any(holds({field: [value]}, fields) for fields in present):
                seen = sorted({each.fields.get(field, "") for each in recordings} - {""})
                raise BrainProError(
                    f"{key}: {where} finds no recording with {field} {value}. The files have "
                    f"{some(seen) or 'none'}. Write a range as 1..5."
                )


def require_clear_ids(dataset: Dataset, recordings: list[Recording]) -> None:
    """Two ids for one person, or a session within an id, would put them in two splits."""
    first: dict[str, Recording] = {}
    for recording in recordings:
        if not (subject := recording.subject):
            continue
        other = first.setdefault(bare_id(subject), recording)
        if other.subject != subject:
            raise BrainProError(
                f"{other.name} and {recording.name} spell a subject as {other.subject} and as "
                f"{subject}. Use one spelling for one person, and clearly different ids for two."
            )
        from_path = SUBJECT in dataset.path_fields
        if from_path and not dataset.compound_ids and not _SIMPLE_ID.fullmatch(subject):
            raise BrainProError(
                f"{recording.name} would belong to subject {subject!r}. If part of that is a "
                "session or the like, give it a field of its own in `files`, as in "
                "sub-{subject}_ses-{session}. If all of it names one person, set "
                "`compound_ids: true`."
            )
