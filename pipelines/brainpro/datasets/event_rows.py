"""The events in a table's rows, and an account of the rows that give none."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import Sheet, at_lines

_TIMES = ("onset", "duration")
# With grouped numbers such as 1,234.5, which are no slip, and would cost every late event.
_NUMBER_LIKE = re.compile(r"[+-]?[.,]?\d[\d.,' ]*([eE][+-]?\d{1,2})?")


class EventRows:
    """A table's events. A row whose time is no number is skipped, unless most rows are such."""

    def __init__(self, sheet: Sheet) -> None:
        self._rows = sheet.rows
        timed = {line: row for line, row in sheet.rows.items() if "onset" in row}
        plain = {
            line: row
            for line, row in timed.items()
            if all(_NUMBER_LIKE.fullmatch(row[key]) for key in _TIMES if key in row)
        }
        usable = replace(sheet, rows=plain if 2 * len(plain) > len(timed) else timed)
        self._onsets, self._durations = usable.numbers(*_TIMES)

    def events(self, column: str) -> dict[int, Event]:
        """Return the events that `column` names, by line."""
        return {
            line: Event(onset, self._durations.get(line, 0.0), self._rows[line][column])
            for line, onset in self._onsets.items()
            if column in self._rows[line]
        }

    def unplaced(self, lines: Iterable[int], column: str) -> list[str]:
        """Return the events of these lines that have no time."""
        rows = (self._rows[line] for line in lines if line not in self._onsets)
        return [row[column] for row in rows if column in row]

    def notes(self, table: str, lines: Iterable[int], columns: Collection[str]) -> list[str]:
        """Return notes on which of these lines give no event in any of `columns`, and why."""
        lacks: dict[str, list[int]] = {}
        for line in lines:
            row = self._rows[line]
            if "onset" not in row:
                lacks.setdefault("there is no onset", []).append(line)
            elif line not in self._onsets:
                lacks.setdefault("the onset or duration is no plain number", []).append(line)
            elif not any(column in row for column in columns):
                lacks.setdefault(f"there is no {' or '.join(columns)}", []).append(line)
        return [f"{table}, {at_lines(own)}: no event, as {why}." for why, own in lacks.items()]
