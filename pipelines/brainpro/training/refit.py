"""Fine-tuning on all the windows that there are, with none kept to validate on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from brainpro.config.benchmark import Benchmark
from brainpro.config.launcher import Launcher
from brainpro.models.linear import Linear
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
    """The model, and each epoch's loss."""
    recipe = benchmark.finetuning.model_copy(
        update={"stop_after": choices.epochs, "keep_last": True}
    )
    finetuner = Finetuner(home, benchmark.model_copy(update={"finetuning": recipe}), launcher)
    model, history = finetuner.train(initial, train, None, recipe.seeds[0], checkpoints, callbacks)
    assert isinstance(model, Classifier)
    if choices.spectral_share is not None:
        spectra = Linear.fit_spectra(home, train)
        model = with_spectral_head(model, spectra, choices.spectral_share)
    return model.cpu(), history.select("epoch", "train_loss")
