"""Runs that train a torch model: BrainPro, or a baseline."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from brainpro.artifacts import Summary
from brainpro.config.networks import Network
from brainpro.config.training import Finetuning
from brainpro.evaluation.predictors import Trained
from brainpro.evaluation.runs.base import FittedRun, Splits
from brainpro.evaluation.runs.cards import describe_fold
from brainpro.models.features import sites_of, windows_of
from brainpro.progress import Callbacks
from brainpro.store.index import HISTORY, write_table
from brainpro_core import Architecture
from brainpro_core.template import MICROVOLTS_PER_UNIT

if TYPE_CHECKING:
    from brainpro.config.benchmark import Benchmark
    from brainpro.training.finetune import Finetuner, Trainable
    from brainpro_core import Classifier

WINDOWS_FOR_THE_SCALE = 500


@dataclass(frozen=True)
class NetworkRun(FittedRun):
    finetuning: Finetuning

    @property
    def uses_device(self) -> bool:
        return True

    @property
    def benchmark(self) -> "Benchmark":
        return self.context.benchmark.model_copy(update={"finetuning": self.finetuning})

    def initial(self, train: pl.DataFrame) -> "Trainable":
        raise NotImplementedError

    def load(self) -> "Trainable":
        raise NotImplementedError

    def inputs(self) -> Summary:
        values = self.finetuning.in_use()
        recipe = {
            k: v for k, v in values.items() if v is not None and k not in ("seeds", "spectral")
        }
        return {"recipe": recipe, "seed": self.key.seed}

    def finetuner(self) -> "Finetuner":
        from brainpro.training.finetune import Finetuner

        return Finetuner(self.context.workspace.home, self.benchmark, self.context.launcher)

    def fit(
        self, train: pl.DataFrame, validation: pl.DataFrame, folder: Path, callbacks: Callbacks
    ) -> tuple[Trained, Summary]:
        finetuner, seed = self.finetuner(), self.key.seed
        checkpoints = self.context.workspace.checkpoints(self.name)
        model, history = finetuner.train(
            lambda: self.initial(train), train, validation, seed, checkpoints, callbacks
        )
        model.save(folder)
        write_table(folder / HISTORY, history)
        facts = history.filter("chosen").drop("chosen").row(0, named=True)
        return Trained(finetuner, model, seed), facts

    def predictor(self) -> Trained:
        return Trained(self.finetuner(), self.load(), self.key.seed)


@dataclass(frozen=True)
class BrainProRun(NetworkRun):
    start: Path | Architecture  # a pretrained model, or from scratch
    standardise: bool
    kind = "finetuned"

    def inputs(self) -> Summary:
        start = self.start.name if isinstance(self.start, Path) else self.start
        inputs = {"start": start, **super().inputs()}
        return inputs | {"standardise": True} if self.standardise else inputs

    def initial(self, train: pl.DataFrame) -> "Classifier":
        from brainpro.training.finetune import initial_classifier

        return initial_classifier(self.start, self.benchmark, self.standardise)

    def load(self) -> "Classifier":
        from brainpro_core import Classifier

        return Classifier.load(self.built().path)

    def describe(self, folder: Path, splits: Splits, predictions: pl.DataFrame) -> None:
        describe_fold(folder, self.key, self.context, self.start, splits, predictions)


@dataclass(frozen=True)
class BaselineRun(NetworkRun):
    network: Network
    project: str
    code_version: str | None
    kind = "networks"

    @property
    def users_code(self) -> str | None:
        return self.network.factory

    def inputs(self) -> Summary:
        network = self.network.model_dump(exclude={"finetuning"})
        return network | {"code": self.code_version} | super().inputs()

    def initial(self, train: pl.DataFrame) -> "Trainable":
        from brainpro.models.external import FixedCap

        home, samples = self.context.workspace.home, self.benchmark.windows.samples
        some = train.gather_every(max(1, len(train) // WINDOWS_FOR_THE_SCALE))
        size = np.median([window.std(1).mean() for window, _ in windows_of(home, some)])
        return FixedCap(
            self.network,
            self.project,
            cap=tuple(sites_of(home, train).tolist()),
            scale=float(size) / MICROVOLTS_PER_UNIT or 1,
            samples=self.finetuning.crop_samples(samples) or samples,
            classes=len(self.benchmark.classes),
        )

    def load(self) -> "Trainable":
        from brainpro.models.external import FixedCap

        return FixedCap.load(self.built().path, self.network, self.project, self.key.seed)
