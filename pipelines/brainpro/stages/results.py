"""The stage from the saved predictions to the tables."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro.evaluation.notes import Notes, read_predictions, write_predictions
from brainpro.publishing import KEPT, Shelter, adopt, files_of, remove_written, update_folder
from brainpro.stages.pretraining import CURVES
from brainpro.store.index import PREDICTIONS, read_table
from brainpro.upkeep.history import Evaluated, record_model
from brainpro.using.usage import DESCRIPTION, WEIGHTS

VERSIONS = {"tables": 5}
REPORT = "report.html"


def results_folder(workspace: Workspace, plan: Plan) -> Path:
    return workspace.home / "results" / plan.name


def decoder_folder(workspace: Workspace, plan: Plan, benchmark: str) -> Path:
    return results_folder(workspace, plan) / "decoders" / benchmark


def shelter_of(workspace: Workspace, plan: Plan, report: Report, within: str = "") -> Shelter:
    return Shelter(results_folder(workspace, plan) / KEPT / within, report)


def adopt_results(workspace: Workspace, folder: Path) -> None:
    adopt(workspace, folder, ["pretrained", "tables", "report"])


def publish(files: Iterable[Path], folder: Path) -> None:
    """Copy tables into any folder. If that would cost a file of the user's, none is copied."""
    if (results := folder.resolve().parent).name == "results":
        adopt_results(Workspace(results.parent), folder)
    update_folder({each.name: each.read_bytes() for each in sorted(files)}, folder)


def publishing(workspace: Workspace, plan: Plan) -> AbstractContextManager[object]:
    return workspace.lock(f"results-{plan.name}", str(results_folder(workspace, plan)))


def publish_ledger(workspace: Workspace, plan: Plan, file: Path, page: str, report: Report) -> None:
    with publishing(workspace, plan):
        shelter = shelter_of(workspace, plan, report, "ledgers")
        update_folder({file.name: page.encode()}, file.parent, shelter)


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
    workspace: Workspace,
    plan: Plan,
    predictions: Sequence[Artifact],
    pretrained: Artifact,
    report: Report = print,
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
            _publish_decoder(workspace, plan, each, report)
        files, folder = files_of(artifact), results_folder(workspace, plan)
        if (pretrained.path / CURVES).exists():
            files[CURVES] = (pretrained.path / CURVES).read_bytes()
        adopt_results(workspace, folder)
        outdated = [name for name in (REPORT, CURVES) if name not in files]
        update_folder(files, folder, shelter_of(workspace, plan, report, "tables"), outdated)
    return artifact


def _publish_decoder(
    workspace: Workspace, plan: Plan, predictions: Artifact, report: Report
) -> None:
    """An export or an edited card holds for one set of weights, and so stays with those."""
    benchmark, decoder = predictions.summary["benchmark"], predictions.inputs.get("decoder")
    copy = decoder_folder(workspace, plan, benchmark)
    adopt(workspace, copy, [f"decoders/{benchmark}"])
    shelter = shelter_of(workspace, plan, report, f"decoders/{benchmark}")
    files = files_of(workspace.open(decoder)) if decoder else {}
    update_folder(files, copy, shelter, defined_by=(WEIGHTS, DESCRIPTION))
    if not decoder:
        remove_written(copy)
