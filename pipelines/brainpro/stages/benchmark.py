"""The stage that trains every row of a benchmark's table and saves its test predictions."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.benchmark import ROLES, Benchmark
from brainpro.errors import BrainProError, some
from brainpro.evaluation.counts import compare_counts
from brainpro.evaluation.leakage import require_no_test_copies, require_unseen
from brainpro.evaluation.protocols import Fold, folds_for, require_usable
from brainpro.launch.control import Control
from brainpro.launch.slurm import run_on_slurm
from brainpro.launch.task import Task
from brainpro.parallel import build_all, default_workers
from brainpro.stages.people import sharing_ids
from brainpro.stages.per_recording import for_use
from brainpro.stages.run import Place, Run
from brainpro.store.index import PREDICTIONS, SEEN, read_index, read_table, write_table
from brainpro_core import Architecture

VERSIONS = {"predictions": 3}


def checked_folds(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    corpus: pl.DataFrame,
) -> dict[str, list[Fold]]:
    """Each protocol's folds, once it is sure that nothing tested was trained on."""
    benchmark = plan.benchmarks[name]
    same_ids, undefined = sharing_ids(workspace, plan, benchmark.dataset, corpus)
    folds: dict[str, list[Fold]] = {}
    for protocol, use in plan.uses(name).items():
        data = for_use(windows, use)
        index = read_index(data)
        try:
            folds[protocol] = folds_for(benchmark, benchmark.protocols[protocol], data)
            require_usable(benchmark, folds[protocol], index)
            for fold in folds[protocol]:
                train, validation, test = (fold.windows(index, role) for role in ROLES)
                require_unseen(test, corpus, same_ids, undefined)
                require_no_test_copies(test, pl.concat([train, validation]))
        except BrainProError as error:
            raise BrainProError(f"Benchmark {name}, {protocol} protocol: {error}") from None
    return folds


def runs_of(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    pretrained: Artifact,
) -> dict[str, Run]:
    """Every protocol, model, seed and fold of benchmark `name`, by label."""
    benchmark = plan.benchmarks[name]
    plan.require_trained_branches(pretrained.summary["trained_branches"])
    folds = checked_folds(workspace, plan, name, windows, read_table(pretrained.path / SEEN))
    starts: dict[str, Path | Architecture | None] = {
        "brainpro": pretrained.path,
        "brainpro-scratch": plan.model.core_architecture(),
        "bandpower": None,
    }
    runs = {}
    for protocol, use in plan.uses(name).items():
        shared = workspace, plan.profile.launcher, benchmark.under(protocol), for_use(windows, use)
        for model in plan.profile.rows:
            for seed in benchmark.finetuning.seeds if starts[model] else [0]:
                for number, fold in enumerate(folds[protocol]):
                    place = Place(name, protocol, model, seed, number)
                    runs[str(place)] = Run(place, *shared, fold, starts[model])
    return runs


def predictions(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    pretrained: Artifact,
    report: Report = print,
) -> Artifact:
    """Do the runs of benchmark `name` that have not been done, with the profile's launcher."""
    benchmark, launcher = plan.benchmarks[name], plan.profile.launcher
    runs = runs_of(workspace, plan, name, windows, pretrained)
    trained = {label: run.name for label, run in runs.items() if run.start is not None}
    if launcher.kind == "slurm" and not all(map(workspace.reusable, trained.values())):
        task = Task(
            home=workspace.home,
            plan=plan,
            outputs=trained,
            upstream=pretrained.name,
            benchmark=name,
            windows={use: artifact.name for use, artifact in windows.items()},
        )
        run_on_slurm(task, Control(report))

    def on_built(label: str, made: Artifact, left: int) -> None:
        report(f"{label}: {Run.outcome(made)} ({left} to go)")

    def workers() -> int:
        if launcher.kind == "slurm":
            return 1  # only band power is left, and a login node is shared
        import torch

        report(f"{len(runs)} runs of up to {benchmark.finetuning.last_epoch} epochs")
        return 1 if torch.cuda.is_available() and launcher.gpus != 0 else default_workers()

    recipes = {label: run.recipe() for label, run in runs.items()}
    built, _ = build_all(workspace, recipes, on_built, workers)
    facts = {
        "simulated": plan.datasets[benchmark.dataset].simulate is not None,
        "shuffled_labels": benchmark.shuffle_labels,
    }
    places = {
        label: asdict(run.place) | facts | {"run": built[label].name} for label, run in runs.items()
    }

    def make(folder: Path) -> Summary:
        tables = [
            pl.DataFrame(places[label]).join(read_table(made.path / PREDICTIONS), how="cross")
            for label, made in built.items()
        ]
        write_table(folder / PREDICTIONS, pl.concat(tables))
        count = sum(map(len, tables))
        return {"benchmark": name, "runs": len(runs), "predictions": count, "protocols": notes}

    notes = {
        protocol: _notes(benchmark, protocol, for_use(windows, use))
        for protocol, use in plan.uses(name).items()
    }
    inputs = {"version": VERSIONS["predictions"], "runs": list(places.values()), "notes": notes}
    return workspace.build(Recipe(f"predictions/{name}", inputs, make))


def _notes(benchmark: Benchmark, protocol: str, windows: Artifact) -> Summary:
    """What a reader of the protocol's table must know."""
    own = benchmark.protocols[protocol]
    caveats = [benchmark.caveat, own.caveat]
    if missing := windows.summary.get("missing"):
        caveats.append(f"Missing from the publisher's release: {some(missing, '; ')}.")
    if differences := compare_counts(benchmark, protocol, windows):
        caveats.append(f"Not the expected counts: {some(differences, '; ')}.")
    return {
        "subjects_lost": windows.summary.get("subjects_lost"),
        "recordings_lost": windows.summary.get("recordings_lost"),
        "within_subject": own.within_subject,
        "caveat": " ".join(filter(None, caveats)) or None,
    }
