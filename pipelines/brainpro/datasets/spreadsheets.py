"""CSV and TSV tables, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ftfy import guess_bytes

from brainpro.config.paths import composed
from brainpro.errors import BrainProError, abbreviate

MAX_TABLE_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 50
SEPARATORS = "\t;,|"
_BLANK = {"", "n/a", "#n/a", "#div/0!", "#name?", "#ref!", "#value!"}


def text_of(content: bytes) -> str:
    return guess_bytes(content)[0].removeprefix("\ufeff")


def field_name(heading: str) -> str:
    """Return a heading as a field's name: `Subject ID` is `subject_id`."""
    return re.sub(r"[\W_]+", "_", composed(heading).casefold()).strip("_")


def at_lines(lines: Sequence[int]) -> str:
    """Write ascending line numbers as in `lines 3, 7 to 9 (4 rows)`."""
    if len(lines) == 1:
        return f"line {lines[0]}"
    known = set(lines)
    firsts, lasts = ([n for n in lines if n + side not in known] for side in (-1, 1))
    spans = [f"{a}" if a == b else f"{a} to {b}" for a, b in zip(firsts, lasts, strict=True)]
    return f"lines {abbreviate(spans)} ({len(lines)} rows)"


@dataclass(frozen=True)
class Sheet:
    file: Path
    columns: list[str]
    rows: dict[int, dict[str, str]]  # by line number, without their empty cells

    def error(self, line: int, problem: str) -> BrainProError:
        return BrainProError(f"{self.file}, line {line}: {problem}")

    def number(self, line: int, column: str) -> float:
        cell = self.rows[line][column]
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", cell):
            raise self.error(line, f"{column} is {cell!r}. Give a plain number, as in 1234.5.")
        return float(cell.replace(",", "."))

    def numbers(self, *columns: str) -> list[dict[int, float]]:
        """Return each column's numbers by line. Other cells must settle what 1,234 means."""
        cells = {(n, c): row[c] for n, row in self.rows.items() for c in columns if c in row}
        commas = {place: cell for place, cell in cells.items() if "," in cell}
        doubtful = [p for p, cell in commas.items() if re.fullmatch(r"-?[1-9]\d?\d?,\d{3}", cell)]
        if doubtful and len(doubtful) == len(commas):
            line, column = doubtful[0]
            raise self.error(
                line,
                f"the comma in {column} {commas[line, column]} may mark decimals or thousands. "
                "Save the numbers with a decimal point and without grouping.",
            )
        return [{n: self.number(n, c) for n, c in cells if c == column} for column in columns]


def read_sheet(
    file: Path,
    is_header: Callable[[Collection[str]], bool],
    needs: str,
    names: Callable[[list[str]], list[str]] = list,
) -> Sheet:
    """Read the table under the first row whose column `names` pass `is_header`.

    `needs` tells the user what that row must hold.
    """
    if not file.is_file():
        raise BrainProError(f"The table {file} does not exist.")
    if file.stat().st_size > MAX_TABLE_BYTES:
        raise BrainProError(f"{file} is past the limit of {MAX_TABLE_BYTES >> 20} MB for a table.")
    content = file.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BrainProError(f"{file} is a workbook. Save its sheet as CSV.")
    text = text_of(content)
    top = text.splitlines()[:MAX_TITLE_ROWS]
    for number, line in enumerate(top):
        for separator in SEPARATORS:
            columns = names([field_name(c) for _, row in _cells(line, separator) for c in row])
            if sum(map(bool, columns)) > 1 and is_header(columns):
                return _under(Sheet(file, columns, {}), text, number + 1, separator)
    raise BrainProError(f"{file} has no header row with {needs}.")


def _cells(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row, after the number of the line on which it ends."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _under(sheet: Sheet, text: str, header_line: int, separator: str) -> Sheet:
    columns = sheet.columns
    if twice := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise sheet.error(header_line, f"two columns are both {abbreviate(twice)}. Rename one.")
    body = "".join(text.splitlines(keepends=True)[header_line:])
    line, is_open = header_line + 1, body.count('"') % 2
    try:
        for end, cells in _cells(body, separator):
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise sheet.error(line, f"more cells than headings. Quote any with {separator!r}.")
            if is_open and any("\n" in cell for cell in cells):
                raise sheet.error(line, "a quotation mark is not closed.")
            row = _row(dict(zip(columns, cells, strict=False)))
            if row and [field_name(cell) for cell in cells] != columns:
                sheet.rows[line] = row
            line = header_line + end + 1
    except csv.Error as error:
        raise sheet.error(line, f"{error}. Is a quotation mark not closed?") from None
    return sheet


def _row(cells: Mapping[str, str]) -> dict[str, str]:
    tidy = {name: " ".join(cell.replace("\0", "").split()) for name, cell in cells.items() if name}
    return {name: whole(cell) for name, cell in tidy.items() if not _is_blank(cell)}


def _is_blank(cell: str) -> bool:
    return cell.lower() in _BLANK or cell in ("NaN", "nan")  # but Nan is a name


def whole(text: str) -> str:
    """Turn `7.0` into `7`, for codes and ids that passed through floating point."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)
