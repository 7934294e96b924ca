"""One model on one fold of a benchmark, with one seed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, Recipe, Summary, Workspace
from brainpro.config.benchmark import ROLES, Benchmark
from brainpro.config.launcher import Launcher
from brainpro.evaluation.protocols import Fold, with_targets
from brainpro.launch.control import Control
from brainpro.store.index import HISTORY, PREDICTIONS, read_index, write_table
from brainpro_core import Architecture

VERSIONS = {"finetuned": 1, "bandpower": 1}


@dataclass(frozen=True)
class Place:
    """Where a run's predictions stand in the table."""

    benchmark: str
    protocol: str
    model: str
    seed: int
    fold: int

    def __str__(self) -> str:
        return f"{self.protocol}, {self.model}, seed {self.seed}, fold {self.fold}"


@dataclass(frozen=True)
class Run:
    place: Place
    workspace: Workspace
    launcher: Launcher
    benchmark: Benchmark
    windows: Artifact
    fold: Fold
    start: Path | Architecture | None  # a pretrained model, or from scratch; None for band power

    @property
    def name(self) -> str:
        return self.recipe().name

    def recipe(self, warned: Callable[[], bool] = bool) -> Recipe:
        kind = "bandpower" if self.start is None else "finetuned"
        inputs = {
            "windows": self.windows.identity,
            "classes": list(self.benchmark.classes),
            "shuffle_labels": self.benchmark.shuffle_labels,
            "fold": self.fold,
            "version": VERSIONS[kind],
        }
        if self.start is not None:
            inputs |= {
                "start": self.start.name if isinstance(self.start, Path) else self.start,
                "recipe": self.benchmark.finetuning.model_dump(
                    exclude={"seeds"}, exclude_none=True
                ),
                "seed": self.place.seed,
            }
        make = partial(self._make, Control(self._print, warned=warned))
        return Recipe(f"{kind}/{self.place.benchmark}", inputs, make)

    @staticmethod
    def outcome(made: Artifact) -> str:
        facts = made.summary
        if "epoch" not in facts:
            return "fitted"
        return f"chose epoch {facts['epoch']}, validation {facts['validation_score']:.3f}"

    def _print(self, line: str) -> None:
        # Runs are in worker processes, which share nothing with the caller but its stdout.
        print(f"  {self.place}: {line}", flush=True)

    def _make(self, control: Control, folder: Path) -> Summary:
        home = self.workspace.home
        index = with_targets(self.benchmark, read_index(self.windows))
        train, validation, test = (self.fold.windows(index, role) for role in ROLES)
        unlabelled = test.drop("label", "target")
        summary = {"train": len(train), "validation": len(validation), "test": len(test)}
        if self.start is None:
            from brainpro.evaluation.bandpower import fit_and_predict

            chances = fit_and_predict(home, train, unlabelled)
        else:
            from brainpro.training.finetune import Finetuner

            finetuner = Finetuner(home, self.benchmark, self.launcher)
            checkpoints = self.workspace.checkpoints(self.name)
            model, history = finetuner.train(
                self.start, train, validation, self.place.seed, checkpoints, control
            )
            model.save(folder)
            write_table(folder / HISTORY, history)
            summary |= history.filter("chosen").drop("chosen").row(0, named=True)
            chances = finetuner.predict(model, unlabelled)

        classes = list(self.benchmark.classes)
        saved = test.select("dataset", "recording", "subject", "onset", "label", "target")
        saved = saved.with_columns(
            predicted=pl.Series([classes[number] for number in chances.argmax(1)]),
            probabilities=pl.Series(chances).arr.to_list(),
        )
        write_table(folder / PREDICTIONS, saved)
        return summary | {"classes": classes}
