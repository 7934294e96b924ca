"""The fine-tuning loop. It is given training and validation windows, and never the test's."""

import copy
import math
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from brainpro.artifacts import Report
from brainpro.config.benchmark import Benchmark
from brainpro.config.recipes import Finetuning
from brainpro.evaluation.metrics import score
from brainpro.training.batches import Loader, passes
from brainpro.training.device import choose_device, precision
from brainpro.training.optimiser import Optimiser
from brainpro_core import Architecture, Head
from brainpro_core.classifier import Classifier, classification_loss, probabilities
from brainpro_core.model import BrainPro

REPORT_SECONDS = 45


def finetune(
    home: Path,
    start: Path | Architecture,
    benchmark: Benchmark,
    train: pl.DataFrame,
    validation: pl.DataFrame,
    seed: int,
    report: Report,
) -> tuple[Classifier, pl.DataFrame]:
    """Train from a pretrained model's folder, or from scratch on an architecture.

    Returns the classifier of the epoch with the best validation kappa, or AUROC for two classes,
    and every epoch's scores. The lower validation loss decides a tie.
    """
    recipe, device = benchmark.finetuning, choose_device()
    loader = Loader(home, device)
    torch.manual_seed(seed)
    model = _initial_model(start, benchmark).to(device)
    optimiser = Optimiser(model, recipe, math.ceil(len(train) / recipe.batch_size))
    metric = "auroc" if len(benchmark.classes) == 2 else "kappa"
    truth = validation["target"].to_numpy()

    history = []
    best_rank, best_epoch, best_weights = (-math.inf, -math.inf), 0, model.state_dict()
    reported = time.monotonic()
    for epoch in range(1, recipe.last_epoch + 1):
        model.train()
        total = torch.zeros((), device=device)
        order = np.random.default_rng([seed, epoch])
        for batch, rows in loader.batches(train, recipe.batch_size, order):
            targets = torch.tensor(rows["target"].to_list(), device=device)
            for part in passes(batch, model.architecture):
                with precision(device, recipe.mixed_precision):
                    logits = model(batch.select(part))
                loss = len(part) * classification_loss(
                    logits, targets[part], recipe.label_smoothing
                )
                (loss / len(batch)).backward()
                total += loss.detach()
            optimiser.step()

        logits = _logits(model, loader, validation, recipe)
        merit = score(metric, truth, probabilities(logits).numpy())
        validation_loss = classification_loss(logits, torch.tensor(truth), 0.0).item()
        history.append(
            {
                "epoch": epoch,
                "train_loss": total.item() / len(train),
                "validation_loss": validation_loss,
                "validation_score": merit,
            }
        )
        if time.monotonic() - reported > REPORT_SECONDS:
            report(f"epoch {epoch}/{recipe.last_epoch}, validation {metric} {merit:.3f}")
            reported = time.monotonic()
        if (merit, -validation_loss) > best_rank:
            best_rank, best_epoch = (merit, -validation_loss), epoch
            best_weights = copy.deepcopy(model.state_dict())

    model.load_state_dict(best_weights)
    return model.eval(), pl.DataFrame(history).with_columns(chosen=pl.col("epoch") == best_epoch)


def predict(
    home: Path, model: Classifier, index: pl.DataFrame, recipe: Finetuning
) -> NDArray[np.float64]:
    """(window, class) probabilities."""
    loader = Loader(home, next(model.parameters()).device)
    return probabilities(_logits(model, loader, index, recipe)).numpy()


def _initial_model(start: Path | Architecture, benchmark: Benchmark) -> Classifier:
    recipe = benchmark.finetuning
    head = Head(
        n_classes=len(benchmark.classes),
        n_times=benchmark.windows.samples,
        branches=tuple(recipe.branches or ()),
        pooling=recipe.pooling,
        hidden_factor=recipe.hidden_factor,
        dropout=recipe.dropout,
        linear_probe=recipe.linear_probe,
    )
    if isinstance(start, Architecture):
        return Classifier(start, head)
    return Classifier.from_pretrained(BrainPro.load(start), head)


@torch.no_grad()
def _logits(model: Classifier, loader: Loader, index: pl.DataFrame, recipe: Finetuning) -> Tensor:
    model.eval()
    logits = []
    for batch, _ in loader.batches(index, recipe.batch_size):
        with precision(batch.signal.device, recipe.mixed_precision):
            logits.append(model(batch))
    return torch.cat(logits).cpu()
