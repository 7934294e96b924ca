"""The last stage: one HTML file with all that a reader needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace, describe_file
from brainpro.config import Plan
from brainpro.config.plan import CORPUS
from brainpro.publishing import files_of, noted_checksum, update_folder
from brainpro.report.settings import about_profile, preparations
from brainpro.stages.per_recording import for_use
from brainpro.stages.results import (
    REPORT,
    adopt_results,
    publishing,
    require_same,
    results_folder,
    shelter_of,
)
from brainpro.store.index import PREDICTIONS
from brainpro.upkeep.history import model_before

VERSIONS = {"report": 3}


@dataclass(frozen=True)
class Upstream:
    """What the earlier stages returned. `montage` and `windows` are by dataset."""

    tables: Artifact
    corpus: Artifact | None
    pretrained_model: Artifact
    montage: Mapping[str, Artifact]
    windows: Mapping[str, Mapping[str, Artifact]]

    def by_title(self) -> dict[str, Artifact]:
        windows = {
            f"windows of {dataset} for {use}": artifact
            for dataset, uses in self.windows.items()
            for use, artifact in uses.items()
        }
        models = {"corpus": self.corpus} if self.corpus else {}
        models["pretrained model"] = self.pretrained_model
        return windows | models | {"tables": self.tables}

    def require_one_line(self, workspace: Workspace, plan: Plan) -> None:
        """Or the ledger would describe other data than the scores rest on."""
        model, tables = self.pretrained_model, self.tables.inputs
        if corpus := self.corpus:
            parts = [for_use(self.windows[name], CORPUS) for name in sorted(plan.profile.corpus)]
            require_same(corpus.inputs["windows"], [p.identity for p in parts], "corpus", "windows")
            require_same(model.inputs.get("corpus"), corpus.name, "pretrained_model", "corpus")
        require_same(tables["pretrained"], model.name, "tables", "pretrained_model")
        present = {each.identity for uses in self.windows.values() for each in uses.values()}
        for name in tables["predictions"]:
            tested = {*workspace.open(name).inputs.get("windows", [])}
            require_same(tested, tested & present, name.rpartition("/")[0], "windows")

    def require_same_caps(self, workspace: Workspace) -> None:
        """It reads two manifests for each recording, so only a new report asks for it."""
        for dataset, uses in self.windows.items():
            present = {each["artifact"] for each in self.montage[dataset].inputs["recordings"]}
            steps = (step for each in uses.values() for step in preparations(workspace, each))
            used = {filtered["montage"] for _, filtered in steps if filtered}
            require_same(used, used & present, f"windows/{dataset}", "montage")


def report(
    workspace: Workspace, plan: Plan, upstream: Upstream, report: Report = print
) -> Artifact:
    """Write the report, and copy it to `results/PROFILE`."""
    upstream.require_one_line(workspace, plan)
    before = model_before(workspace, plan.name, upstream.pretrained_model.name)

    def make(folder: Path) -> Summary:
        from brainpro.report.page import page

        upstream.require_same_caps(workspace)
        text = page(workspace, plan, upstream, inputs["texts"], before)
        return {"kilobytes": (folder / REPORT).write_bytes(text.encode()) // 1000}

    inputs: Summary = {
        "version": VERSIONS["report"],
        "upstream": [
            each.name for each in (*upstream.by_title().values(), *upstream.montage.values())
        ],
        "texts": _texts(workspace, plan, upstream),
        "before": before,
    }
    artifact = workspace.build(Recipe("report", inputs, make))
    with publishing(workspace, plan):
        folder, own = results_folder(workspace, plan), upstream.tables.path / PREDICTIONS
        adopt_results(workspace, folder)
        # Another run may have published its tables meanwhile, and its report belongs beside them.
        if noted_checksum(folder / PREDICTIONS) in (None, describe_file(own)["sha256"]):
            update_folder(files_of(artifact), folder, shelter_of(workspace, plan, report, "tables"))
    return artifact


def _texts(workspace: Workspace, plan: Plan, upstream: Upstream) -> Summary:
    """All that the report takes from the plan: words about the results, which shape none."""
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
