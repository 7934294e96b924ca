"""What a table says beside its scores. It is saved with the predictions, so they suffice for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, computed_field

from brainpro.artifacts import require_readable
from brainpro.config.rows import MAIN
from brainpro.errors import BrainProError
from brainpro.evaluation.leakage import about_import
from brainpro.models.card import positive_of
from brainpro.store.index import read_table, write_table

MARKDOWN = "results.md"
DROPPED, CALIBRATION, PEOPLE = "dropped_electrodes", "calibration", "training_people"


class Failure(BaseModel):
    seed: int
    fold: int
    reason: str


class RowNotes(BaseModel):
    model: str
    study: str
    is_baseline: bool
    versus: str | None
    seeds: list[int]
    failures: list[Failure] = []
    spectral_shares: list[float] = []  # of each run that has a spectral head


class TableNotes(BaseModel):
    """The notes for one protocol of a benchmark. A study that changes the test is a protocol."""

    benchmark: str
    protocol: str
    based_on: str
    study: str = MAIN
    level: float | None = None
    classes: list[str]
    folds: int
    simulated: bool
    shuffled_labels: bool
    within_subject: bool
    subjects_lost: list[str] | None
    recordings_lost: int | None
    caveat: str | None
    quoted: dict[str, dict[str, float]] = {}
    rows: list[RowNotes] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def positive_class(self) -> str | None:
        return positive_of(self.classes)


class Notes(BaseModel):
    profile: str
    pretraining: dict[str, Any]
    benchmarks_left_out: list[str]
    tables: list[TableNotes]


def about_pretraining(summary: Mapping[str, Any]) -> list[str]:
    if "steps" not in summary:
        if imported := summary.get("imported"):
            return [f"Nothing was pretrained here. {about_import(imported)}"]
        return ["Nothing was pretrained."]
    data = ", ".join(summary["datasets"])
    text = f"Pretrained for {summary['steps']} steps on {summary['windows']} windows of {data}"
    if earlier := summary.get("earlier_datasets"):
        text += f", after {summary['earlier_steps']} steps on {', '.join(earlier)}"
    if summary.get("objective", "signal") != "signal":
        text += f", with our {summary['objective']} objective in place of the paper's"
    if ablation := summary.get("ablation"):
        text += f", with the ablation {ablation}"
    lines = [text + (" (simulated)." if summary["simulated"] else ".")]
    if lacks := summary.get("corpus_lacks"):
        lines.append(f"The corpus is partial. It lacks {', '.join(lacks)}.")
    if imported := summary.get("imported"):
        lines.append(about_import(imported))
    if zeros := summary["held_out_zero_fill_error"]:
        lines.append(
            "Mean squared error on the masked patches of held-out recordings: "
            f"{summary['held_out_masked_error']:.4f}, against {zeros:.4f} for zeros."
        )
    return lines


def write_predictions(file: Path, predictions: pl.DataFrame, notes: Notes) -> None:
    write_table(file, predictions, brainpro_notes=notes.model_dump_json())


def read_predictions(file: Path) -> tuple[pl.DataFrame, Notes]:
    try:
        metadata = pq.read_schema(file).metadata or {}
    except pa.ArrowInvalid:
        raise BrainProError(f"{file} is not a whole Parquet file.") from None
    if b"brainpro_notes" not in metadata:
        raise BrainProError(
            f"{file} lacks the notes that say how it was tested. Give the predictions.parquet of "
            "a results folder, as it was written. One from before 0.5.0 needs `brainpro run` first."
        )
    require_readable(file, int(metadata[b"brainpro_format_version"]))
    return read_table(file), Notes.model_validate_json(metadata[b"brainpro_notes"])
