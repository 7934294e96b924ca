"""The stage from the saved predictions to the tables."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from brainpro.artifacts import MANIFEST, Artifact, Recipe, Summary, Workspace, write_atomically
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro.evaluation.notes import Notes, read_predictions, write_predictions
from brainpro.stages.pretraining import CURVES
from brainpro.store.index import PREDICTIONS, read_table

VERSIONS = {"tables": 4}


def results_folder(workspace: Workspace, plan: Plan) -> Path:
    return workspace.home / "results" / plan.name


def publish(files: Iterable[Path], folder: Path) -> None:
    for file in files:
        if file.name != MANIFEST:
            write_atomically(folder / file.name, file.read_bytes())


def write_tables(predictions: Path, folder: Path) -> int:
    """From that file alone. Returns the number of scores."""
    from brainpro.evaluation.export import write_results
    from brainpro.evaluation.results import Results

    results = Results(*read_predictions(predictions))
    write_results(folder, results)
    return len(results.scores)


def tables(
    workspace: Workspace, plan: Plan, predictions: Sequence[Artifact], pretrained: Artifact
) -> Artifact:
    """Score the benchmarks' predictions, and copy the tables to `results/PROFILE`."""
    for each in predictions:
        if "tables" not in each.summary:
            raise BrainProError(f"{each.name} is from an earlier release. Run `brainpro run`.")

    def make(folder: Path) -> Summary:
        parts = [read_table(each.path / PREDICTIONS) for each in predictions]
        notes = Notes(
            profile=plan.name,
            pretraining=pretrained.summary,
            benchmarks_left_out=plan.benchmarks_left_out,
            tables=[table for each in predictions for table in each.summary["tables"]],
        )
        write_predictions(folder / PREDICTIONS, pl.concat(parts or [pl.DataFrame()]), notes)
        return {"scores": write_tables(folder / PREDICTIONS, folder)}

    inputs = {
        "version": VERSIONS["tables"],
        "profile": plan.name,
        "predictions": [each.name for each in predictions],
        "pretrained": pretrained.name,
        "left_out": plan.benchmarks_left_out,
    }
    artifact = workspace.build(Recipe("tables", inputs, make))
    publish([*artifact.path.iterdir(), pretrained.path / CURVES], results_folder(workspace, plan))
    return artifact
