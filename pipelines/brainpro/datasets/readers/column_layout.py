"""Finding the header and the first sample in a text file of samples."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from ftfy import guess_bytes

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import numbered, parsing, told_apart
from brainpro.datasets.spreadsheets import SEPARATORS
from brainpro.errors import SetAsideError

HEAD_BYTES = 2**20
HEAD_LINES = 300
ENOUGH_ROWS = 60  # to tell what a column holds
# Hours may be absent where a spreadsheet has shown only minutes and seconds.
TIME_OF_DAY = r"(?:(\d\d?):)?(\d\d?):(\d\d)(?:[.,:](\d+))?\s*(?:([AaPp])\.?[Mm])?"
CLOCK = re.compile(
    r"((lsl|unix|elapsed)[ _]?)?(t|ts|times?|time[ _]?stamps?|sec(ond)?s?|date[ _]?time)"
    r"([ _]*[(\[]?([mµun]?s(ec)?|seconds)\.?[)\]]?|\W*(?P<hz>\d+(\.\d+)?) ?Hz\W?)?",
    re.IGNORECASE,
)
COUNTER = re.compile(
    r"(eeg\.)?(counter|cnt|count|index|idx|(sample|packet|package)s?[ _]?(index|num\w*|no|id)?)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan)", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    path: Path
    encoding: str
    separator: str | None  # None for runs of spaces
    lines_above: int
    title: str  # those lines
    names: list[str]
    n_headings: int
    least_cells: int  # of a whole sample, which may leave out an empty marker
    head: dict[str, list[str]]  # each column's cells in the first samples

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            text, encoding = guess_bytes(file.read(HEAD_BYTES))
        lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))[:HEAD_LINES]
        below = [line for line in lines if re.search(r"\d", line)] or [""]
        below = sorted(below[len(below) // 2 :], key=len)  # below any title
        typical = below[len(below) // 2]  # no footer, and no row of an event
        separator = next((each for each in SEPARATORS if each in typical), None)
        rows, cells = [_cells(line, separator) for line in lines], _cells(typical, separator)
        if len(cells) > limits.MAX_CHANNELS or not (numbers := _numbers(cells)):
            why = "it is no table with a column for each channel. Save it as one."
            raise SetAsideError("unreadable", why)

        def is_sample(row: list[str]) -> bool:
            return 2 * _numbers(row) > numbers and not _is_numbered_header(row)

        first = next(n for n, row in enumerate(rows) if len(row) == len(cells) and is_sample(row))
        # The first samples may lack the last columns.
        while first and is_sample(row := rows[first - 1]) and _numbers(row) >= len(row) - 1 > 1:
            first -= 1
        samples = [row for row in rows[first:] if is_sample(row)]
        place, header = _header(rows[:first], len(cells))
        if header:  # rows with a time, and no value yet
            timed = (n for n in range(place + 1, first) if _is_timed(rows[n], len(cells)))
            first = next(timed, first)
        widths = Counter(map(len, samples))
        usual = {len(cells), *(width for width, n in widths.items() if 10 * n >= len(samples))}
        if len(samples[0]) == len(header):
            usual.add(len(header))
        width = max(*usual, len(header))
        if header and len(header) == min(usual) - 1 and _has_row_names(header, samples):
            header = ["", *header]
        filled = zip(header + [""] * width, numbered(width), strict=False)
        names = told_apart([heading or number for heading, number in filled])
        whole = [(row + [""] * width)[:width] for row in samples if len(row) >= min(usual)]
        head = dict(zip(names, map(list, zip(*whole, strict=True)), strict=True))
        title = "\n".join(lines[:first])
        return cls(path, encoding, separator, first, title, names, len(header), min(usual), head)

    @cached_property
    def has_decimal_commas(self) -> bool:
        last = (cells[-1] for cells in self.head.values())
        return self.separator != "," and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in last)

    def numbers(self, name: str, count: int | None = ENOUGH_ROWS) -> np.ndarray:
        return _values(self.head[name][:count])

    def is_numeric(self, name: str) -> bool:
        cells = list(filter(None, self.head[name]))[:ENOUGH_ROWS]
        return 2 * _numbers(cells) > len(cells)

    def holds_times_of_day(self, name: str) -> bool:
        found = (re.search(TIME_OF_DAY, cell) for cell in self.head[name] if ":" in cell)
        return 2 * sum(bool(each and (each[1] or each[4])) for each in found) > len(self.head[name])


def holds_signals(path: Path) -> bool:
    """Return whether a file's first lines look like signals, rather than notes or labels."""
    try:
        with parsing("CSV"):
            layout = Layout.of(path)
    except SetAsideError:
        return False
    filled = [name for name, cells in layout.head.items() if any(cells)]
    is_long = len(layout.head[layout.names[0]]) >= limits.MIN_SFREQ
    return is_long and 2 * sum(map(layout.is_numeric, filled)) > len(filled)


def _header(above: list[list[str]], width: int) -> tuple[int, list[str]]:
    """Return the header's place among the rows `above` the samples, and its cells, if any."""
    filled = [place for place, row in enumerate(above) if any(row)]

    def may_be_header(place: int) -> bool:
        row = above[place]
        # One of another width must stand right above the samples, or above their units.
        is_near = place in filled[-2:] and not re.search(r"^[%#]|[=:]\s*\d", ",".join(row))
        # A title fills few cells.
        is_full = width == 1 or 2 * sum(map(bool, row[1:])) >= min(width, len(row) + 2) - 1
        is_wide = len(row) == width or (width > 1 and len(row) > max(width / 2, 1) and is_near)
        return is_full and (is_wide or (len(row) == width + 1 > 2))

    # A row of units repeats itself.
    places = filter(may_be_header, reversed(filled))
    place = max(places, key=lambda each: min(len(set(above[each]) - {""}), width), default=-1)
    return place, above[place] if place >= 0 else []


def _has_row_names(header: list[str], samples: list[list[str]]) -> bool:
    """Return whether the first column counts the rows without a heading, as R writes it."""
    steps = np.diff(_values([row[0] for row in samples]))
    is_named = CLOCK.fullmatch(header[0]) or COUNTER.fullmatch(header[0])
    if is_named:
        steps = np.where(np.diff(_values([row[1] for row in samples])) >= 0, steps == 1, 0)
    return bool(len(steps) > 10 and np.mean(steps > 0) > 0.95)


def _is_timed(row: list[str], width: int) -> bool:
    return len(row) >= width and bool(_NUMBER.fullmatch(row[0]) or re.search(TIME_OF_DAY, row[0]))


def _cells(line: str, separator: str | None) -> list[str]:
    line = line.removeprefix("# ").replace("\N{MINUS SIGN}", "-")  # as NumPy writes a header
    cells = next(csv.reader([line], delimiter=separator), []) if separator else line.split()
    return [cell.strip() for cell in cells]


def _numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _values(cells: list[str]) -> np.ndarray:
    return np.array([c.replace(",", ".") if _NUMBER.fullmatch(c) else "nan" for c in cells], float)


def _is_numbered_header(row: list[str]) -> bool:
    cells = list(filter(None, row))
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))
