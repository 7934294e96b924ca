"""The last stage: tables from the saved predictions."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, Recipe, Summary, Workspace, write_atomically
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro.evaluation.markdown import results_markdown
from brainpro.stages.pretraining import CURVES
from brainpro.store.index import PREDICTIONS, read_table, write_table

VERSIONS = {"tables": 3}
SCORES = "results.parquet"
MARKDOWN = "results.md"
_NOTES = pl.Schema(
    dict.fromkeys(["benchmark", "protocol"], pl.String())
    | {"subjects_lost": pl.List(pl.String()), "recordings_lost": pl.Int64()}
    | {"within_subject": pl.Boolean(), "caveat": pl.String()}
)


def results_folder(workspace: Workspace, plan: Plan) -> Path:
    return workspace.home / "results" / plan.name


def tables(
    workspace: Workspace, plan: Plan, predictions: Sequence[Artifact], pretrained: Artifact
) -> Artifact:
    """Score the benchmarks' predictions, and copy the tables to `results/PROFILE`."""

    for each in predictions:
        if "protocols" not in each.summary:
            raise BrainProError(f"{each.name} is from an earlier release. Run `brainpro run`.")

    def make(folder: Path) -> Summary:
        from brainpro.evaluation.scores import SCHEMA, scores_from

        parts = [read_table(each.path / PREDICTIONS) for each in predictions]
        saved = pl.concat(parts) if parts else pl.DataFrame()
        scores = scores_from(saved) if parts else pl.DataFrame(schema=SCHEMA)
        notes = [
            {"benchmark": each.summary["benchmark"], "protocol": protocol, **own}
            for each in predictions
            for protocol, own in each.summary["protocols"].items()
        ]
        keys = ["benchmark", "protocol"]
        scores = scores.join(pl.DataFrame(notes, _NOTES), keys, "left", maintain_order="left")
        write_table(folder / PREDICTIONS, saved)
        write_table(folder / SCORES, scores)
        text = results_markdown(plan.name, scores, pretrained.summary, plan.benchmarks_left_out)
        (folder / MARKDOWN).write_text(text, encoding="utf-8")
        return {"scores": len(scores)}

    inputs = {
        "version": VERSIONS["tables"],
        "profile": plan.name,
        "predictions": [each.name for each in predictions],
        "pretrained": pretrained.name,
        "left_out": plan.benchmarks_left_out,
    }
    artifact = workspace.build(Recipe("tables", inputs, make))
    files = [artifact.path / name for name in (SCORES, MARKDOWN, PREDICTIONS)]
    for file in (*files, pretrained.path / CURVES):
        write_atomically(results_folder(workspace, plan) / file.name, file.read_bytes())
    return artifact
