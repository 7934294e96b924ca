"""Fine-tuning on all the windows that there are, with none kept to validate on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import torch

from brainpro.config.benchmark import Benchmark
from brainpro.config.launcher import Launcher
from brainpro.models.baselines.linear import Linear
from brainpro.models.baselines.spectra import Spectra
from brainpro.models.spectral_head import with_spectral_head
from brainpro.progress import Callbacks
from brainpro.training.finetune import Finetuner
from brainpro_core import Classifier


@dataclass(frozen=True)
class Choices:
    """What validation would otherwise decide."""

    epochs: int
    spectral_share: float | None = None  # None: no spectral head


def train_on_all(
    home: Path,
    benchmark: Benchmark,
    launcher: Launcher,
    initial: Callable[[], Classifier],
    train: pl.DataFrame,
    choices: Choices,
    checkpoints: Path,
    callbacks: Callbacks,
) -> tuple[Classifier, pl.DataFrame]:
    """Train the model that `initial` builds, and return it with each epoch's loss."""
    recipe = benchmark.finetuning.model_copy(
        update={"stop_after": choices.epochs, "keep_last": True}
    )
    benchmark, seed = benchmark.model_copy(update={"finetuning": recipe}), recipe.seeds[0]
    torch.manual_seed(seed)
    model = initial()
    finetuner = Finetuner(model, home, benchmark, launcher, seed)
    history = finetuner.fit(train, None, checkpoints, callbacks)
    if choices.spectral_share is not None:
        spectra = Linear.fit_unvalidated(home, Spectra, train)
        model = with_spectral_head(model, spectra, choices.spectral_share)
    return model.cpu(), history.select("epoch", "train_loss")
