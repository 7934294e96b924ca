"""The stage that trains every row of a benchmark's table and saves its test predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.benchmark import ROLES, Benchmark
from brainpro.errors import BrainProError, some
from brainpro.evaluation.counts import compare_counts
from brainpro.evaluation.leakage import require_no_test_copies, require_unseen
from brainpro.evaluation.protocols import Fold, folds_for, require_usable, with_targets
from brainpro.parallel import build_all, default_workers
from brainpro.stages.per_recording import for_use
from brainpro.stages.sources import root_of
from brainpro.store.index import HISTORY, PREDICTIONS, SEEN, read_index, read_table, write_table
from brainpro_core import Architecture

VERSIONS = {"finetuned": 1, "bandpower": 1, "predictions": 3}


@dataclass(frozen=True)
class Run:
    """One model on one fold with one seed."""

    label: str
    home: Path
    benchmark: Benchmark
    windows: Artifact
    fold: Fold
    seed: int
    start: Path | Architecture | None  # a pretrained model, or from scratch; None for band power

    def _print(self, line: str) -> None:
        # Runs are in worker processes, which share nothing with the caller but its stdout.
        print(f"  {self.label}: {line}", flush=True)

    def __call__(self, folder: Path) -> Summary:
        index = with_targets(self.benchmark, read_index(self.windows))
        train, validation, test = (self.fold.windows(index, role) for role in ROLES)
        unlabelled = test.drop("label", "target")
        summary = {"train": len(train), "validation": len(validation), "test": len(test)}
        if self.start is None:
            from brainpro.evaluation.bandpower import fit_and_predict

            chances = fit_and_predict(self.home, train, unlabelled)
        else:
            from brainpro.training.finetune import finetune, predict

            model, history = finetune(
                self.home, self.start, self.benchmark, train, validation, self.seed, self._print
            )
            model.save(folder)
            write_table(folder / HISTORY, history)
            summary |= history.filter("chosen").drop("chosen").row(0, named=True)
            chances = predict(self.home, model, unlabelled, self.benchmark.finetuning)

        classes = list(self.benchmark.classes)
        saved = test.select("dataset", "recording", "subject", "onset", "label", "target")
        saved = saved.with_columns(
            predicted=pl.Series([classes[number] for number in chances.argmax(1)]),
            probabilities=pl.Series(chances).arr.to_list(),
        )
        write_table(folder / PREDICTIONS, saved)
        return summary | {"classes": classes}


def checked_folds(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    corpus: pl.DataFrame,
) -> dict[str, list[Fold]]:
    """Each protocol's folds, once it is sure that nothing tested was trained on."""
    benchmark = plan.benchmarks[name]
    same_ids = [
        each for each in plan.datasets if _share_ids(workspace, plan, each, benchmark.dataset)
    ]
    folds: dict[str, list[Fold]] = {}
    for protocol, use in plan.uses(name).items():
        data = for_use(windows, use)
        index = read_index(data)
        try:
            folds[protocol] = folds_for(benchmark, benchmark.protocols[protocol], data)
            require_usable(benchmark, folds[protocol], index)
            for fold in folds[protocol]:
                train, validation, test = (fold.windows(index, role) for role in ROLES)
                require_unseen(test, corpus, same_ids)
                require_no_test_copies(test, pl.concat([train, validation]))
        except BrainProError as error:
            raise BrainProError(f"Benchmark {name}, {protocol} protocol: {error}") from None
    return folds


def _share_ids(workspace: Workspace, plan: Plan, *names: str) -> bool:
    """One folder holds the other, unless it merely holds two publishers' releases."""
    one, other = (plan.datasets[name] for name in names)
    if one.expect and other.expect and one.files != other.files and one.citation != other.citation:
        return False
    first, second = (root_of(workspace, plan, name).resolve() for name in names)
    return first.is_relative_to(second) or second.is_relative_to(first)


def predictions(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    pretrained: Artifact,
    report: Report = print,
) -> Artifact:
    """Run every protocol, model, fold and seed of benchmark `name` that has not been run."""
    benchmark = plan.benchmarks[name]
    data = {protocol: for_use(windows, use) for protocol, use in plan.uses(name).items()}
    plan.require_trained_branches(pretrained.summary["trained_branches"])
    corpus = read_table(pretrained.path / SEEN)
    folds = checked_folds(workspace, plan, name, windows, corpus)
    starts: dict[str, Path | Architecture | None] = {
        "brainpro": pretrained.path,
        "brainpro-scratch": plan.model.core_architecture(),
        "bandpower": None,
    }

    recipes, places = {}, {}
    for protocol, protocol_folds in folds.items():
        task = benchmark.under(protocol), data[protocol]
        for model in plan.profile.rows:
            for seed in benchmark.finetuning.seeds if starts[model] else [0]:
                for number, fold in enumerate(protocol_folds):
                    label = f"{protocol}, {model}, seed {seed}, fold {number}"
                    run = Run(label, workspace.home, *task, fold, seed, starts[model])
                    recipes[label] = _recipe(name, run)
                    places[label] = {
                        "benchmark": name,
                        "protocol": protocol,
                        "model": model,
                        "seed": seed,
                        "fold": number,
                        "simulated": plan.datasets[benchmark.dataset].simulate is not None,
                        "shuffled_labels": benchmark.shuffle_labels,
                        "run": recipes[label].name,
                    }

    def on_built(label: str, run: Artifact, left: int) -> None:
        facts = run.summary
        outcome = "fitted"
        if "epoch" in facts:
            outcome = f"chose epoch {facts['epoch']}, validation {facts['validation_score']:.3f}"
        report(f"{label}: {outcome} ({left} to go)")

    def workers() -> int:
        import torch

        report(f"{len(recipes)} runs of up to {benchmark.finetuning.last_epoch} epochs")
        return 1 if torch.cuda.is_available() else default_workers()

    runs, _ = build_all(workspace, recipes, on_built, workers)

    def make(folder: Path) -> Summary:
        tables = [
            pl.DataFrame(places[label]).join(read_table(run.path / PREDICTIONS), how="cross")
            for label, run in runs.items()
        ]
        write_table(folder / PREDICTIONS, pl.concat(tables))
        count = sum(map(len, tables))
        return {"benchmark": name, "runs": len(runs), "predictions": count, "protocols": notes}

    notes = {protocol: _notes(benchmark, protocol, each) for protocol, each in data.items()}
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


def _recipe(name: str, run: Run) -> Recipe:
    inputs = {
        "windows": run.windows.identity,
        "classes": list(run.benchmark.classes),
        "shuffle_labels": run.benchmark.shuffle_labels,
        "fold": run.fold,
    }
    if run.start is None:
        return Recipe(f"bandpower/{name}", inputs | {"version": VERSIONS["bandpower"]}, run)
    training = {
        "version": VERSIONS["finetuned"],
        "start": run.start.name if isinstance(run.start, Path) else run.start,
        "recipe": run.benchmark.finetuning.model_dump(exclude={"seeds"}, exclude_none=True),
        "seed": run.seed,
    }
    return Recipe(f"finetuned/{name}", inputs | training, run)
