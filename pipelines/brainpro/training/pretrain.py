"""The pretraining loop."""

import math
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch import Tensor

from brainpro.artifacts import Report
from brainpro.config.recipes import Model, Pretraining
from brainpro.training.batches import Loader, passes
from brainpro.training.device import choose_device, describe, precision
from brainpro.training.optimiser import Optimiser
from brainpro_core.batch import Batch
from brainpro_core.masking import masked_mean_square, random_mask
from brainpro_core.model import BrainPro

BETAS = (0.9, 0.98)
REPORT_SECONDS = 30
HISTORY_COLUMNS = {
    "epoch": pl.Int64,
    "step": pl.Int64,
    "reconstruction": pl.Float64,
    "separation": pl.Float64,
    "held_out_masked_error": pl.Float64,
    "held_out_zero_fill_error": pl.Float64,
}


def pretrain(
    home: Path,
    train: pl.DataFrame,
    held_out: pl.DataFrame,
    settings: Model,
    recipe: Pretraining,
    report: Report,
) -> tuple[BrainPro, pl.DataFrame]:
    """The model after its last epoch, and every step's losses.

    The last step of each epoch also has the errors on held-out recordings.
    """
    device = choose_device()
    loader = Loader(home, device)
    torch.manual_seed(recipe.seed)
    model = BrainPro(settings.core_architecture(), settings.core_processes()).to(device)
    steps = math.ceil(len(train) / recipe.batch_size)
    optimiser = Optimiser(model, recipe, steps, recipe.warmup_epochs, BETAS)
    masks = torch.Generator().manual_seed(recipe.seed)
    report(f"{len(train)} windows, {optimiser.total_steps} steps, on {describe(device)}")

    history = []
    started = reported = time.monotonic()

    def progress() -> str:
        done, total = optimiser.steps, optimiser.total_steps
        left = timedelta(seconds=round((time.monotonic() - started) * (total - done) / done))
        return f"step {done}/{total}, {left} left"

    for epoch in range(recipe.epochs):
        losses = torch.zeros(steps, 2, device=device)
        order = np.random.default_rng([recipe.seed, epoch])
        for step, (batch, rows) in enumerate(loader.batches(train, recipe.batch_size, order)):
            mask, y_proc = random_mask(batch, masks, recipe.mask_ratio), rows["y_proc"].to_list()
            losses[step] = train_step(model, optimiser, batch, y_proc, mask, epoch, recipe)
            if time.monotonic() - reported > REPORT_SECONDS:
                so_far = losses.sum() / (step + 1)
                report(f"epoch {epoch + 1}: loss {so_far:.4f} so far ({progress()})")
                reported = time.monotonic()

        masked, zeros = masked_errors(model, loader, held_out, recipe)
        for step, pair in enumerate(losses.tolist(), start=1):
            errors = (masked, zeros) if step == steps else (None, None)
            history.append((epoch + 1, epoch * steps + step, *pair, *errors))
        reconstruction, separation = losses.mean(0).tolist()
        against = ""
        if masked and zeros:
            against = f", held-out masked error {masked / zeros:.0%} of zero fill"
        report(
            f"epoch {epoch + 1}/{recipe.epochs}: reconstruction {reconstruction:.4f}, "
            f"separation {separation:.4f}{against} ({progress()})"
        )
        reported = time.monotonic()
    return model, pl.DataFrame(history, HISTORY_COLUMNS, orient="row")


def train_step(
    model: BrainPro,
    optimiser: Optimiser,
    batch: Batch,
    y_proc: Sequence[int],
    mask: Tensor,
    epoch: int,
    recipe: Pretraining,
) -> Tensor:
    """One update. Returns the batch's mean reconstruction and separation losses."""
    sums = batch.signal.new_zeros(2)
    for rows in passes(batch, model.architecture):
        with precision(batch.signal.device, recipe.mixed_precision):
            output = model(batch.select(rows), [y_proc[row] for row in rows], mask[rows], epoch)
        losses = torch.stack([output.reconstruction_loss.sum(), output.separation_loss.sum()])
        (losses.sum() / len(batch)).backward()
        sums += losses.detach()
    optimiser.step()
    return sums / len(batch)


@torch.no_grad()
def masked_errors(
    model: BrainPro, loader: Loader, index: pl.DataFrame, recipe: Pretraining
) -> tuple[float, float] | tuple[None, None]:
    """Mean squared error on masked patches: the model's, and that of filling them with zeros.

    The masks are the same at every call, so that epochs compare.
    """
    if index.is_empty():
        return None, None
    masks = torch.Generator().manual_seed(recipe.seed + 1)
    rebuilt, zeros = [], []
    for batch, rows in loader.batches(index, recipe.batch_size):
        mask = random_mask(batch, masks, recipe.mask_ratio)
        with precision(batch.signal.device, recipe.mixed_precision):
            output = model(batch, rows["y_proc"].to_list(), mask, epoch=0)
        rebuilt.append(masked_mean_square(output.reconstruction - batch.signal, mask))
        zeros.append(masked_mean_square(batch.signal, mask))
    return torch.cat(rebuilt).mean().item(), torch.cat(zeros).mean().item()
