"""One training step. After the first, none waits for the device. It needs no more than torch."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro.training.device import precision
from brainpro.training.distributed import Ranks
from brainpro.training.fast_route import WINDOWS_CHECKED, FastRoute, Loss, fixed_size
from brainpro.training.graphs import RouteError
from brainpro.training.optimiser import Optimiser
from brainpro_core import Architecture, kernels
from brainpro_core.batch import Batch
from brainpro_core.classifier import Classifier, classification_loss
from brainpro_core.config import SHARED, Backbone
from brainpro_core.device import send, take
from brainpro_core.kernels import plain_route
from brainpro_core.model import BrainPro
from brainpro_core.template import Cap

if TYPE_CHECKING:
    from brainpro.models.baselines.network import FixedCap

# Values in one activation of a pass.
CPU_PASS_VALUES = 2**23
GPU_PASS_VALUES = 2**30
# For each such value, the plain route keeps up to 96 bytes and the kernels 22, or 44 in float32.
# Each needs room to work, too.
PLAIN_BYTES_PER_VALUE, FAST_BYTES_PER_VALUE = 256, 96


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


@dataclass(frozen=True, eq=False)
class Criterion:
    """The settings of fine-tuning's loss."""

    label_smoothing: float
    class_weights: Tensor | None = None
    smooth_binary: bool = False

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return the sum of the windows' losses."""
        if self.smooth_binary and logits.shape[1] == 1:  # only two logits are smoothed
            logits = F.pad(logits, (1, 0))
        return len(logits) * classification_loss(
            logits, targets, self.label_smoothing, self.class_weights
        )


