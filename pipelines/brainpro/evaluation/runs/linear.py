"""Runs without a training loop: chance, the linear models, and a network joined with one."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from brainpro.artifacts import Summary
from brainpro.config.rows import SPECTRA
from brainpro.evaluation.predictors import Chance, Ensemble, Predictor
from brainpro.evaluation.runs.base import FittedRun, Run, Splits
from brainpro.evaluation.runs.networks import BrainProRun
from brainpro.progress import Callbacks
from brainpro.store.index import HISTORY

if TYPE_CHECKING:
    from brainpro.models.linear import Linear


class ChanceRun(FittedRun):
    kind = "chance"

    def fit(
        self, train: pl.DataFrame, validation: pl.DataFrame, folder: Path, callbacks: Callbacks
    ) -> tuple[Predictor, Summary]:
        return self.predictor(), {}

    def predictor(self) -> Chance:
        return Chance(len(self.context.benchmark.classes))


class LinearRun(FittedRun):
    @property
    def kind(self) -> str:
        return "spectra" if self.key.model == SPECTRA else self.key.model

    def fit(
        self, train: pl.DataFrame, validation: pl.DataFrame, folder: Path, callbacks: Callbacks
    ) -> tuple[Predictor, Summary]:
        from brainpro.models.linear import Linear

        model = Linear.fit(self.context.workspace.home, self.key.model, train, validation)
        model.save(folder)
        return model, model.choices()

    def predictor(self) -> "Linear":
        from brainpro.models.linear import Linear

        return Linear.load(self.context.workspace.home, self.key.model, self.built().path)


@dataclass(frozen=True)
class CombinedRun(FittedRun):
    """BrainPro with its spectral head, saved as one classifier."""

    network: BrainProRun
    spectra: LinearRun
    kind = "finetuned"

    @property
    def needs(self) -> tuple[Run, ...]:
        return self.network, self.spectra

    def fit(
        self, train: pl.DataFrame, validation: pl.DataFrame, folder: Path, callbacks: Callbacks
    ) -> tuple[Predictor, Summary]:
        from brainpro.models.spectral_head import chosen_share, with_spectral_head

        network, spectra = self.network.predictor(), self.spectra.predictor()
        logits = (each.logits(validation) for each in (network, spectra))
        share, merit = chosen_share(validation["target"].to_numpy(), *logits)
        model = with_spectral_head(self.network.load(), spectra, share)
        model.save(folder)
        shutil.copy(self.network.built().path / HISTORY, folder)
        return replace(network, model=model), {"spectral_share": share, "validation_score": merit}

    def describe(self, folder: Path, splits: Splits, predictions: pl.DataFrame) -> None:
        self.network.describe(folder, splits, predictions)

    def predictor(self) -> Ensemble:
        share = self.built().summary["spectral_share"]
        return Ensemble(self.network.predictor(), self.spectra.predictor(), share)
