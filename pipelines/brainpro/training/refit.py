"""Fine-tuning on all the windows that there are, with none kept to validate on."""

from pathlib import Path

import polars as pl
import torch

from brainpro.config.benchmark import Benchmark
from brainpro.config.launcher import Launcher
from brainpro.config.rows import has_spectral_head
from brainpro.models.arrays import sites_of
from brainpro.models.baselines.linear import Linear
from brainpro.models.baselines.spectra import Spectra
from brainpro.models.spectral_head import with_spectral_head
from brainpro.progress import Callbacks
from brainpro.training.finetune import Finetuner, initial_classifier
from brainpro_core import BrainPro, Classifier
from brainpro_core.config import Backbone


def train_on_all(
    home: Path,
    benchmark: Benchmark,
    launcher: Launcher,
    start: Path | BrainPro | Backbone,
    standardise: bool,
    train: pl.DataFrame,
    checkpoints: Path,
    callbacks: Callbacks,
) -> tuple[Classifier, pl.DataFrame]:
    """Train a classifier to the recipe's last epoch, and return it with each epoch's loss."""
    recipe = benchmark.finetuning.model_copy(update={"keep_last": True})
    benchmark, seed = benchmark.model_copy(update={"finetuning": recipe}), recipe.seeds[0]
    torch.manual_seed(seed)
    model = initial_classifier(start, benchmark, standardise, len(sites_of(home, train)))
    finetuner = Finetuner(model, home, benchmark, launcher, seed)
    history = finetuner.fit(train, train.clear(), checkpoints, callbacks)
    if has_spectral_head(recipe):
        model = with_spectral_head(model, Linear.fit(home, Spectra, train, train.clear()))
    return model.cpu(), history.select("epoch", "train_loss")
