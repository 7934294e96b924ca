"""The last stage: one HTML file with all that a reader needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from filecmp import cmp
from pathlib import Path

from brainpro.artifacts import Artifact, Recipe, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.plan import CORPUS
from brainpro.stages.per_recording import for_use
from brainpro.stages.results import REPORT, publish, publishing, require_same, results_folder
from brainpro.store.index import PREDICTIONS
from brainpro.upkeep.history import model_before

VERSIONS = {"report": 2}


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


def report(workspace: Workspace, plan: Plan, upstream: Upstream) -> Artifact:
    """Write the report, and copy it to `results/PROFILE`."""
    upstream.require_one_line(workspace, plan)
    before = model_before(workspace, plan.name, upstream.pretrained_model.name)

    def make(folder: Path) -> Summary:
        from brainpro.report.page import page

        text = page(workspace, plan, upstream, inputs["settings"], before)
        return {"kilobytes": (folder / REPORT).write_bytes(text.encode()) // 1000}

    inputs: Summary = {
        "version": VERSIONS["report"],
        "upstream": [
            each.name for each in (*upstream.by_title().values(), *upstream.montage.values())
        ],
        "settings": _settings(plan),
        "before": before,
    }
    artifact = workspace.build(Recipe("report", inputs, make))
    with publishing(workspace, plan):
        published, folder = upstream.tables.path / PREDICTIONS, results_folder(workspace, plan)
        # Another run may have published its tables meanwhile, and its report belongs beside them.
        if not (folder / PREDICTIONS).exists() or cmp(published, folder / PREDICTIONS, False):
            publish([artifact.path / REPORT], folder)
    return artifact


def _settings(plan: Plan) -> Summary:
    """Those that shape the results. The report is for sending, so no folder or account is in it."""
    elsewhere = {
        "launcher",
        "automation",
        "grow_corpus",
        "decoders",
        "finetuning",
        "studies",
        "benchmarks",
    }
    profile = plan.profile.model_dump(mode="json", exclude_none=True, exclude=elsewhere)
    if start := profile["pretraining"].get("start_from"):
        profile["pretraining"]["start_from"] = Path(start).name
    if given := profile.get("pretrained"):
        profile["pretrained"] = Path(given).name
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
