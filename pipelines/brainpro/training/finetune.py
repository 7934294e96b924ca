"""The fine-tuning loop. It is given training and validation windows, and never the test's."""

import copy
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from brainpro.config.benchmark import Benchmark
from brainpro.config.launcher import Launcher
from brainpro.errors import RunFailedError
from brainpro.metrics import choice_metric, score
from brainpro.models.arrays import Array
from brainpro.models.baselines import Calibrator
from brainpro.models.baselines.network import FixedCap
from brainpro.progress import Callbacks
from brainpro.training.augment import augmented
from brainpro.training.checkpoints import Checkpoints, Part
from brainpro.training.dataloader import Crops, Loader, Numbers, last_crop_starts
from brainpro.training.device import choose_device
from brainpro.training.distributed import Ranks
from brainpro.training.optimiser import Optimiser, Schedule
from brainpro.training.steps import Criterion, Stepper
from brainpro_core import Compact, Head
from brainpro_core.batch import MIN_ELECTRODES_TO_AVERAGE, Batch
from brainpro_core.classifier import Classifier, classification_loss, probabilities
from brainpro_core.config import Backbone
from brainpro_core.device import send
from brainpro_core.model import BrainPro

REPORT_SECONDS = 45
SCORES = ("train_loss", "validation_loss", "validation_score")
CALIBRATION_STEPS = 30
CALIBRATION_RATE_FACTOR = 0.25

Trainable = Classifier | FixedCap


class _Progress:
    """Every epoch's scores, and the weights of the best so far."""

    def __init__(self, epochs: int, keep_last: bool, device: torch.device) -> None:
        self._keep_last = keep_last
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
            raise RunFailedError(
                f"Training diverged in epoch {epoch}: the gradient is not finite. "
                "Lower learning_rate."
            )

    def best_epoch(self) -> int:
        """Return the first epoch with the best score. The lower validation loss decides a tie."""
        if self._keep_last:
            return len(self.scores)
        ranks = [(merit, -loss) for _, loss, merit in self.scores.tolist()]
        return 1 + ranks.index(max(ranks))

    def end_epoch(
        self, epoch: int, windows: int, loss: float, merit: float, model: Trainable
    ) -> None:
        scores = [self.sums[0].item() / windows, loss, merit]
        self.scores[epoch - 1] = self.scores.new_tensor(scores)
        self.sums.zero_()
        if self.best_epoch() == epoch:
            self.best = {name: tensor.clone() for name, tensor in model.state_dict().items()}

    def history(self) -> pl.DataFrame:
        epochs = pl.int_range(1, len(self.scores) + 1, eager=True).alias("epoch")
        scores = pl.DataFrame(self.scores.numpy(), SCORES, orient="row").fill_nan(None)
        return scores.insert_column(0, epochs).with_columns(chosen=epochs == self.best_epoch())