@dataclass
class Stepper:
    """The steps of one run. On a GPU they take the fast route, until it fails or is not `fast`."""

    ranks: Ranks
    mixed_precision: bool = True
    windows_per_pass: int | None = None
    fast: bool = True
    report: Callable[[str], object] = warnings.warn
    route: FastRoute | None = None
    _route_key: object = None

    def passes(self, batch: Batch, architecture: Backbone | None) -> list[range]:
        """Split a batch's rows, so that a step's memory does not grow with the batch size.

        Any encoder but the paper's takes them whole, since it may normalise over the batch.
        """
        if not isinstance(architecture, Architecture):
            return [range(len(batch))]
        _, channels, samples = batch.signal.shape
        features, budget = architecture.temporal_features, CPU_PASS_VALUES
        if batch.signal.is_cuda:
            memory = torch.cuda.get_device_properties(batch.signal.device).total_memory
            each = FAST_BYTES_PER_VALUE if self.route else PLAIN_BYTES_PER_VALUE
            # The kernels pad both.
            features, channels, budget = max(features, 16), 64, min(GPU_PASS_VALUES, memory // each)
        values = features * max(channels, 2 * architecture.filters) * samples
        size = self.windows_per_pass or max(1, budget // values)
        return [range(len(batch))[start : start + size] for start in range(0, len(batch), size)]

    @contextmanager
    def forward(self, mixed: bool = True) -> Iterator[None]:
        """Set the precision and the route of a forward pass."""
        with (
            precision(self.ranks.device, self.mixed_precision and mixed),
            plain_route(not self.fast),
        ):
            yield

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
        device, used = self.ranks.device, _used_parameters(model, y_proc)
        losses = torch.zeros(len(y_proc), 2, device=device)
        if local:
            own = [y_proc[place] for place in local.places]
            factors = send([each / len(y_proc) for each in weights], device)

            def plain(rows: range) -> tuple[Tensor, Tensor]:
                batch, mask, filter_rows = local.part(rows)
                output = model(batch, own[rows.start : rows.stop], mask, epoch, filter_rows)
                both = torch.stack([output.reconstruction_loss, output.separation_loss], dim=1)
                return (both * factors).sum(), both

            def inputs(rows: range) -> tuple[Tensor, ...]:
                batch, mask, filter_rows = local.part(rows)
                batch = fixed_size(batch)
                mask = F.pad(mask, (0, 0, 0, batch.signal.shape[1] - mask.shape[1]))
                sites = batch.sites()
                looked_up = (
                    Batch(batch.signal, tuple(filter_rows)).sites() if filter_rows else sites
                )
                numbers = send([*own[rows.start : rows.stop], epoch], device)
                return batch.signal, sites, looked_up, mask, numbers[:-1], numbers[-1], factors

            parts = self._backward(
                model, local.batch, plain, partial(_pretraining_loss, model), inputs
            )
            losses.index_copy_(0, send(local.places, device), torch.cat(parts))
            if self.route and len(set(y_proc)) < len(model.processes):
                # A graph gives an idle branch zeros, which AdamW would not pass over.
                for each in set(model.parameters()) - set(used):
                    each.grad = None
        return self.ranks.all_reduce_gradients(used, losses), optimiser.step()

    def finetune(
        self,
        model: "Classifier | FixedCap",
        optimiser: Optimiser,
        batch: Batch,
        targets: Tensor,
        criterion: Criterion,
    ) -> tuple[Tensor, Tensor]:
        """Take one step, and return the sum of the windows' losses, and the gradient's norm."""
        factor = send([1 / len(batch)], self.ranks.device)[0]

        def plain(rows: range) -> tuple[Tensor, Tensor]:
            loss = criterion(model(batch.select(rows)), take(targets, rows))
            return loss * factor, loss

        def fast(
            signal: Tensor, sites: Tensor, own: Tensor, factor: Tensor
        ) -> tuple[Tensor, Tensor]:
            loss = criterion(model(Batch.from_sites(signal, sites)), own)
            return loss * factor, loss

        def inputs(rows: range) -> tuple[Tensor, ...]:
            part = fixed_size(batch.select(rows))
            return part.signal, part.sites(), take(targets, rows), factor

        # A user's model may do what a graph cannot hold.
        loss = fast if isinstance(model, Classifier) else None
        parts = self._backward(model, batch, plain, loss, inputs, criterion)
        return torch.stack(parts).sum(), optimiser.step()

    @torch.no_grad()
    def classify(self, model: "Classifier | FixedCap", batch: Batch, mixed: bool = True) -> Tensor:
        with self.forward(mixed):
            passes = self.passes(batch, model.architecture)
            return torch.cat([model(batch.select(rows)) for rows in passes])

    def _backward(
        self,
        model: "BrainPro | Classifier | FixedCap",
        batch: Batch,
        plain: Callable[[range], tuple[Tensor, Tensor]],
        fast: Loss | None,
        inputs: Callable[[range], tuple[Tensor, ...]],
        settings: object = None,
    ) -> list[Tensor]:
        """Give the parameters a batch's gradients, and return each pass's losses.

        `plain` takes some rows. `fast` is the same loss, of the tensors that `inputs` gives.
        """
        if fast and self.fast and kernels.on_gpu(batch.signal):
            try:
                if not self.route or self._route_key != (model, settings):
                    self.route = FastRoute(model, fast, self.forward)
                    self._route_key = model, settings
                    few = range(len(batch))[:WINDOWS_CHECKED]
                    self.route.require_agreement(inputs(few), partial(plain, few))
                passes = self.passes(batch, model.architecture)
                return [self.route.accumulate(inputs(rows), len(passes) == 1) for rows in passes]
            except (RouteError, RuntimeError) as error:
                self.fast, self.route = False, None
                model.zero_grad()
                why = str(error).partition("\n")[0]
                self.report(
                    f"training takes the slow, plain route, since the fast one failed: {why}"
                )
        parts = []
        for rows in self.passes(batch, model.architecture):
            with self.forward():
                total, losses = plain(rows)
            total.backward()
            parts.append(losses.detach())
        return parts


def _pretraining_loss(model: BrainPro, *inputs: Tensor) -> tuple[Tensor, Tensor]:
    from brainpro_core.any_mix import pretraining_losses

    signal, sites, filter_rows, mask, y_proc, epoch, factors = inputs
    both = pretraining_losses(
        model, Batch.from_sites(signal, sites), y_proc, mask, epoch, filter_rows
    )
    return (both * factors).sum(), both


def _used_parameters(model: BrainPro, y_proc: Sequence[int]) -> list[nn.Parameter]:
    parts = [model.decoders] if model.single_encoder else [model.encoders, model.decoders]
    own = [part[y] for y in sorted(set(y_proc)) for part in parts]
    modules = [model.encoder(SHARED), *own]
    return [model.mask_token, *(each for module in modules for each in module.parameters())]
