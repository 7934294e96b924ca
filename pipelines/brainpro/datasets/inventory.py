"""From a dataset's paths and tables to its recordings, and whose each is."""

from collections.abc import Collection

from brainpro.config.base import suggestion
from brainpro.config.dataset import SUBJECT, UNKNOWN_SUBJECT, WHOLE_DATASET, Table, full_id
from brainpro.datasets.labels import TableEvents, agreed, table_events, table_fields
from brainpro.datasets.layout import PARTICIPANTS, Layout
from brainpro.datasets.ledger import STRAY_ROWS
from brainpro.datasets.recordings import Recording
from brainpro.errors import BrainProError, SetAsideError, abbreviate


def inventory(layout: Layout, asked: Collection[str]) -> tuple[list[Recording], set[str]]:
    """Return every recording, and the names of all fields.

    Of a table's columns only those `asked` for are kept, for it may hold names and birth dates.
    """
    dataset, folder, fields = layout.dataset, layout.folder, layout.fields
    keys = dataset.file_fields
    if not fields:
        raise BrainProError(
            f"No file in {folder.root} fits `files: {abbreviate(dataset.files)}`. Found: "
            f"{abbreviate(layout.unused or folder.paths) or 'none'}."
        )
    tables = [dataset.table] if dataset.table else []
    if dataset.is_bids and not tables and PARTICIPANTS in folder.paths:
        has_columns = b"\t" in (folder.root / PARTICIPANTS).read_bytes().strip()
        tables = [Table(file=PARTICIPANTS)] if has_columns else []
    known = {SUBJECT, *keys}
    for table in tables:
        columns, said = table_fields(folder.root, table, fields, keys)
        if SUBJECT not in {*keys, *columns} and not dataset.subjects_unknown:
            raise BrainProError(f"Neither `files` nor {table.file} gives the subject.")
        known |= set(columns)
        wanted = {SUBJECT, *dataset.id_fields, *asked}
        fields = {p: agreed(p, said.get(p, {}), wanted) | own for p, own in fields.items()}
    for field in (each for each in dataset.id_fields if each not in known):
        choices = suggestion(field, known - {SUBJECT} | {WHOLE_DATASET})
        raise BrainProError(f"`ids_per: {field}`: the files have no such field. {choices}")
    if dataset.subjects_unknown:
        fields = {path: own | {SUBJECT: UNKNOWN_SUBJECT} for path, own in fields.items()}
    listed = TableEvents({}, {}, {}, {})
    if events := dataset.events:
        listed = table_events(folder.root, events, fields, keys | {SUBJECT}, layout.excluded)

    recordings = []
    for path, written in fields.items():
        # Only now, since tables have the ids as they are written.
        lacks = [each for each in (SUBJECT, *dataset.id_fields) if each not in written]
        own = {key: value for key, value in written.items() if key != SUBJECT}
        recording = Recording(
            path,
            own if lacks else written | {SUBJECT: full_id(written, dataset.id_fields)},
            layout.files_of(path),
            listed.events.get(path, []),
            unplaced=listed.unplaced.get(path, []),
            notes=listed.notes.get(path, []),
        )
        recordings.append(recording.set_aside(not_in_table(lacks)) if lacks else recording)
    recordings += [Recording(path, {}).set_aside(why) for path, why in layout.unused.items()]
    for table_name, detail in listed.strays.items():
        recordings.append(Recording(table_name, {}).set_aside(SetAsideError(STRAY_ROWS, detail, 0)))
    return list(map(_nameable, recordings)), known


def not_in_table(fields: Collection[str]) -> SetAsideError:
    return SetAsideError(
        "not in the table",
        f"the table gives no {abbreviate(fields)} for it. Add that, or list the file under "
        "`exclude`.",
    )


def _nameable(recording: Recording) -> Recording:
    """Set a recording aside if its name is no valid text, as an old archive can leave it."""
    name = recording.name.encode(errors="replace").decode()
    if name == recording.name:
        return recording
    why = SetAsideError("unreadable", "its name is not valid text. Rename it.")
    return Recording(name, {}).set_aside(why)
