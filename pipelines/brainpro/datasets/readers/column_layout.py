"""Finding the header and the cells in a text file of samples."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl
from ftfy import guess_bytes
from pyarrow import ArrowInvalid, string
from pyarrow import csv as arrow_csv

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import numbered, parsing, told_apart
from brainpro.datasets.spreadsheets import SEPARATORS
from brainpro.errors import SetAsideError

HEAD_BYTES = 2**20
HEAD_LINES = 300
_NUMBER = re.compile(r"([+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan)", re.IGNORECASE)
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Layout:
    path: Path
    encoding: str
    separator: str | None  # None for runs of spaces
    lines_above: int
    names: list[str]

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            text, encoding = guess_bytes(file.read(HEAD_BYTES))
        lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))[:HEAD_LINES]
        samples = [line for line in lines if re.search(r"\d", line)] or [""]
        typical = samples[len(samples) * 2 // 3]  # below any title, and above any footer
        separator = next((each for each in SEPARATORS if each in typical), None)
        rows = [_cells(line, separator) for line in lines]
        width, numbers = len(cells := _cells(typical, separator)), _numbers(cells)
        if width > limits.MAX_CHANNELS or not numbers:
            raise SetAsideError(
                "unreadable", "it is no table with a column for each channel. Save it as one."
            )
        first = next(
            number
            for number, row in enumerate(rows)
            if len(row) == width and 2 * _numbers(row) > numbers and not _counts_up(row)
        )
        # Samples may end in a separator that the header lacks.
        above = [
            [*row, ""][:width]
            for row in rows[:first]
            if len(row) in (width, width - (not cells[-1]))
        ]
        # A title fills few cells, and a row of units repeats itself.
        headers = [row for row in above if width == 1 or 2 * sum(map(bool, row[1:])) >= width - 1]
        header = max(reversed(headers), key=lambda row: len(set(row) - {""}), default=[""] * width)
        names = [cell or number for cell, number in zip(header, numbered(width), strict=True)]
        return cls(path, encoding, separator, first, told_apart(names))

    def batches(self) -> Iterator[pl.DataFrame]:
        """The cells as text."""
        columns = self.names if self.separator else ["line"]
        try:
            for batch in arrow_csv.open_csv(
                self.path,
                arrow_csv.ReadOptions(
                    skip_rows=self.lines_above, column_names=columns, encoding=self.encoding
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator or _NO_SEPARATOR,
                    invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(columns, string())),
            ):
                cells = pl.DataFrame(batch).select(pl.all().str.strip_chars())
                if len(cells := cells if self.separator else self._split(cells["line"])):
                    yield cells
        except ArrowInvalid as error:
            raise self._ragged() from error

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        words = lines.filter(lines != "").str.extract_all(r"\S+")
        if (words.list.len() != len(self.names)).any():
            raise self._ragged()
        return pl.DataFrame({name: words.list.get(at) for at, name in enumerate(self.names)})

    def _ragged(self) -> SetAsideError:
        return SetAsideError(
            "unreadable",
            f"not all of its rows have {len(self.names)} cells, so it may be cut short. Remove "
            "any notes below or among the samples, or export it again.",
        )


def holds_signals(path: Path) -> bool:
    """As far as its first lines tell it from notes, or from a table of labels."""
    try:
        with parsing("CSV"):
            cells = next(Layout.of(path).batches())
    except SetAsideError:
        return False
    return len(cells) >= limits.MIN_SFREQ and 2 * _numbers(list(cells.row(-1))) > cells.width


def _cells(line: str, separator: str | None) -> list[str]:
    line = line.removeprefix("# ")  # as NumPy writes a header
    cells = next(csv.reader([line], delimiter=separator), []) if separator else line.split()
    return [cell.strip() for cell in cells]


def _numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _counts_up(row: list[str]) -> bool:
    """A header such as 0, 1, 2."""
    cells = list(filter(None, row))
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))
