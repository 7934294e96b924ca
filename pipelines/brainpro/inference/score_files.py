"""Scoring a file or a folder into one table, for `brainpro predict` and `brainpro embed`."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from brainpro.artifacts import Log
from brainpro.artifacts.publishing import note_written, require_unedited
from brainpro.config.paths import FOLDER_FORMATS, ending_of
from brainpro.datasets.advice import for_options
from brainpro.datasets.locating import Locator, likely_recordings, possible_recordings
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.evaluation.export import inert
from brainpro.inference.model import Model, opened, require_step
from brainpro.inference.scoring import Scorer
from brainpro.inference.windows import WindowSignal
from brainpro.models.card import SIMULATED
from brainpro.store.index import write_in_parts
from brainpro.text import counted, once_each, printable

ROWS_AT_ONCE = 2048
_MARK = "brainpro_windows_of"
_HEADER = re.compile(
    rb"(\xef\xbb\xbf)?file,onset,event,(label,\"?p_.*|embedding_0,.*),reason(,coverage)?\r?\n"
)
_HEADER_BYTES = 2**16


def score_files(
    model: Model,
    scorer: Scorer,
    report: Log,
    path: Path,
    out: Path,
    events: list[str],
    step: float | None = None,
    dataset: str | None = None,
    **settings: Any,
) -> None:
    """Write one table for a file or a folder. A file that fails gets one row with the reason."""
    _require_writable(out)
    require_step(events, step)
    files, locator = _recordings(path, report), Locator(Path.cwd().resolve(), dataset, settings)
    tally = _Tally()

    def rows_of(name: str, file: Path) -> Iterator[pl.DataFrame]:
        def say(line: str) -> None:
            report(printable(f"{name}: {line}"))

        placed = None
        try:
            placed = locator.place(file)
            if placed.dataset:
                say(f"read as a recording of dataset {placed.dataset}")
            yield from model.parts(*opened(placed, settings), scorer, events, step, say)
        except BrainProError as error:
            why = str(error) if placed and placed.dataset else for_options(str(error))
            tally.failures.append((name, why))
            if len(tally.failures) == len(files):
                lines = once_each(tally.failures)[:5]
                raise BrainProError("\n".join(map(printable, lines))) from None
            heading = error.reason if isinstance(error, SetAsideError) else "failed"
            (row,) = scorer.rows(iter([WindowSignal(0, None, None, f"{heading}: {why}")]), [])
            unknown = pl.lit(None, pl.Float64)
            yield row.with_columns(onset=unknown, coverage=unknown)

    def parts() -> Iterator[pl.DataFrame]:
        waiting: list[pl.DataFrame] = []
        for name, file in files.items():
            for part in rows_of(name, file):
                tally.add(name, part)
                waiting.append(part.select(pl.lit(printable(name)).alias("file"), pl.all()))
                if sum(map(len, waiting)) >= ROWS_AT_ONCE:
                    yield pl.concat(waiting, rechunk=True)
                    waiting.clear()
        if waiting:
            yield pl.concat(waiting, rechunk=True)

    _write(out, parts(), model)
    lines = [f"Wrote {out}: {tally.scored:,} of {tally.windows:,} windows scored."]
    lines += tally.lines(len(files))
    if model.metadata.simulated:
        lines.append(SIMULATED)
    for line in filter(None, [*lines, model.metadata.licence]):
        report(printable(line))
    if tally.refusals and not tally.scored:
        raise BrainProError("No window got a label. The table has each one's reason.")


class _Tally:
    """What became of the windows, for the closing lines."""

    def __init__(self) -> None:
        self.windows = self.scored = 0
        self.failures: list[tuple[str, str]] = []
        self.refusals: dict[str, str] = {}  # an example of each kind
        self._labels: Counter[str] = Counter()
        self._unscored: Counter[str] = Counter()
        self._forced: Counter[str] = Counter()

    def add(self, name: str, part: pl.DataFrame) -> None:
        part = part.drop_nulls("onset")
        answers = part["label" if "label" in part.columns else "embedding"]
        self.windows += len(part)
        self.scored += len(part) - answers.null_count()
        self._labels.update(answers.drop_nulls() if answers.name == "label" else [])
        for reason, is_unscored in zip(part["reason"], answers.is_null(), strict=True):
            if reason:
                heading, _, detail = reason.partition(": ")
                (self._unscored if is_unscored else self._forced)[heading] += 1
                if detail:
                    self.refusals.setdefault(heading, f"{name}: {reason}")

    def lines(self, files: int) -> Iterator[str]:
        counts = {"Labels": self._labels, "Not scored": self._unscored}
        for title, each in (counts | {"Scored anyway": self._forced}).items():
            if each:
                yield f"{title}: {counted(each)}"
        yield from map(for_options, self.refusals.values())
        if self.refusals and not self._forced:
            yield "--score-anyway labels these too, but the card's scores do not hold for them."
        if self.failures:
            yield f"{len(self.failures)} of {files} files could not be read."
        yield from once_each((name, f"not scored: {why}") for name, why in self.failures)


def _recordings(path: Path, report: Log) -> dict[str, Path]:
    if not path.is_dir() or ending_of(path.name) in FOLDER_FORMATS:
        return {path.name: path}
    folder = Folder(path, [each for each in walk(path) if not _is_ours(path / each)])
    files = {each: path / each for each in likely_recordings(folder)}
    parts = {part for each in files for part in folder.files_of(each)}
    if others := [each for each in possible_recordings(folder) if each not in parts]:
        line = f"Passed over: {abbreviate(others)}. If they are recordings, give them apart."
        report(printable(line))
    return files


def _require_writable(out: Path) -> None:
    """Refuse to overwrite what is not ours, so that a typing slip cannot cost a user's file."""
    if out.suffix.lower() not in (".parquet", ".csv"):
        raise BrainProError(f"{out}: give a name that ends in .parquet or .csv.")
    require_unedited(out)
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
            write_in_parts(
                aside, chain([first], parts), **{_MARK: model.metadata.model_dump_json()}
            )
        else:
            with aside.open("wb") as file:
                for part in chain([first], parts):
                    at_top = part is first
                    inert(_flat(part)).write_csv(file, include_bom=at_top, include_header=at_top)
        aside.replace(out)
        note_written(out)
    finally:
        aside.unlink(missing_ok=True)


def _flat(part: pl.DataFrame) -> pl.DataFrame:
    """Give each value of an embedding its own column, since CSV has no lists."""
    if not isinstance(kind := part.schema.get("embedding"), pl.Array):
        return part
    names = [f"embedding_{number}" for number in range(kind.size)]
    return part.with_columns(pl.col("embedding").arr.to_struct(names)).unnest("embedding")
