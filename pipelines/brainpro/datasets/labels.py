"""Tables that describe recordings: a row for each recording or person, or for each event."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from brainpro.config.dataset import SUBJECT, Table
from brainpro.config.paths import ALL_FORMATS, composed, ending_of, stem_of
from brainpro.config.selection import Fields, bare_id, canonical
from brainpro.datasets.event_rows import EventRows
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import Sheet, at_lines, field_name, read_sheet
from brainpro.errors import BrainProError, abbreviate

FILE = "file"
_HEADINGS = {
    FILE: ("filename", "file_name", "path", "recording"),
    SUBJECT: ("subject_id", "participant", "participant_id", "sub", "subj"),
    "onset": ("onset_s", "onset_sec", "onset_seconds"),
    "duration": ("duration_s", "duration_sec", "duration_seconds"),
}
_EVENT_HEADINGS = ("event", "label", "trial_type", "condition")


def _names(table: Table, headings: list[str]) -> list[str]:
    """Return our names for a row of headings, from the YAML or else by the usual spellings."""
    ours = {field_name(heading): field_name(name) for name, heading in table.columns.items()}
    taken = set(ours.values())
    for name, spellings in _HEADINGS.items():
        if name not in taken and name not in headings:
            ours = dict.fromkeys(spellings, name) | ours
    return [ours.get(heading, "" if heading in taken else heading) for heading in headings]


def _read(
    file: Path, table: Table, is_header: Callable[[Collection[str]], bool], needs: str
) -> Sheet:
    hint = "Name others under `columns` in the dataset's YAML, as in {subject: Person}"
    sheet = read_sheet(file, is_header, f"{needs}. {hint}", partial(_names, table))
    for name, heading in table.columns.items():
        if field_name(name) not in sheet.columns:
            raise BrainProError(
                f"{file} has no column {heading}, which `columns` names. Choose from: "
                f"{abbreviate(filter(None, sheet.columns), most=30)}."
            )
    return sheet


def table_fields(
    root: Path, table: Table, fields: Fields, keys: Collection[str]
) -> tuple[list[str], dict[str, dict[str, str]]]:
    """Return a table's columns and what it says of each recording. `keys` are paths' fields."""
    usable = [FILE, *sorted(keys)]
    needs = f"one of the columns {abbreviate(usable)}"
    sheet = _read(root / table.file, table, lambda names: any(k in names for k in usable), needs)
    said: dict[str, dict[str, str]] = {}
    for path, lines in rows_by_recording(sheet, fields, keys).items():
        said[path] = {}
        for line in lines:
            for column, cell in sheet.rows[line].items():
                earlier = fields[path].get(column) or said[path].setdefault(column, cell)
                spelling = _loose_id if column == SUBJECT else canonical
                if column != FILE and spelling(earlier) != spelling(cell):
                    # Held back until it is known whether anything asks for this column.
                    said[path][column] = _Conflict(f"{sheet.file}, line {line}")
    return [column for column in sheet.columns if column not in ("", FILE)], said


class _Conflict(str):
    """Stands for a value on which two rows, or a row and the path, disagree."""


def agreed(path: str, said: Mapping[str, str], columns: Collection[str]) -> dict[str, str]:
    for column in sorted(said.keys() & columns):
        if isinstance(said[column], _Conflict):
            raise BrainProError(
                f"{said[column]}: {path} has another {column} in an earlier row or in its path. "
                "Correct one, or add a column that tells the recordings apart, such as file. A "
                "table with a row for each trial goes under `events`."
            )
    return {column: cell for column, cell in said.items() if column in columns}


class TableEvents(NamedTuple):
    """Events and notes by recording, and `strays`, the rows about no recording, by table."""

    events: dict[str, list[Event]]
    unplaced: dict[str, list[str]]
    notes: dict[str, list[str]]
    strays: dict[str, str]


def table_events(
    root: Path, table: Table, fields: Fields, keys: Collection[str], excluded: Fields | None = None
) -> TableEvents:
    """Read the dataset's table of events or, if its name has fields, each recording's own."""
    groups: dict[str, dict[str, Mapping[str, str]]] = defaultdict(dict)
    for path, own in fields.items():
        name = table.file.replace("{path}", stem_of(path))
        for key, value in own.items():
            name = name.replace(f"{{{key}}}", value)
        groups[name][path] = own
    found = TableEvents({}, {}, {}, {})
    for name, group in groups.items():
        if name != table.file and not (root / name).exists():
            continue
        sheet = _read(root / name, table, lambda columns: "onset" in columns, "the column onset")
        column = next((each for each in _EVENT_HEADINGS if each in sheet.columns), None)
        if not column:
            wanted = abbreviate(_EVENT_HEADINGS)
            raise BrainProError(f"{sheet.file} has none of the columns {wanted}.")
        rows, owners = EventRows(sheet), dict[int, str]()
        by_line = rows.events(column)
        for path, lines in rows_by_recording(sheet, group, keys).items():
            found.events[path] = [by_line[line] for line in lines if line in by_line]
            found.unplaced[path] = rows.unplaced(lines, column)
            found.notes[path] = rows.notes(name, lines, [column])
            for line in lines:
                if (other := owners.setdefault(line, path)) != path:
                    raise sheet.error(line, f"it fits {other} and {path}. Add a column file.")
        left = {n: row for n, row in sheet.rows.items() if n not in owners and column in row}
        if strays := _about_nothing(replace(sheet, rows=left), excluded or {}, keys):
            found.strays[name] = (
                f"{at_lines(strays)}: no recording fits. Correct the file or the subject there, "
                "or add the recording."
            )
    if not found.events:
        raise BrainProError(f"No recording has any events in a table such as {root / min(groups)}.")
    return found


def _about_nothing(sheet: Sheet, excluded: Fields, keys: Collection[str]) -> list[int]:
    """Return the lines that are not about a recording under `exclude` either."""
    meant: set[int] = set()
    with suppress(BrainProError):
        meant = meant.union(*rows_by_recording(sheet, excluded, keys).values() if excluded else [])
    return [line for line in sheet.rows if line not in meant]


def rows_by_recording(sheet: Sheet, fields: Fields, keys: Collection[str]) -> dict[str, list[int]]:
    """Return the lines about each recording, matched by file name or by shared fields."""
    shared = [key for key in sorted(keys) if key in sheet.columns]
    # P1 is 1, unless the table or the paths have both.
    sides = [{bare_id(e.get(SUBJECT, "")) for e in side.values()} for side in (fields, sheet.rows)]
    stay_apart = all(len(set(map(_loose_id, ids))) == len(ids) for ids in sides)
    spelling = _loose_id if stay_apart else bare_id

    def key_of(values: Mapping[str, str]) -> tuple[str, ...]:
        return tuple((spelling if k == SUBJECT else canonical)(values.get(k, "")) for k in shared)

    by_key, by_name = defaultdict(list), defaultdict(list)
    for path, own in fields.items():
        by_key[key_of(own)].append(path)
        for name in _tails(path):
            by_name[name].append(path)

    # A trial log may have a file column for its stimuli.
    endings = {ending_of(row.get(FILE, "")) for row in sheet.rows.values()}
    of_stimuli = any(e[1:2].isalpha() for e in endings) and not endings & ALL_FORMATS.keys()
    names_recordings = FILE in sheet.columns and not (of_stimuli and "onset" in sheet.columns)
    needed = [FILE] if names_recordings else shared
    lines = defaultdict(list)
    for line, row in sheet.rows.items():
        if any(key not in row for key in needed):
            if "onset" in row or any(key in row for key in shared):
                raise sheet.error(line, f"whose is this row? Fill in every {abbreviate(needed)}.")
            continue  # a note or a total
        paths = _named(row[FILE], by_name) if FILE in needed else by_key.get(key_of(row), [])
        if FILE in needed and len(set(map(stem_of, paths))) > 1:
            paths = [path for path in paths if key_of(fields[path]) == key_of(row)] or paths
            if len(paths) > 1:
                either = abbreviate(paths, " or ", 2)
                raise sheet.error(line, f"it may mean {either}. Give the folder.")
        for path in paths:
            lines[path].append(line)
    if sheet.rows and not lines:
        raise BrainProError(
            f"No row of {sheet.file} fits a recording such as {min(fields)}. Rows are matched by "
            f"{abbreviate(needed)}."
        )
    return lines


def _loose_id(subject: str) -> str:
    return bare_id(subject).removeprefix("p ")


def _tails(path: str) -> list[str]:
    """Return a path and each shorter way to write it, with and without its ending."""
    parts = composed(path).casefold().split("/")
    tails = ["/".join(parts[at:]) for at in range(len(parts))]
    return [*tails, *(stem_of(tail) for tail in tails)]


def _named(cell: str, by_name: Mapping[str, list[str]]) -> list[str]:
    """Return the recordings that a cell names, perhaps by a longer path from another machine."""
    parts = composed(cell).casefold().replace("\\", "/").split("/")
    for at in range(len(parts)):
        tail = "/".join(parts[at:])
        if ending_of(tail) in ALL_FORMATS and tail not in by_name:
            tail = stem_of(tail)  # converted since
        if paths := [p for p in by_name.get(tail, []) if not at or p.count("/") == tail.count("/")]:
            return paths
    return []
