"""What describes a run. Those with the same inputs are one artifact, wherever they stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from brainpro.artifacts import Artifact, Summary, Workspace, name_of
from brainpro.artifacts.kinds import KINDS
from brainpro.config.baselines import NetworkCode
from brainpro.config.benchmark import ROLES, Benchmark
from brainpro.config.dataset import Dataset
from brainpro.config.launcher import Launcher
from brainpro.config.rows import Row
from brainpro.evaluation import permutation
from brainpro.evaluation.protocols import Fold, with_targets
from brainpro.store.index import read_index
from brainpro_core.config import Backbone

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

    def counts(self) -> Summary:
        return {role: len(each) for role, each in self._asdict().items()}


@dataclass(frozen=True)
class FoldContext:
    """One fold of a benchmark, and where to work on it."""

    workspace: Workspace
    launcher: Launcher
    benchmark: Benchmark
    dataset: Dataset
    protocol: str  # the benchmark's own, which a study's is based on
    windows: Artifact
    fold: Fold
    folds: Sequence[Fold]  # all of the protocol's

    def splits(self) -> Splits:
        index = with_targets(self.benchmark, read_index(self.windows), self.folds)
        return Splits(*(self.fold.windows(index, role) for role in ROLES))


@dataclass(frozen=True)
class Run:
    key: RunKey
    context: FoldContext
    row: Row
    kind: str  # of its artifact
    needs: tuple["Run", ...] = ()  # the runs whose results it starts from
    start: Path | Backbone | None = None  # of our own: a pretrained model, or from scratch
    standardise: bool = False
    code: NetworkCode | None = None  # a network baseline's
    level: float | None = None  # a study's: the fraction dropped, or the trials to calibrate on

    @property
    def benchmark(self) -> Benchmark:
        """The benchmark with this row's recipe."""
        return self.context.benchmark.model_copy(update={"finetuning": self.row.recipe})

    @property
    def folder(self) -> str:
        return f"{self.kind}/{self.key.benchmark}"

    @cached_property
    def name(self) -> str:
        return name_of(self.folder, self.inputs())

    def built(self) -> Artifact:
        return self.context.workspace.open(self.name)

    def inputs(self) -> Summary:
        """Return all that decides the result. The fingerprint hashes it, in this order."""
        context = self.context
        control = {"version": permutation.VERSION, "folds": context.folds}
        inputs: Summary = {
            "windows": context.windows.identity,
            "classes": list(context.benchmark.classes),
            "shuffle_labels": context.benchmark.shuffle_labels and control,
            "fold": context.fold,
            "version": KINDS[self.kind].version,
        }
        if self.level is not None:
            inputs["level"] = self.level
        if self.needs:
            return inputs | {"from": [each.name for each in self.needs]}
        if self.kind == "linear":
            inputs["features"] = self.row.baseline.code
        if self.start:
            inputs["start"] = self.start.name if isinstance(self.start, Path) else self.start
        if self.code:
            inputs |= self.code.settings.model_dump(exclude={"finetuning"})
            inputs["code"] = self.code.version
        if self.row.recipe:
            values, unused = self.row.recipe.in_use(), ("seeds", "spectral")
            recipe = {k: v for k, v in values.items() if v is not None and k not in unused}
            inputs |= {"recipe": recipe, "seed": self.key.seed}
            if mirrored := self.benchmark.mirror_targets:
                inputs["mirrored"] = mirrored
            if self.row.recipe.crop_samples(context.benchmark.windows.samples):
                inputs["crops"] = "continuous"
        return inputs | {"standardise": True} if self.standardise else inputs
