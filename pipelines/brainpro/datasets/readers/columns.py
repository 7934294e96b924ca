"""Signals as text: a column for each channel and a row for each sample."""

import csv
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from ftfy import guess_bytes
from numpy.typing import NDArray
from pyarrow import ArrowInvalid, string
from pyarrow import csv as arrow_csv

from brainpro.config.reading import Reading
from brainpro.config.selection import canonical
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.arrays import numbered, rate_of
from brainpro.datasets.readers.source import Source, parsing, told_apart
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import SEPARATORS
from brainpro.errors import SetAsideError

HEAD_BYTES = 2**20
HEAD_LINES = 300
_NUMBER = re.compile(r"\s*([+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan)\s*", re.IGNORECASE)
_ODD_NUMBER = r"^[-+(]?\d[^\p{L}]*$"


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str
    lines_above: int
    names: list[str]

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        text, encoding = guess_bytes(head)
        lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))[:HEAD_LINES]
        samples = [line for line in lines if re.search(r"\d", line)] or [""]
        typical = samples[len(samples) * 2 // 3]  # below any title, and above any footer
        separator = next((each for each in SEPARATORS if each in typical), " ")
        rows = [next(csv.reader([line], delimiter=separator), []) for line in (*lines, typical)]
        width, numbers = len(rows[-1]), _numbers(rows.pop())
        if width > limits.MAX_CHANNELS or not numbers:
            raise SetAsideError(
                "unreadable", "it is no table with a column for each channel. Save it as one."
            )
        first = next(
            number
            for number, row in enumerate(rows)
            if len(row) == width and 2 * _numbers(row) > numbers and not _counts_up(row)
        )
        # Of a title, names and units, the names differ most.
        above = [[cell.strip() for cell in row] for row in rows[:first] if len(row) == width]
        header = max(reversed(above), key=lambda row: len(set(row) - {""}), default=[""] * width)
        names = [cell or number for cell, number in zip(header, numbered(width), strict=True)]
        return cls(encoding, separator, first, told_apart(names))


def holds_signals(path: Path) -> bool:
    """As far as its first lines tell it from notes, or from a table of labels."""
    try:
        with parsing("CSV"):
            layout = Layout.of(path)
            cells = next(_batches(path, layout))
    except SetAsideError:
        return False
    return len(cells) >= limits.MIN_SFREQ and 2 * _numbers(list(cells.row(-1))) > len(layout.names)


def _numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _counts_up(row: list[str]) -> bool:
    """A header such as 0, 1, 2."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))


def open_columns(path: Path, reading: Reading) -> Source:
    """Parses the text once, into a temporary file, so that memory does not grow with it."""
    sfreq, layout = rate_of(reading), Layout.of(path)
    width, parsed = len(layout.names), tempfile.TemporaryFile()  # noqa: SIM115
    marker = [n for n in layout.names if canonical(n) == canonical(reading.trigger or "")]
    n_rows, n_times, events, held = 0, 0, [], None
    for cells in _batches(path, layout):
        plain = pl.all().str.replace_many({",": ".", "\N{MINUS SIGN}": "-"})
        numbers = cells.select(plain.cast(pl.Float32, strict=False))
        _require_plain_numbers(cells, numbers, n_rows)
        parsed.write(np.ascontiguousarray(numbers.to_numpy()).data)
        for name in marker:  # markers that are words
            words = cells[name].set(numbers[name].is_not_null(), "")
            for row in (words != words.shift(fill_value=held or "")).arg_true():
                events += [Event((n_rows + row) / sfreq, 0.0, words[row])] if words[row] else []
            held = words[-1]
        filled = numbers.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
        if len(filled):  # so empty rows and footers at the end do not count
            n_times = n_rows + filled[-1] + 1
        n_rows += len(cells)

    def values(rows: list[int], start: int, stop: int) -> NDArray[np.float32]:
        parsed.seek(4 * width * start)
        block = np.frombuffer(parsed.read(4 * width * (stop - start)), np.float32)
        return block.reshape(-1, width).T[rows]

    return Source(layout.names, sfreq, n_times, values, {}, events=events, scratch=parsed)


def _require_plain_numbers(cells: pl.DataFrame, numbers: pl.DataFrame, before: int) -> None:
    """A cell such as 1,234.5 among numbers is no missing sample."""
    for column in numbers:
        if 0 < column.null_count() < len(column):
            odd = (column.is_null() & cells[column.name].str.contains(_ODD_NUMBER)).arg_true()
            if len(odd):
                raise SetAsideError(
                    "unreadable",
                    f"sample {before + odd[0] + 1} of {column.name} is {cells[odd[0], column.name]}"
                    ". Save the numbers plainly, as in -1234.5.",
                )


def _batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    try:
        for batch in arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(
                skip_rows=layout.lines_above, column_names=layout.names, encoding=layout.encoding
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(layout.names, string())),
        ):
            if len(batch):
                yield pl.DataFrame(batch).select(pl.all().str.strip_chars())
    except ArrowInvalid as error:
        raise SetAsideError(
            "unreadable",
            f"not all of its rows have {len(layout.names)} cells, so it may be cut short. Remove "
            "any notes below or among the samples, or export it again.",
        ) from error
