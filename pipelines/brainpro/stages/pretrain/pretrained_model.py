"""The stage from the corpus to a pretrained model."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from brainpro.artifacts import Artifact, BuildSpec, Log, Summary, Workspace, name_of
from brainpro.artifacts.kinds import KINDS
from brainpro.config import Plan
from brainpro.config.preprocessing import SignalSettings, Windows
from brainpro.evaluation.notes import about_pretraining
from brainpro.launch.local import run_here
from brainpro.launch.slurm import run_on_slurm
from brainpro.launch.task import Task
from brainpro.models.card import credit_of, describe
from brainpro.models.metadata import ModelMetadata, read_description
from brainpro.progress import Callbacks, Observe, ignore
from brainpro.report.curves import plot_curves
from brainpro.software import software
from brainpro.stages.pretrain.corpus import recordings_behind
from brainpro.stages.pretrain.start_from import earlier_model
from brainpro.store.index import HISTORY, INDEX, SEEN, VALIDATION, write_table
from brainpro.store.integrity import require_whole_shards, sites_in
from brainpro_core import SITES

if TYPE_CHECKING:
    from brainpro.training.distributed import Ranks
    from brainpro.training.logger import MetricsLogger
    from brainpro_core.model import BrainPro

CURVES = "loss.png"


def pretrained_model(
    workspace: Workspace,
    plan: Plan,
    corpus: Artifact,
    report: Log = print,
    observe: Observe = ignore,
) -> Artifact:
    """Pretrain on the corpus, with the profile's launcher.

    The result is a model folder for `BrainPro.load`.
    """
    run, launcher = PretrainingRun(workspace, plan, corpus), plan.profile.launcher
    if found := workspace.reusable(run.name):
        return found
    require_whole_shards(workspace, corpus)
    callbacks = Callbacks(report, observe)
    if launcher.kind == "local" and launcher.ranks == 1:
        from brainpro.training.distributed import joined

        with joined(launcher.required_gpus, world_size=1) as ranks:
            return run.lead(callbacks, ranks)
    outputs = {"a pretrained model": run.name}
    task = Task(home=workspace.home, plan=plan, outputs=outputs, upstream=corpus.name)
    (run_on_slurm if launcher.kind == "slurm" else run_here)(task, callbacks)
    return replace(workspace.open(run.name), reused=False)


class PretrainingRun:
    def __init__(self, workspace: Workspace, plan: Plan, corpus: Artifact) -> None:
        self._workspace, self._plan, self._corpus = workspace, plan, corpus
        self._earlier = earlier_model(workspace, plan)
        recipe = plan.profile.pretraining.in_use()
        self._inputs = {
            "version": KINDS["pretrained"].version,
            "corpus": corpus.name,
            "weights": plan.profile.weights,
            "architecture": plan.model.core_architecture(),
            "processes": plan.model.core_processes(),
            "recipe": {k: v for k, v in recipe.items() if k not in ("start_from", "imported")},
            "start": self._earlier and self._earlier.identity,
        }
        self.name = name_of("pretrained", self._inputs)

    def lead(self, callbacks: Callbacks, ranks: "Ranks") -> Artifact:
        """Train as the main rank, which locks, tells the others if there is work, and publishes."""

        def make(folder: Path) -> Summary:
            ranks.broadcast(True)
            return self._store(folder, *self._train(callbacks, ranks))

        artifact = self._workspace.build(BuildSpec("pretrained", self._inputs, make))
        if artifact.reused:
            ranks.broadcast(False)
        return artifact

    def follow(self, callbacks: Callbacks, ranks: "Ranks") -> None:
        if ranks.broadcast(False):
            self._train(callbacks, ranks)

    def _train(self, callbacks: Callbacks, ranks: "Ranks") -> tuple["BrainPro", "MetricsLogger"]:
        from brainpro.training.pretrain import TrainingPaths, pretrain

        home = self._workspace.home
        paths = TrainingPaths(
            home=home,
            index=self._corpus.path / INDEX,
            start=self._earlier.path if self._earlier else None,
            checkpoints=self._workspace.checkpoints(self.name),
            board=home / "tensorboard" / Path(self.name).name,
        )
        return pretrain(self._plan, paths, ranks, callbacks)

    def _store(self, folder: Path, model: "BrainPro", logger: "MetricsLogger") -> Summary:
        plan, own = self._plan, self._corpus.summary
        before = self._earlier.summary if self._earlier else {}
        simulated = any(plan.datasets[name].simulate for name in plan.profile.corpus)
        simulated |= before.get("simulated", False)
        history, validation = logger.history(), logger.validation()
        model.save(folder)
        write_table(folder / HISTORY, history)
        write_table(folder / VALIDATION, validation)
        write_table(folder / SEEN, recordings_behind(self._corpus, self._earlier))
        plot_curves(history, folder / CURVES, simulated)
        last, epochs = history.row(-1, named=True), plan.profile.pretraining.epochs
        last_epoch = history.filter(epoch=epochs).select("reconstruction", "separation")
        by_dataset = validation.filter(epoch=epochs).select("dataset", "masked_error")
        summary = {
            "steps": last["step"],
            "epochs": epochs,
            **last_epoch.mean().row(0, named=True),
            "held_out_masked_error": last["held_out_masked_error"],
            "held_out_zero_fill_error": last["held_out_zero_fill_error"],
            "held_out_masked_error_by_dataset": dict(by_dataset.iter_rows()),
            "windows": own["windows"],
            "datasets": list(own["by_dataset"]),
            "trained_branches": sorted({*own["by_process"], *before.get("trained_branches", [])}),
            "simulated": simulated,
            "corpus_lacks": own.get("lacks", []),
            "ablation": plan.profile.pretraining.ablation,
            "objective": plan.profile.pretraining.objective_in_use,
            "imported": before.get("imported"),
            "software": software(),
        }
        if "steps" in before:
            summary["earlier_steps"] = before["steps"] + before.get("earlier_steps", 0)
            datasets = {*before["datasets"], *before.get("earlier_datasets", [])}
            summary["earlier_datasets"] = sorted(datasets)
        self._describe(folder, summary)
        return summary

    def _describe(self, folder: Path, summary: Summary) -> None:
        plan, earlier = self._plan, self._earlier
        before = read_description(earlier.path).get("usage", {}) if earlier else {}
        sites = {*sites_in(self._workspace, self._corpus), *before.get("sites", [])}
        settings = plan.profile.preprocessing
        metadata = ModelMetadata(
            sites=[site for site in SITES if site in sites],
            preprocessing=SignalSettings(
                filter=settings.filter, windows=Windows(**dict(settings.windows))
            ),
            branches=summary["trained_branches"],
            simulated=summary["simulated"],
            licence=before.get("licence", ""),
        )
        credits = [credit_of(name, plan.datasets[name]) for name in plan.profile.corpus]
        describe(folder, metadata, "A pretrained BrainPro", [*about_pretraining(summary), *credits])
