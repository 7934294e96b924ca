"""The rows of a text file of samples, a batch at a time."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from string import whitespace
from typing import IO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brainpro.datasets.readers.column_layout import HEAD_BYTES, Layout

BATCH_BYTES = 2**23
_CACHED_BYTES = 2**18
Mask = NDArray[np.bool_]
Types = Mapping[str, type[pl.DataType]]  # by column


class Rows(NamedTuple):
    cells: pl.DataFrame  # as numbers, or as text without spaces around it; null if empty
    lines: NDArray[np.int64]  # their numbers in the file
    is_short: Mask
    is_shifted: Mask  # by a further number, so its cells may be in the wrong columns
    has_more: Mask  # text or a code beyond the last column


def rows_of(layout: Layout, types: Types) -> Iterator[Rows]:
    """Yield batches of rows with these `types`. A batch in which a cell has another is text."""
    line, separator = layout.lines_above + 1, layout.separator or "\t"
    with _as_utf8(layout) as file:
        list(islice(file, layout.lines_above))
        while content := _whole_lines(file):
            count, n_separators = (_count(content, letter) for letter in ("\n", separator))
            count += not content.endswith(b"\n")
            lines, line = line + np.arange(count), line + count
            flags = [np.zeros(count, bool)] * 3
            # If long rows make up for short ones, polars refuses them.
            if layout.separator and n_separators == count * (len(types) - 1) > 0:
                with suppress(pl.exceptions.PolarsError):
                    cells = _parsed(layout, content, types, is_even=True)
                    if len(cells) == count:
                        yield Rows(cells, lines, *flags)
                        continue
            content, is_row, flags = _line_by_line(layout, content.decode("utf-8-sig", "replace"))
            if is_row.any():
                yield Rows(_tolerantly(layout, content, types), lines[is_row], *flags)


@contextmanager
def _as_utf8(layout: Layout) -> Iterator[IO[bytes]]:
    """Open the file, or a UTF-8 copy if polars cannot read its encoding or its line ends."""
    with layout.path.open("rb") as file:
        if layout.encoding == "utf-8" and b"\n" in file.read(HEAD_BYTES):
            file.seek(0)
            yield file
            return
    with (
        layout.path.open(encoding=layout.encoding, errors="replace") as text,
        tempfile.TemporaryFile() as copy,
    ):
        copy.writelines(map(str.encode, iter(partial(text.read, BATCH_BYTES), "")))
        copy.seek(0)
        yield copy


def _whole_lines(file: IO[bytes]) -> bytes:
    start = file.tell()
    file.seek(start + BATCH_BYTES)
    size = BATCH_BYTES + len(file.readline())
    file.seek(start)
    return file.read(size)


def _count(content: bytes, letter: str) -> int:
    """Count a letter, several times as fast as `bytes.count` does."""
    letters = np.frombuffer(content, np.uint8)
    parts = np.array_split(letters, len(letters) // _CACHED_BYTES + 1)
    return sum(int(np.count_nonzero(part == ord(letter))) for part in parts)


def as_numbers(cells: pl.DataFrame) -> pl.DataFrame:
    """Convert text columns to numbers, with null for a cell that is no number."""
    plain = {",": ".", "\N{MINUS SIGN}": "-"}
    numbers = pl.col(pl.String).str.replace_many(plain).cast(pl.Float64, strict=False)
    return cells.with_columns(numbers) if pl.String in cells.dtypes else cells


def _line_by_line(layout: Layout, text: str) -> tuple[bytes, Mask, list[Mask]]:
    """Return the text without empty lines, which lines are left, and their flags for `Rows`."""
    lines = pl.Series([text.removesuffix("\n")]).str.split("\n").explode()
    lines = lines.str.strip_chars_end("\r")
    is_row, separator = lines.str.contains(r"[^ ]"), layout.separator or "\t"
    if not layout.separator:
        is_row = lines.str.contains(r"\S")
        lines = lines.str.strip_chars().str.replace_all(r"\s+", separator)
    lines, width = lines.filter(is_row), len(layout.names)
    unquoted = lines
    if '"' in text:  # marks that do not enclose whole cells of their line are dropped
        cell = f'("([^"]|"")*"|[^"{separator}]*)'
        is_sound = lines.str.contains(f"^{cell}([{separator}]{cell})*$")
        lines = lines.zip_with(is_sound, lines.str.replace_all('"', "", literal=True))
        unquoted = lines.str.replace_all(r'"[^"]*"', "x")
    n_cells = unquoted.str.count_matches(separator, literal=True).to_numpy() + 1
    is_shifted, has_more = np.zeros(len(lines), bool), np.zeros(len(lines), bool)
    if len(longer := np.flatnonzero(n_cells > width)):
        more = unquoted.gather(longer).str.split(separator).list.slice(width).list.join(" ")
        has_more[longer] = more.str.contains(r"\S").to_numpy()
        is_shifted[longer] = more.str.contains(r"(^|\s)[-+]?\d*[.,]\d").to_numpy()
    flags = [n_cells < layout.least_cells, is_shifted, has_more & ~is_shifted]
    return f"{lines.str.join(chr(10)).item()}\n".encode(), is_row.to_numpy(), flags


def _parsed(layout: Layout, content: bytes, types: Types, is_even: bool) -> pl.DataFrame:
    separator = layout.separator or "\t"
    # Under a header, rows may have any number of cells.
    header = b"" if is_even else separator.join(map(str, range(len(types)))).encode() + b"\n"
    cells = pl.read_csv(
        header + content,
        has_header=not is_even,
        separator=separator,
        quote_char='"' if b'"' in content else None,
        schema={str(number): kind for number, kind in enumerate(types.values())},
        decimal_comma=layout.has_decimal_commas,
        truncate_ragged_lines=not is_even,
    )
    cells.columns = layout.names
    if pl.String not in types.values():
        return cells
    texts = pl.col(pl.String).str.strip_chars(f"{whitespace}\N{NO-BREAK SPACE}\0")
    return cells.with_columns(pl.when(texts != "").then(texts).name.keep())


def _tolerantly(layout: Layout, content: bytes, types: Types) -> pl.DataFrame:
    try:
        return _parsed(layout, content, types, is_even=False)
    except pl.exceptions.ComputeError:
        return _parsed(layout, content, dict.fromkeys(types, pl.String), is_even=False)
