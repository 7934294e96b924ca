"""The fine-tuning loop. It is given training and validation windows, and never the test's."""

import math
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from brainpro.config.benchmark import Benchmark
from brainpro.config.launcher import Launcher
from brainpro.errors import BrainProError
from brainpro.evaluation.metrics import score
from brainpro.launch.control import Control
from brainpro.training.batches import Loader
from brainpro.training.checkpoints import Checkpoints, Part
from brainpro.training.compiling import compile_if_worthwhile
from brainpro.training.device import choose_device
from brainpro.training.optimiser import Optimiser, Schedule
from brainpro.training.ranks import Ranks
from brainpro.training.steps import Stepper
from brainpro_core import Architecture, Head
from brainpro_core.classifier import Classifier, classification_loss, probabilities
from brainpro_core.model import BrainPro
from brainpro_core.transfer import send

REPORT_SECONDS = 45
SCORES = ("train_loss", "validation_loss", "validation_score")


class _Progress:
    """Every epoch's scores, and the weights of the best so far."""

    def __init__(self, epochs: int, device: torch.device) -> None:
        self.sums = torch.zeros(2, device=device)  # this epoch's losses and gradient norms
        self.scores = torch.full((epochs, len(SCORES)), -math.inf, dtype=torch.float64)
        self.best: dict[str, Tensor] = {}

    def state_dict(self) -> dict[str, Tensor]:
        return {"sums": self.sums, "scores": self.scores, **self.best}

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        self.best = dict(tensors)
        self.sums.copy_(self.best.pop("sums"))
        self.scores = self.best.pop("scores")

    def require_finite(self, epoch: int) -> None:
        if not self.sums.isfinite().all():
            raise BrainProError(
                f"Training diverged in epoch {epoch}: the gradient is not finite. "
                "Lower learning_rate."
            )

    def best_epoch(self) -> int:
        """The first with the best score. The lower validation loss decides a tie."""
        ranks = [(merit, -loss) for _, loss, merit in self.scores.tolist()]
        return 1 + ranks.index(max(ranks))

    def end_epoch(
        self, epoch: int, windows: int, loss: float, merit: float, model: Classifier
    ) -> None:
        scores = [self.sums[0].item() / windows, loss, merit]
        self.scores[epoch - 1] = self.scores.new_tensor(scores)
        self.sums.zero_()
        if self.best_epoch() == epoch:
            self.best = {name: tensor.clone() for name, tensor in model.state_dict().items()}

    def history(self) -> pl.DataFrame:
        epochs = pl.int_range(1, len(self.scores) + 1, eager=True).alias("epoch")
        scores = pl.DataFrame(self.scores.numpy(), SCORES, orient="row")
        return scores.insert_column(0, epochs).with_columns(chosen=epochs == self.best_epoch())


class Finetuner:
    def __init__(self, home: Path, benchmark: Benchmark, launcher: Launcher) -> None:
        self._benchmark, self._recipe, self._launcher = benchmark, benchmark.finetuning, launcher
        self._ranks = Ranks(choose_device(launcher.for_finetuning().required_gpus))
        self._loader = Loader(home, self._ranks.device)
        self._stepper = Stepper(
            self._ranks, self._recipe.mixed_precision, launcher.windows_per_pass
        )

    def train(
        self,
        start: Path | Architecture,
        train: pl.DataFrame,
        validation: pl.DataFrame,
        seed: int,
        folder: Path,
        control: Control,
    ) -> tuple[Classifier, pl.DataFrame]:
        """Train from a pretrained model's folder, or from scratch, with checkpoints in `folder`.

        Returns the classifier of the epoch with the best validation kappa, or AUROC for two
        classes, and every epoch's scores.
        """
        recipe, launcher, device = self._recipe, self._launcher, self._ranks.device
        torch.manual_seed(seed)
        model = _initial_model(start, head_of(self._benchmark)).to(device)
        steps = math.ceil(len(train) / recipe.batch_size)
        schedule = Schedule(recipe.learning_rate, recipe.final_learning_rate, recipe.epochs * steps)
        optimiser = Optimiser(model, schedule, recipe.weight_decay, recipe.max_gradient_norm)
        progress = _Progress(recipe.last_epoch, device)
        parts: dict[str, Part] = {"model": model, "optimiser": optimiser, "progress": progress}
        checkpoints = Checkpoints(folder, launcher.checkpoint_minutes, self._ranks, control, parts)
        if checkpoints.resume():
            control.report(f"resuming after step {optimiser.steps}")
        if launcher.compile:
            compile_if_worthwhile(model, device, recipe.last_epoch * len(train))
        metric = "auroc" if len(self._benchmark.classes) == 2 else "kappa"
        truth, smoothing = validation["target"].to_numpy(), recipe.label_smoothing

        reported = time.monotonic()
        for epoch in range(optimiser.steps // steps + 1, recipe.last_epoch + 1):
            model.train()
            order = np.random.default_rng([seed, epoch]).permutation(len(train))
            order = order[optimiser.steps % steps * recipe.batch_size :]
            for batch, rows in self._loader.batches(train, recipe.batch_size, order):
                targets = send(rows["target"].to_list(), device)
                step = self._stepper.finetune(model, optimiser, batch, targets, smoothing)
                progress.sums += torch.stack(step)
                if optimiser.steps % steps == 0:
                    progress.require_finite(epoch)
                    logits = self._logits(model, validation)
                    merit = score(metric, truth, probabilities(logits).numpy())
                    loss = classification_loss(logits, torch.tensor(truth), 0.0).item()
                    progress.end_epoch(epoch, len(train), loss, merit, model)
                if checkpoints.due():
                    progress.require_finite(epoch)
                    checkpoints.save(optimiser.steps)
            if time.monotonic() - reported > REPORT_SECONDS:
                control.report(
                    f"epoch {epoch}/{recipe.last_epoch}, validation {metric} {merit:.3f}"
                )
                reported = time.monotonic()

        model.load_state_dict(progress.best)
        return model.eval(), progress.history()

    def predict(self, model: Classifier, index: pl.DataFrame) -> NDArray[np.float64]:
        """(window, class) probabilities."""
        return probabilities(self._logits(model, index)).numpy()

    def _logits(self, model: Classifier, index: pl.DataFrame) -> Tensor:
        batches = self._loader.batches(index, self._recipe.batch_size)
        model.eval()
        return torch.cat([self._stepper.classify(model, batch) for batch, _ in batches]).cpu()


def head_of(benchmark: Benchmark) -> Head:
    recipe = benchmark.finetuning
    return Head(
        n_classes=len(benchmark.classes),
        n_times=benchmark.windows.samples,
        branches=tuple(recipe.branches or ()),
        pooling=recipe.pooling,
        hidden_factor=recipe.hidden_factor,
        dropout=recipe.dropout,
        linear_probe=recipe.linear_probe,
    )


def _initial_model(start: Path | Architecture, head: Head) -> Classifier:
    if isinstance(start, Architecture):
        return Classifier(start, head)
    return Classifier.from_pretrained(BrainPro.load(start), head)
