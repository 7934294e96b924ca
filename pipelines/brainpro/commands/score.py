"""`brainpro predict` and `brainpro embed`: from a file or a folder to one table."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from brainpro.artifacts import Report
from brainpro.commands.examine import counted
from brainpro.config.paths import FOLDER_FORMATS, ending_of
from brainpro.datasets.companions import Folder, walk
from brainpro.datasets.locating import Locator, likely_recordings, possible_recordings
from brainpro.errors import BrainProError, SetAsideError, some
from brainpro.evaluation.export import inert
from brainpro.store.index import write_in_parts
from brainpro.text import once_each, printable
from brainpro.using.card import SIMULATED
from brainpro.using.cutting import Piece
from brainpro.using.model import Model, Scorer, opened, scored

ROWS_AT_ONCE = 2048
_MARK = "brainpro_windows_of"
_HEADER = re.compile(rb"(\xef\xbb\xbf)?file,onset,event,(label,\"?p_.*|embedding_0,.*),reason\r?\n")
_HEADER_BYTES = 2**16


def score(
    path: Path,
    out: Path,
    model: Model,
    scorer: Scorer,
    events: list[str],
    step: float | None,
    dataset: str | None,
    settings: Mapping[str, Any],
    report: Report,
) -> None:
    """In a folder, a file that cannot be read gets one row with the reason."""
    _require_writable(out)
    files, locator = _recordings(path, report), Locator(Path.cwd().resolve(), dataset, settings)
    reasons: Counter[str] = Counter()
    labels: Counter[str] = Counter()
    failures = []

    def rows_of(name: str, file: Path) -> Iterator[pl.DataFrame]:
        def say(line: str) -> None:
            report(printable(f"{name}: {line}"))

        try:
            placed = locator.place(file)
            if placed.dataset:
                say(f"read as a recording of dataset {placed.dataset}")
            yield from model.parts(*opened(placed, settings), scorer, events, step, say)
        except SetAsideError as why:
            failures.append((name, str(why)))
            if len(failures) == len(files):
                hint = "Give a setting as an option, such as --unit uV, or name a --dataset."
                lines = [*once_each(failures)[:5], hint * ("the dataset's YAML" in str(why))]
                raise BrainProError("\n".join(map(printable, lines)).strip()) from None
            (row,) = scored(scorer, iter([Piece(0, None, None, f"{why.reason}: {why}")]), [])
            yield row.with_columns(onset=pl.lit(None, pl.Float64))

    def parts() -> Iterator[pl.DataFrame]:
        waiting: list[pl.DataFrame] = []
        for name, file in files.items():
            for part in rows_of(name, file):
                reasons.update(part.drop_nulls("onset")["reason"].fill_null(""))
                labels.update(part["label"].drop_nulls() if "label" in part.columns else [])
                waiting.append(part.select(pl.lit(printable(name)).alias("file"), pl.all()))
                if sum(map(len, waiting)) >= ROWS_AT_ONCE:
                    yield pl.concat(waiting, rechunk=True)
                    waiting.clear()
        if waiting:
            yield pl.concat(waiting, rechunk=True)

    _write(out, parts(), model)
    done = reasons.pop("", 0)
    lines = [f"Wrote {out}: {done:,} of {done + reasons.total():,} windows scored."]
    lines += [f"Labels: {counted(labels)}"] * bool(labels)
    lines += [f"Not scored: {counted(reasons)}"] * bool(reasons)
    lines += [f"{len(failures)} of {len(files)} files could not be read."] * bool(failures)
    lines += once_each((name, f"not scored: {why}") for name, why in failures)
    for line in filter(None, [*lines, SIMULATED * model.usage.simulated, model.usage.licence]):
        report(printable(line))


def _recordings(path: Path, report: Report) -> dict[str, Path]:
    if not path.is_dir() or ending_of(path.name) in FOLDER_FORMATS:
        return {path.name: path}
    folder = Folder(path, [each for each in walk(path) if not _is_ours(path / each)])
    files = {each: path / each for each in likely_recordings(folder)}
    parts = {part for each in files for part in folder.files_of(each)}
    if others := [each for each in possible_recordings(folder) if each not in parts]:
        report(printable(f"Passed over: {some(others)}. If they are recordings, give them apart."))
    return files


def _require_writable(out: Path) -> None:
    """A slip of the keyboard must not cost a recording or a table of labels."""
    if out.suffix.lower() not in (".parquet", ".csv"):
        raise BrainProError(f"{out}: give a name that ends in .parquet or .csv.")
    if out.exists() and out.stat().st_size and not _is_ours(out):
        raise BrainProError(f"{out} exists, and is not from this command. Choose another name.")


def _is_ours(table: Path) -> bool:
    with suppress(pa.ArrowInvalid, OSError):
        if table.suffix.lower() == ".parquet":
            return _MARK.encode() in (pq.read_schema(table).metadata or {})
        if table.suffix.lower() == ".csv":
            with table.open("rb") as file:
                return bool(_HEADER.fullmatch(file.readline(_HEADER_BYTES)))
    return False


def _write(out: Path, parts: Iterator[pl.DataFrame], model: Model) -> None:
    first = next(parts)  # before any file is made
    out.parent.mkdir(parents=True, exist_ok=True)
    aside = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        if out.suffix.lower() == ".parquet":
            write_in_parts(aside, chain([first], parts), **{_MARK: model.usage.model_dump_json()})
        else:
            with aside.open("wb") as file:
                for part in chain([first], parts):
                    inert(_flat(part)).write_csv(
                        file, include_bom=part is first, include_header=part is first
                    )
        aside.replace(out)
    finally:
        aside.unlink(missing_ok=True)


def _flat(part: pl.DataFrame) -> pl.DataFrame:
    """CSV has no lists."""
    if not isinstance(kind := part.schema.get("embedding"), pl.Array):
        return part
    names = [f"embedding_{number}" for number in range(kind.size)]
    return part.with_columns(pl.col("embedding").arr.to_struct(names)).unnest("embedding")