class Finetuner:
    """A torch model, BrainPro or a baseline, with the recipe that trains and runs it."""

    def __init__(
        self, model: Trainable, home: Path, benchmark: Benchmark, launcher: Launcher, seed: int
    ) -> None:
        self.model, self._seed = model, seed
        self._benchmark, self._recipe, self._launcher = benchmark, benchmark.finetuning, launcher
        self._ranks = Ranks(choose_device(launcher.for_finetuning().required_gpus))
        self._loader = Loader(home, self._ranks.device)
        self._stepper = Stepper(
            self._ranks, self._recipe.mixed_precision, launcher.windows_per_pass, launcher.compile
        )

    def fit(
        self,
        train: pl.DataFrame,
        validation: pl.DataFrame,
        folder: Path,
        callbacks: Callbacks,
    ) -> pl.DataFrame:
        """Train with checkpoints in `folder`, and return every epoch's scores.

        The model is left as of the epoch with the best validation kappa, or AUROC for two classes.
        With `keep_last`, `validation` may be empty. Seed torch before building the model, since
        dropout draws on from there.
        """
        recipe, launcher, device = self._recipe, self._launcher, self._ranks.device
        model = self.model.to(device)
        samples = self._benchmark.windows.samples
        # An epoch has as many crops of each window as would cover it.
        windows = len(train) * math.ceil(samples / (recipe.crop_samples(samples) or samples))
        # Another model may normalise over the batch, and so cannot take a last one of one window.
        has_lone_window = windows > 1 and windows % recipe.batch_size == 1
        used = windows - 1 if has_lone_window and isinstance(model, FixedCap) else windows
        steps = math.ceil(used / recipe.batch_size)
        epochs, last_epoch = recipe.epochs_for(windows)
        warmup = round(min(recipe.warmup_epochs, epochs / 2) * steps)
        optimiser = self._optimiser(recipe.learning_rate, epochs * steps, warmup)
        progress = _Progress(last_epoch, recipe.keep_last, device)
        parts: dict[str, Part] = {"model": model, "optimiser": optimiser, "progress": progress}
        checkpoints = Checkpoints(
            folder, launcher.checkpoint_minutes, self._ranks, callbacks, parts
        )
        if checkpoints.resume():
            callbacks.report(f"resuming after step {optimiser.steps}")
        metric, criterion = choice_metric(len(self._benchmark.classes)), self._criterion(train)
        self._stepper.report = callbacks.report

        reported = time.monotonic()
        for epoch in range(optimiser.steps // steps + 1, last_epoch + 1):
            model.train()
            rng = np.random.default_rng([self._seed, epoch])
            order, done = rng.permutation(windows)[:used] % len(train), optimiser.steps % steps
            for batch, targets in self._batches(train, recipe.batch_size, order, rng, done):
                progress.sums += self._step(optimiser, batch, targets, criterion)
                if optimiser.steps % steps == 0:
                    progress.require_finite(epoch)
                    loss, merit = self._validated(validation, metric)
                    progress.end_epoch(epoch, used, loss, merit, model)
                if checkpoints.due():
                    progress.require_finite(epoch)
                    checkpoints.save(optimiser.steps)
            if time.monotonic() - reported > REPORT_SECONDS:
                validated = f", validation {metric} {merit:.3f}" if len(validation) else ""
                callbacks.report(f"epoch {epoch}/{last_epoch}{validated}")
                reported = time.monotonic()

        model.load_state_dict(progress.best)
        model.eval()
        return progress.history()

    def logits(self, index: pl.DataFrame) -> Array:
        """Return logits from float32, as `predict` computes them."""
        return self._logits(index, mixed=False).double().numpy()

    def save(self, folder: Path) -> None:
        self.model.save(folder)

    def calibrator(self, train: pl.DataFrame) -> Calibrator:
        return partial(self._calibrated, train)

    def _validated(self, validation: pl.DataFrame, metric: str) -> tuple[float, float]:
        """Return the loss and the score."""
        if validation.is_empty():
            return math.nan, math.nan
        logits, truth = self._logits(validation), validation["target"].to_numpy()
        loss = classification_loss(logits, torch.tensor(truth), 0.0).item()
        return loss, score(metric, truth, probabilities(logits).numpy())

    def _calibrated(self, train: pl.DataFrame, own: pl.DataFrame) -> Self:
        """Train a copy for a few steps, in which one person's windows fill half of each batch."""
        torch.manual_seed(self._seed)
        rng, half = np.random.default_rng(self._seed), math.ceil(self._recipe.batch_size / 2)
        twin = copy.copy(self)
        twin._stepper = replace(self._stepper, route=None)
        twin.model = copy.deepcopy(self.model).to(self._ranks.device).train()
        rate = CALIBRATION_RATE_FACTOR * self._recipe.learning_rate
        optimiser = twin._optimiser(rate, CALIBRATION_STEPS, CALIBRATION_STEPS // 10)
        shape = (CALIBRATION_STEPS, half)
        drawn = [
            rng.integers(len(own), size=shape),
            len(own) + rng.integers(len(train), size=shape),
        ]
        both, order = pl.concat([own, train]), np.hstack(drawn).ravel()
        criterion = self._criterion(both[order])
        for batch, targets in self._batches(both, 2 * half, order, rng):
            twin._step(optimiser, batch, targets, criterion)
        return twin

    def _batches(
        self,
        train: pl.DataFrame,
        size: int,
        order: Numbers,
        rng: np.random.Generator,
        done: int = 0,
    ) -> Iterator[tuple[Batch, list[int]]]:
        """Yield training batches with their targets, cropped, and without the first `done`."""
        window, targets, crops = self._benchmark.windows.samples, train["target"].to_numpy(), None
        if crop := self._recipe.crop_samples(window):
            starts = rng.integers(last_crop_starts(train, window, crop)[order] + 1)
            crops = Crops(starts[done * size :], crop, self._benchmark.detrend)
        for batch, rows in self._loader.batches(train, size, order[done * size :], crops):
            yield batch, targets[rows].tolist()

    def _logits(self, index: pl.DataFrame, mixed: bool = True) -> Tensor:
        batches = self._loader.batches(index, self._recipe.batch_size)
        model = self.model.to(self._ranks.device).eval()
        logits = torch.cat(
            [self._stepper.classify(model, batch, mixed) for batch, _ in batches]
        ).cpu()
        if not logits.isfinite().all():
            raise RunFailedError(
                "Training diverged: the output is not finite. Lower learning_rate."
            )
        return logits

    def _optimiser(self, rate: float, steps: int, warmup: int) -> Optimiser:
        recipe = self._recipe
        schedule = Schedule(rate, recipe.final_learning_rate, steps, warmup)
        return Optimiser(self.model, schedule, recipe.weight_decay, recipe.max_gradient_norm)

    def _criterion(self, train: pl.DataFrame) -> Criterion:
        recipe = self._recipe
        return Criterion(recipe.label_smoothing, self._class_weights(train), recipe.smooth_binary)

    def _class_weights(self, train: pl.DataFrame) -> Tensor | None:
        if not self._recipe.balance_classes:
            return None
        counts = np.bincount(train["target"], minlength=len(self._benchmark.classes))
        if opposites := self._benchmark.mirror_targets:
            counts = counts + counts[opposites]
        return send((counts.mean() / counts.clip(1)).tolist(), self._ranks.device)

    def _step(
        self, optimiser: Optimiser, batch: Batch, targets: list[int], criterion: Criterion
    ) -> Tensor:
        recipe = self._recipe
        # By the step, so that a resumed run draws the same.
        rng = np.random.default_rng([self._seed, optimiser.steps, 1])
        batch, targets = augmented(batch, targets, recipe, rng, self._benchmark.mirror_targets)
        on_device = send(targets, self._ranks.device)
        return torch.stack(
            self._stepper.finetune(self.model, optimiser, batch, on_device, criterion)
        )


def head_of(benchmark: Benchmark, standardise: bool = False) -> Head:
    recipe, samples = benchmark.finetuning, benchmark.windows.samples
    return Head(
        n_classes=len(benchmark.classes),
        n_times=samples,
        branches=tuple(recipe.branches or ()),
        pooling=recipe.pooling,
        hidden_factor=recipe.hidden_factor,
        dropout=recipe.dropout,
        linear_probe=recipe.linear_probe,
        standardise=standardise,
        piece_samples=recipe.crop_samples(samples),
    )


def initial_classifier(
    start: Path | BrainPro | Backbone, benchmark: Benchmark, standardise: bool, electrodes: int
) -> Classifier:
    """Build an untrained classifier for so many electrodes, from a pretrained model or scratch."""
    head = head_of(benchmark, standardise)
    if isinstance(start, Compact):  # which scales its own input
        own = replace(start, average_reference=electrodes >= MIN_ELECTRODES_TO_AVERAGE)
        return Classifier(own, replace(head, branches=(), standardise=False))
    if isinstance(start, Backbone):
        return Classifier(start, head)
    pretrained = BrainPro.load(start) if isinstance(start, Path) else start
    if pretrained.single_encoder:
        head = replace(head, branches=())
    return Classifier.from_pretrained(pretrained, head, benchmark.finetuning.keep_positions)
