"""The stage from the saved predictions to the tables."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from brainpro.artifacts import (
    MANIFEST,
    VERIFIED,
    Artifact,
    Recipe,
    Summary,
    Workspace,
    write_together,
)
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro.evaluation.notes import Notes, read_predictions, write_predictions
from brainpro.stages.pretraining import CURVES
from brainpro.store.index import PREDICTIONS, read_table
from brainpro.upkeep.history import Evaluated, record_model
from brainpro.using.usage import WEIGHTS

VERSIONS = {"tables": 4}
REPORT = "report.html"


def results_folder(workspace: Workspace, plan: Plan) -> Path:
    return workspace.home / "results" / plan.name


def decoder_folder(workspace: Workspace, plan: Plan, benchmark: str) -> Path:
    return results_folder(workspace, plan) / "decoders" / benchmark


def publish(files: Iterable[Path], folder: Path, outdated: Iterable[str] = ()) -> None:
    """Old files go before new ones come, so that a killed run never leaves some of each.

    `outdated` names others that hold only for the old ones.
    """
    copies = {folder / f.name: f.read_bytes() for f in files if f.name not in (MANIFEST, VERIFIED)}
    changed = {k: v for k, v in copies.items() if not k.exists() or k.read_bytes() != v}
    if changed:
        write_together(changed, [*(folder / name for name in outdated), *changed])


def publishing(workspace: Workspace, plan: Plan) -> AbstractContextManager[object]:
    return workspace.lock(f"results-{plan.name}", str(results_folder(workspace, plan)))


def require_same(used: object, current: object, asset: str, upstream: str) -> None:
    """Assets that were materialised one by one may stem from different runs."""
    if used != current:
        raise BrainProError(
            f"{asset} is out of date: it was not made from the present {upstream}. Materialise "
            "it again, or launch a job."
        )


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
        used, asset = each.inputs.get("pretrained"), f"predictions/{each.summary['benchmark']}"
        require_same(used, pretrained.name, asset, "pretrained_model")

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
    with publishing(workspace, plan):
        if (pretrained.path / WEIGHTS).exists():
            record_model(workspace, plan.name, Evaluated(pretrained.name, artifact.name))
        for each in predictions:
            copy = decoder_folder(workspace, plan, each.summary["benchmark"])
            if decoder := each.inputs.get("decoder"):
                publish(workspace.open(decoder).path.iterdir(), copy)
            else:
                shutil.rmtree(copy, ignore_errors=True)
        files = [*artifact.path.iterdir(), *pretrained.path.glob(CURVES)]
        if not (pretrained.path / CURVES).exists():
            (results_folder(workspace, plan) / CURVES).unlink(missing_ok=True)
        publish(files, results_folder(workspace, plan), outdated=[REPORT])
    return artifact
