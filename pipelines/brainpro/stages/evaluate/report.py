"""The last stage: one HTML file with all that a reader needs."""

from pathlib import Path

from brainpro.artifacts import Artifact, BuildSpec, Log, Summary, Workspace, describe_file
from brainpro.artifacts.history import model_before
from brainpro.artifacts.kinds import KINDS
from brainpro.artifacts.publishing import files_of, noted_checksum, update_folder
from brainpro.artifacts.results import adopt_results, publishing, results_folder, shelter_of
from brainpro.config import Plan
from brainpro.report.settings import about_profile
from brainpro.report.upstream import Upstream
from brainpro.stages.evaluate.tables import REPORT
from brainpro.store.index import PREDICTIONS


def report(workspace: Workspace, plan: Plan, upstream: Upstream, report: Log = print) -> Artifact:
    """Write the report, and copy it to `results/PROFILE`."""
    upstream.require_one_lineage(workspace, plan)
    before = model_before(workspace, plan.name, upstream.pretrained_model.name)

    def make(folder: Path) -> Summary:
        from brainpro.report.page import page

        upstream.require_same_caps(workspace)
        text = page(workspace, plan, upstream, inputs["texts"], before)
        return {"kilobytes": (folder / REPORT).write_bytes(text.encode()) // 1000}

    inputs: Summary = {
        "version": KINDS["report"].version,
        "upstream": [
            each.name for each in (*upstream.by_title().values(), *upstream.montage.values())
        ],
        "texts": _texts(workspace, plan, upstream),
        "before": before,
    }
    artifact = workspace.build(BuildSpec("report", inputs, make))
    with publishing(workspace, plan.name):
        folder, own = results_folder(workspace, plan.name), upstream.tables.path / PREDICTIONS
        adopt_results(workspace, folder)
        # Another run may have published its tables meanwhile, and its report belongs beside them.
        if noted_checksum(folder / PREDICTIONS) in (None, describe_file(own)["sha256"]):
            update_folder(
                files_of(artifact), folder, shelter_of(workspace, plan.name, report, "tables")
            )
    return artifact


def _texts(workspace: Workspace, plan: Plan, upstream: Upstream) -> Summary:
    """Collect what the report takes from the plan: only words, which shape no result."""
    return {
        "profile": about_profile(workspace, plan, upstream),
        "benchmarks": {name: each.description for name, each in plan.benchmarks.items()},
        "datasets": {
            name: {
                "citation": each.citation,
                "licence": each.licence,
                "simulated": bool(each.simulate),
            }
            for name, each in plan.datasets.items()
        },
    }
