"""The artifacts that a report describes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from brainpro.artifacts import Artifact, Summary, Workspace
from brainpro.artifacts.upstream import for_use, require_same
from brainpro.config import Plan
from brainpro.config.plan import CORPUS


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

    def require_one_lineage(self, workspace: Workspace, plan: Plan) -> None:
        """Require that each was made from those before it, or ledger and scores would differ."""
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
        """Require that the windows come from these montages. Only a new report pays for this."""
        for dataset, uses in self.windows.items():
            present = {each["artifact"] for each in self.montage[dataset].inputs["recordings"]}
            steps = (step for each in uses.values() for step in preparations(workspace, each))
            used = {filtered["montage"] for _, filtered in steps if filtered}
            require_same(used, used & present, f"windows/{dataset}", "montage")


def preparations(workspace: Workspace, windows: Artifact) -> Iterator[tuple[Summary, Summary]]:
    """Yield, for each recording, the inputs of its windows and of its filtered signal."""
    for recording in windows.inputs["recordings"]:
        if not recording["reason"]:
            cut = inputs_of(workspace, recording["artifact"])
            yield cut, inputs_of(workspace, cut.get("filtered"))


def inputs_of(workspace: Workspace, name: str | None) -> Summary:
    manifest = workspace.manifest(name) if name else None
    return manifest["inputs"] if manifest else {}
