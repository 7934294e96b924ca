"""Pretraining's figures: checked, kept for the model's tables, and sent to TensorBoard."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import polars as pl
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from brainpro.errors import BrainProError, abbreviate
from brainpro.text import printable
from brainpro.training.optimiser import Schedule
from brainpro.training.sampler import WindowOrigin
from brainpro.training.validation import FIGURES

# Reading a figure waits for the GPU, so they are read this many steps at a time.
UNREAD_STEPS = 50
LOSSES = ("reconstruction", "separation")
HELD_OUT = ("masked_error", "zero_fill_error")


class MetricsLogger:
    """A run's figures. Every rank keeps the same ones, so all stop at the same step."""

    def __init__(self, schedule: Schedule, epochs: int, datasets: Sequence[str]) -> None:
        self._schedule, self._datasets = schedule, datasets
        self._per_epoch = schedule.steps // epochs
        self._losses = torch.zeros(schedule.steps, len(LOSSES))
        self._validation = torch.zeros(epochs, len(datasets), 1 + len(FIGURES), dtype=torch.float64)
        self._unread: list[tuple[int, Sequence[WindowOrigin], Tensor, Tensor]] = []
        self._board: SummaryWriter | None = None

    def state_dict(self) -> dict[str, Tensor]:
        return {"losses": self._losses, "validation": self._validation}

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        self._losses, self._validation = tensors["losses"], tensors["validation"]

    def writing_to(self, folder: Path | None, steps_done: int) -> AbstractContextManager[object]:
        if folder:  # what a killed run wrote after its last checkpoint is dropped
            self._board = SummaryWriter(str(folder), purge_step=steps_done + 1)
        return self._board or nullcontext()

    def add_step(
        self, step: int, sources: Sequence[WindowOrigin], losses: Tensor, norm: Tensor
    ) -> None:
        """Record a step's losses and gradient norm. Steps count from 1."""
        self._unread.append((step, sources, losses, norm))
        if losses.is_cpu or len(self._unread) >= UNREAD_STEPS:
            self.settle()

    def settle(self) -> None:
        """Read the figures that wait, and stop the run at the first that is not finite."""
        for step, sources, losses, norm in self._unread:
            losses, size = losses.cpu(), norm.cpu()
            if not (losses.isfinite().all() and size.isfinite()):
                raise BrainProError(_diverged(step, sources, losses.isfinite().all(1).tolist()))
            self._losses[step - 1] = losses.mean(0)
            figures = dict(zip(LOSSES, self._losses[step - 1].tolist(), strict=True))
            figures |= {"gradient_norm": size.item(), "rate": self._schedule.rate_at(step - 1)}
            self._plot(step, {f"train/{name}": value for name, value in figures.items()})
        self._unread.clear()

    def flush(self) -> None:
        self.settle()
        if self._board:
            self._board.flush()

    def mean_losses(self, step: int) -> dict[str, float]:
        """Return the mean losses over the epoch so far."""
        self.settle()
        start = (step - 1) // self._per_epoch * self._per_epoch
        return dict(zip(LOSSES, self._losses[start:step].mean(0).tolist(), strict=True))

    def add_validation(self, epoch: int, table: Tensor) -> dict[str, float]:
        """Record an epoch's validation, and return its figures by name. Epochs count from 1."""
        self._validation[epoch - 1] = table
        figures = {
            f"held_out_{name}/{dataset}": value
            for dataset, (_, *values) in zip(self._datasets, table.tolist(), strict=True)
            for name, value in zip(FIGURES, values, strict=True)
        }
        if figures:
            overall = self._over_all_datasets().row(epoch - 1, named=True)
            figures |= {f"held_out_{name}": overall[f"held_out_{name}"] for name in FIGURES}
        self._plot(epoch * self._per_epoch, figures)
        return figures

    def _plot(self, step: int, figures: Mapping[str, float]) -> None:
        if self._board:
            for name, value in figures.items():
                self._board.add_scalar(name, value, step)

    def validation(self) -> pl.DataFrame:
        """Return the held-out figures, with a row for each epoch and dataset."""
        rows = [
            (epoch, epoch * self._per_epoch, dataset, round(windows), *values)
            for epoch, table in enumerate(self._validation.tolist(), start=1)
            for dataset, (windows, *values) in zip(self._datasets, table, strict=True)
        ]
        schema = {"epoch": int, "step": int, "dataset": str, "windows": int}
        return pl.DataFrame(rows, schema | dict.fromkeys(FIGURES, float), orient="row")

    def _over_all_datasets(self) -> pl.DataFrame:
        """Return a row for each epoch, in which every held-out window weighs the same."""
        weighted = (pl.col(FIGURES) * pl.col("windows")).sum() / pl.col("windows").sum()
        epochs = self.validation().group_by("step", maintain_order=True)
        return epochs.agg(weighted.name.prefix("held_out_"))

    def history(self) -> pl.DataFrame:
        """Return a row for each step. The last of each epoch has the held-out errors too."""
        steps = pl.int_range(len(self._losses), eager=True)
        history = pl.DataFrame({"epoch": steps // self._per_epoch + 1, "step": steps + 1})
        losses = pl.DataFrame(self._losses.double().numpy(), LOSSES, orient="row")
        overall = self._over_all_datasets().select("step", *(f"held_out_{k}" for k in HELD_OUT))
        return history.hstack(losses).join(overall, "step", "left", maintain_order="left")


def _diverged(step: int, sources: Sequence[WindowOrigin], finite: Sequence[bool]) -> str:
    at_fault = [source for source, fine in zip(sources, finite, strict=True) if not fine]
    names = sorted({f"{each.recording} of {each.dataset}" for each in at_fault or sources})
    return printable(
        f"Training diverged at step {step}: the {'loss' if at_fault else 'gradient'} is not finite "
        f"on {len(at_fault or sources)} of {len(sources)} windows, from "
        f"{abbreviate(names, most=5)}. If they hold extreme values, set "
        "preprocessing.windows.reject_uv or leave them out. Otherwise lower learning_rate."
    )
