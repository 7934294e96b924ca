"""One training step. Nothing here waits for the device, or needs more than torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from brainpro.training.device import precision
from brainpro.training.distributed import Ranks
from brainpro.training.optimiser import Optimiser
from brainpro_core import Architecture
from brainpro_core.batch import Batch
from brainpro_core.classifier import Classifier, classification_loss
from brainpro_core.config import SHARED, Backbone
from brainpro_core.device import send, take
from brainpro_core.model import BrainPro
from brainpro_core.template import Cap

if TYPE_CHECKING:
    from brainpro.models.baselines.network import FixedCap

# Values in one activation of a pass.
CPU_PASS_VALUES = 2**23
GPU_PASS_VALUES = 2**28
# A pass keeps 64 bytes for each such value in bfloat16 and 96 in float32, and needs room to work.
GPU_BYTES_PER_VALUE = 256


@dataclass(frozen=True)
class LocalBatch:
    """One rank's part of a step: the windows at `places` in the whole batch."""

    places: Sequence[int]
    batch: Batch
    mask: Tensor
    filter_rows: Sequence[Cap] | None = None

    def to(self, device: torch.device) -> "LocalBatch":
        return replace(self, batch=self.batch.to(device), mask=send(self.mask, device))

    def part(self, rows: range) -> tuple[Batch, Tensor, Sequence[Cap] | None]:
        filter_rows = self.filter_rows and self.filter_rows[rows.start : rows.stop]
        return self.batch.select(rows), take(self.mask, rows), filter_rows


@dataclass(frozen=True)
class Stepper:
    ranks: Ranks
    mixed_precision: bool = True
    windows_per_pass: int | None = None

    def passes(self, batch: Batch, architecture: Backbone | None) -> list[range]:
        """Split a batch's rows, so that a step's memory does not grow with the batch size.

        Any encoder but the paper's takes them whole, since it may normalise over the batch.
        """
        if not isinstance(architecture, Architecture):
            return [range(len(batch))]
        _, channels, samples = batch.signal.shape
        values = architecture.temporal_features * max(channels, 2 * architecture.filters) * samples
        budget = CPU_PASS_VALUES
        if batch.signal.is_cuda:
            memory = torch.cuda.get_device_properties(batch.signal.device).total_memory
            budget = min(GPU_PASS_VALUES, memory // GPU_BYTES_PER_VALUE)
        size = self.windows_per_pass or max(1, budget // values)
        return [range(len(batch))[start : start + size] for start in range(0, len(batch), size)]

    def precision(self) -> torch.autocast:
        return precision(self.ranks.device, self.mixed_precision)

    def pretrain(
        self,
        model: BrainPro,
        optimiser: Optimiser,
        y_proc: Sequence[int],
        local: LocalBatch | None,
        epoch: int,
        weights: tuple[float, float] = (1, 1),
    ) -> tuple[Tensor, Tensor]:
        """Take one step, given `y_proc` for the whole batch. A rank with no windows takes part.

        Returns every window's reconstruction and separation loss, and the gradient's norm. The
        two losses count by their `weights`.
        """
        device = self.ranks.device
        losses = torch.zeros(len(y_proc), 2, device=device)
        if local:
            for rows in self.passes(local.batch, model.architecture):
                places = [local.places[row] for row in rows]
                own = [y_proc[place] for place in places]
                batch, mask, filter_rows = local.part(rows)
                with self.precision():
                    output = model(batch, own, mask, epoch, filter_rows)
                both = torch.stack([output.reconstruction_loss, output.separation_loss], dim=1)
                ((both * send(weights, device)).sum() / len(y_proc)).backward()
                losses.index_copy_(0, send(places, device), both.detach())
        losses = self.ranks.all_reduce_gradients(_used_parameters(model, y_proc), losses)
        return losses, optimiser.step()

    def finetune(
        self,
        model: "Classifier | FixedCap",
        optimiser: Optimiser,
        batch: Batch,
        targets: Tensor,
        label_smoothing: float,
        class_weights: Tensor | None = None,
        smooth_binary: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """Take one step, and return the sum of the windows' losses, and the gradient's norm."""
        total = torch.zeros((), device=self.ranks.device)
        for rows in self.passes(batch, model.architecture):
            with self.precision():
                logits = model(batch.select(rows))
            if (
                smooth_binary and logits.shape[1] == 1
            ):  # as two logits, which the paper does not smooth
                logits = nn.functional.pad(logits, (1, 0))
            own = take(targets, rows)
            loss = len(rows) * classification_loss(logits, own, label_smoothing, class_weights)
            (loss / len(batch)).backward()
            total += loss.detach()
        return total, optimiser.step()

    @torch.no_grad()
    def classify(self, model: "Classifier | FixedCap", batch: Batch) -> Tensor:
        with self.precision():
            passes = self.passes(batch, model.architecture)
            return torch.cat([model(batch.select(rows)) for rows in passes])


def _used_parameters(model: BrainPro, y_proc: Sequence[int]) -> list[nn.Parameter]:
    parts = [model.decoders] if model.single_encoder else [model.encoders, model.decoders]
    own = [part[y] for y in sorted(set(y_proc)) for part in parts]
    modules = [model.encoder(SHARED), *own]
    return [model.mask_token, *(each for module in modules for each in module.parameters())]
