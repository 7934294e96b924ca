"""The stage from the saved predictions to the tables."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, BuildSpec, Log, Summary, Workspace
from brainpro.artifacts.history import Evaluated, record_model
from brainpro.artifacts.kinds import KINDS
from brainpro.artifacts.publishing import adopt, files_of, remove_written, update_folder
from brainpro.artifacts.results import (
    adopt_results,
    decoder_folder,
    publishing,
    results_folder,
    shelter_of,
)
from brainpro.artifacts.upstream import require_same
from brainpro.config import Plan
from brainpro.evaluation.notes import Notes, read_predictions, write_predictions
from brainpro.models.metadata import DESCRIPTION, WEIGHTS
from brainpro.stages.pretrain.pretrained_model import CURVES
from brainpro.store.index import PREDICTIONS, read_table

REPORT = "report.html"


def write_tables(predictions: Path, folder: Path) -> int:
    """Write the tables from a predictions file alone, and return the number of scores."""
    from brainpro.evaluation.export import write_results
    from brainpro.evaluation.results import Results

    results = Results(*read_predictions(predictions))
    write_results(folder, results)
    return len(results.scores)


def tables(
    workspace: Workspace,
    plan: Plan,
    predictions: Sequence[Artifact],
    pretrained: Artifact,
    report: Log = print,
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
        "version": KINDS["tables"].version,
        "profile": plan.name,
        "predictions": [each.name for each in predictions],
        "pretrained": pretrained.name,
        "left_out": plan.benchmarks_left_out,
    }
    artifact = workspace.build(BuildSpec("tables", inputs, make))
    with publishing(workspace, plan.name):
        if (pretrained.path / WEIGHTS).exists():
            record_model(workspace, plan.name, Evaluated(pretrained.name, artifact.name))
        for each in predictions:
            _publish_decoder(workspace, plan, each, report)
        files, folder = files_of(artifact), results_folder(workspace, plan.name)
        if (pretrained.path / CURVES).exists():
            files[CURVES] = (pretrained.path / CURVES).read_bytes()
        adopt_results(workspace, folder)
        outdated = [name for name in (REPORT, CURVES) if name not in files]
        update_folder(files, folder, shelter_of(workspace, plan.name, report, "tables"), outdated)
    return artifact


def _publish_decoder(workspace: Workspace, plan: Plan, predictions: Artifact, report: Log) -> None:
    """Copy a decoder to the results. An export or an edited card stays with its own weights."""
    benchmark, decoder = predictions.summary["benchmark"], predictions.inputs.get("decoder")
    copy = decoder_folder(workspace, plan.name, benchmark)
    adopt(workspace, copy, [f"decoders/{benchmark}"])
    shelter = shelter_of(workspace, plan.name, report, f"decoders/{benchmark}")
    files = files_of(workspace.open(decoder)) if decoder else {}
    update_folder(files, copy, shelter, defined_by=(WEIGHTS, DESCRIPTION))
    if not decoder:
        remove_written(copy)
