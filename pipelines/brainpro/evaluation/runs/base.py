"""What all runs share. Those with the same inputs are one artifact, wherever they stand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from brainpro.artifacts import Artifact, BuildSpec, Summary, Workspace
from brainpro.artifacts.kinds import KINDS
from brainpro.config.benchmark import ROLES, Benchmark
from brainpro.config.dataset import Dataset
from brainpro.config.launcher import Launcher
from brainpro.errors import BrainProError, RunFailedError, is_out_of_space
from brainpro.evaluation import permutation
from brainpro.evaluation.protocols import Fold, with_targets
from brainpro.progress import Callbacks, PausedError
from brainpro.software import software
from brainpro.store.index import PREDICTIONS, read_index, write_table

if TYPE_CHECKING:
    from brainpro.evaluation.predictors import Predictor

DECODER = "final decoder"  # with its space, no row can have this name


@dataclass(frozen=True)
class RunKey:
    """Where a run's predictions stand in the table."""

    benchmark: str
    protocol: str
    model: str
    seed: int
    fold: int

    def __str__(self) -> str:
        if self.model == DECODER:
            return "the decoder, on everyone"
        return f"{self.protocol}, {self.model}, seed {self.seed}, fold {self.fold}"


class Splits(NamedTuple):
    train: pl.DataFrame
    validation: pl.DataFrame
    test: pl.DataFrame


@dataclass(frozen=True)
class FoldContext:
    """One fold of a benchmark, and where to work on it."""

    workspace: Workspace
    launcher: Launcher
    benchmark: Benchmark
    dataset: Dataset
    windows: Artifact
    fold: Fold
    folds: Sequence[Fold]  # all of the protocol's

    def splits(self) -> Splits:
        index = with_targets(self.benchmark, read_index(self.windows), self.folds)
        return Splits(*(self.fold.windows(index, role) for role in ROLES))

    def inputs(self) -> Summary:
        callbacks = {"version": permutation.VERSION, "folds": self.folds}
        return {
            "windows": self.windows.identity,
            "classes": list(self.benchmark.classes),
            "shuffle_labels": self.benchmark.shuffle_labels and callbacks,
            "fold": self.fold,
        }


@dataclass(frozen=True)
class Run:
    key: RunKey
    context: FoldContext

    @property
    def kind(self) -> str:
        raise NotImplementedError

    @property
    def needs(self) -> tuple["Run", ...]:
        """The runs whose results it starts from."""
        return ()

    @property
    def uses_device(self) -> bool:
        return any(each.uses_device for each in self.needs)

    @property
    def users_code(self) -> str | None:
        """The factory of a user's model, whose errors fail this run and not the job."""
        return next((each.users_code for each in self.needs), None)

    def inputs(self) -> Summary:
        return {}

    def predictions(
        self, splits: Splits, folder: Path, callbacks: Callbacks
    ) -> tuple[pl.DataFrame, Summary]:
        raise NotImplementedError

    def describe(self, folder: Path, splits: Splits, predictions: pl.DataFrame) -> None:
        """Add what a BrainPro model needs to be used by itself."""

    @cached_property
    def name(self) -> str:
        return self.spec().name

    def spec(self, warned: Callable[[], bool] = bool) -> BuildSpec:
        inputs = self.context.inputs() | {"version": KINDS[self.kind].version} | self.inputs()
        if self.needs:
            inputs["from"] = [each.name for each in self.needs]
        make = partial(self._make, Callbacks(self._print, warned=warned))
        return BuildSpec(f"{self.kind}/{self.key.benchmark}", inputs, make)

    def built(self) -> Artifact:
        return self.context.workspace.open(self.name)

    @staticmethod
    def outcome(made: Artifact) -> str:
        facts = made.summary
        if "spectral_share" in facts:
            return f"spectral share {facts['spectral_share']:g}"
        if "epoch" in facts:
            return f"chose epoch {facts['epoch']}, validation {facts['validation_score']:.3f}"
        return "done"

    def _print(self, line: str) -> None:
        # Runs are in worker processes, which share nothing with the caller but its stdout.
        print(f"  {self.key}: {line}", flush=True)

    def _make(self, callbacks: Callbacks, folder: Path) -> Summary:
        splits = self.context.splits()
        try:
            predictions, facts = self.predictions(splits, folder, callbacks)
        except Exception as error:
            is_ours = isinstance(error, BrainProError | PausedError) or is_out_of_space(error)
            if is_ours or not self.users_code:
                raise
            raise RunFailedError(f"{self.users_code}: {type(error).__name__}: {error}") from None
        write_table(folder / PREDICTIONS, predictions)
        self.describe(folder, splits, predictions)
        counts = {role: len(each) for role, each in splits._asdict().items()}
        classes = list(self.context.benchmark.classes)
        return counts | facts | {"classes": classes, "software": software()}

    def tested(self, predictor: "Predictor", test: pl.DataFrame) -> pl.DataFrame:
        """The only way from test windows to a model, which their labels do not take."""
        from brainpro.metrics import probabilities_of

        chances = probabilities_of(predictor.logits(test.drop("label", "target")))
        classes = list(self.context.benchmark.classes)
        saved = test.select("dataset", "recording", "subject", "onset", "label", "target")
        return saved.with_columns(
            predicted=pl.Series([classes[number] for number in chances.argmax(1)]),
            probabilities=pl.Series(chances).arr.to_list(),
        )


class FittedRun(Run):
    """It makes a model, which other runs can open."""

    def fit(
        self, train: pl.DataFrame, validation: pl.DataFrame, folder: Path, callbacks: Callbacks
    ) -> tuple["Predictor", dict[str, Any]]:
        raise NotImplementedError

    def predictor(self) -> "Predictor":
        raise NotImplementedError

    def predictions(
        self, splits: Splits, folder: Path, callbacks: Callbacks
    ) -> tuple[pl.DataFrame, Summary]:
        predictor, facts = self.fit(splits.train, splits.validation, folder, callbacks)
        return self.tested(predictor, splits.test), facts
