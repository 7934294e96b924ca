"""The last stage: one HTML file with all that a reader needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from brainpro.artifacts import Artifact, Recipe, Summary, Workspace
from brainpro.config import Plan
from brainpro.stages.results import publish, results_folder

VERSIONS = {"report": 1}
REPORT = "report.html"


@dataclass(frozen=True)
class Upstream:
    """What the earlier stages returned. `montage` and `windows` are by dataset."""

    tables: Artifact
    corpus: Artifact
    pretrained_model: Artifact
    montage: Mapping[str, Artifact]
    windows: Mapping[str, Mapping[str, Artifact]]

    def by_title(self) -> dict[str, Artifact]:
        windows = {
            f"windows of {dataset} for {use}": artifact
            for dataset, uses in self.windows.items()
            for use, artifact in uses.items()
        }
        models = {"corpus": self.corpus, "pretrained model": self.pretrained_model}
        return windows | models | {"tables": self.tables}


def report(workspace: Workspace, plan: Plan, upstream: Upstream) -> Artifact:
    """Write the report, and copy it to `results/PROFILE`."""

    def make(folder: Path) -> Summary:
        from brainpro.report.page import page

        text = page(workspace, plan, upstream, inputs["settings"])
        return {"kilobytes": (folder / REPORT).write_bytes(text.encode()) // 1000}

    inputs: Summary = {
        "version": VERSIONS["report"],
        "upstream": [
            each.name for each in (*upstream.by_title().values(), *upstream.montage.values())
        ],
        "settings": _settings(plan),
    }
    artifact = workspace.build(Recipe("report", inputs, make))
    publish([artifact.path / REPORT], results_folder(workspace, plan))
    return artifact


def _settings(plan: Plan) -> Summary:
    """Those that shape the results. The report is for sending, so no folder or account is in it."""
    profile = plan.profile.model_dump(
        mode="json", exclude_none=True, exclude={"launcher", "finetuning", "studies", "benchmarks"}
    )
    if start := profile["pretraining"].get("start_from"):
        profile["pretraining"]["start_from"] = Path(start).name
    benchmarks = {
        name: each.model_dump(mode="json", exclude_none=True, exclude={"recipes"})
        | {"studies": plan.studies(name).model_dump(exclude_defaults=True)}
        | {
            "baselines": {
                r.model: r.recipe.model_dump(exclude_none=True)
                for r in plan.rows(name)
                if r.is_baseline and r.recipe
            }
        }
        for name, each in plan.benchmarks.items()
    }
    public = {"description", "citation", "licence", "process", "mains", "cap", "unit", "scale"}
    datasets = {
        name: each.model_dump(mode="json", include=public, exclude_defaults=True)
        for name, each in plan.datasets.items()
    }
    model = {
        "architecture": vars(plan.model.core_architecture()),
        "processes": plan.model.processes,
    }
    return {"profile": profile, "model": model, "benchmarks": benchmarks, "datasets": datasets}
