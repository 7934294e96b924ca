"""The pretraining model: a shared encoder, and an encoder and a decoder for each process."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from brainpro_core.batch import Batch, reassemble, rows_by
from brainpro_core.config import (
    PAPER_PROCESSES,
    SHARED,
    SIZES,
    Architecture,
    ObjectiveName,
    Process,
    require_distinct,
)
from brainpro_core.device import send, take
from brainpro_core.encoder import Decoder, Encoder
from brainpro_core.losses import reconstruction_loss, separation_loss
from brainpro_core.masking import apply_mask
from brainpro_core.objectives import OBJECTIVES
from brainpro_core.template import PATCH_SAMPLES, Cap
from brainpro_core.weights import read_model, write_model


class PretrainingOutput(NamedTuple):
    """The rebuilt signal, (window, channel, time), and each window's losses."""

    reconstruction: Tensor
    reconstruction_loss: Tensor
    separation_loss: Tensor

    @property
    def loss(self) -> Tensor:
        return (self.reconstruction_loss + self.separation_loss).mean()


class BrainPro(nn.Module):
    """The pretraining model. With `standardise`, it takes windows from `Batch.standardised`.

    With `single_encoder`, the shared encoder is the only one, and each decoder reads it alone.
    With `encoders_only` it can encode and be fine-tuned, but not pretrained further.
    """

    priors: Tensor

    def __init__(
        self,
        architecture: Architecture = SIZES["base"],
        processes: Sequence[Process] = PAPER_PROCESSES,
        standardise: bool = False,
        single_encoder: bool = False,
        encoders_only: bool = False,
        objective: ObjectiveName = "signal",
    ) -> None:
        super().__init__()
        require_distinct([process.name for process in processes], "processes")
        self.architecture = architecture
        self.processes = tuple(processes)
        self.standardise, self.single_encoder = standardise, single_encoder
        # Encoder and decoder `i` belong to `y_proc == i`. The last encoder is the shared one.
        self.branches = (*(each.name for each in processes if not single_encoder), SHARED)
        self.encoders = nn.ModuleList(Encoder(architecture) for _ in self.branches)
        self.objective_name, self.objective = objective, OBJECTIVES[objective]()
        self.decoders = nn.ModuleList(
            Decoder(architecture, 1 if single_encoder else 2, self.objective.widths)
            for _ in (() if encoders_only else processes)
        )
        self.mask_token = nn.Parameter(torch.zeros(PATCH_SAMPLES))
        priors = torch.tensor([process.prior for process in processes])
        self.register_buffer("priors", priors, persistent=False)

    def encoder(self, branch: str) -> nn.Module:
        if branch not in self.branches:
            raise ValueError(f"No branch {branch!r}: this model has {', '.join(self.branches)}.")
        return self.encoders[self.branches.index(branch)]

    @torch.no_grad()
    def encode(self, signal: Any, ch_names: Sequence[str]) -> dict[str, Tensor]:
        """Return each branch's tokens, of shape (batch, time / 20, width), by the branch's name.

        `signal` is a tensor or array of shape (batch, channels, time), at 200 Hz, in microvolts
        divided by 100.
        """
        batch = Batch.from_names(torch.as_tensor(signal).to(self.mask_token), ch_names)
        if self.standardise:
            batch = batch.standardised()
        return {branch: self.encoder(branch)(batch) for branch in self.branches}

    def forward(
        self,
        batch: Batch,
        y_proc: Sequence[int],
        mask: Tensor,
        epoch: int,
        filter_rows: Sequence[Cap] | None = None,
    ) -> PretrainingOutput:
        """Rebuild a masked batch of any mix of caps and processes, as it is given.

        A branch that no window belongs to stays out of the graph. Its gradients remain None, so
        an optimiser moves it neither by weight decay nor by momentum. `filter_rows` are the sites
        whose filters the electrodes look up, if not their own.
        """
        if not self.decoders:
            raise ValueError("This model has no decoders, so it cannot rebuild a signal.")
        if len(y_proc) != len(batch) or not all(0 <= y < len(self.processes) for y in y_proc):
            raise ValueError(f"y_proc needs a value from 0 to {len(self.processes) - 1} a window.")
        masked = apply_mask(batch, mask, self.mask_token)
        if filter_rows:
            masked = replace(masked, caps=tuple(filter_rows))
        tokens = shared = self.encoder(SHARED)(masked)
        groups = rows_by(y_proc)
        order = list(groups.values())
        separation = torch.zeros(len(batch), device=shared.device)
        if not self.single_encoder:
            own = [self.encoders[process](masked.select(rows)) for process, rows in groups.items()]
            active = reassemble(own, order)
            separation = self._separation(masked, y_proc, shared, active)
            tokens = torch.cat([active, shared], dim=-1)

        outputs = [
            self._rebuild(process, take(tokens, rows), batch.select(rows), epoch)
            for process, rows in groups.items()
        ]
        rebuilt, loss = (reassemble(parts, order) for parts in zip(*outputs, strict=True))
        return PretrainingOutput(rebuilt, loss, separation)

    def _separation(
        self, masked: Batch, y_proc: Sequence[int], shared: Tensor, active: Tensor
    ) -> Tensor:
        separation = separation_loss(shared, active)
        for process in range(len(self.processes)):
            if rows := [row for row, y in enumerate(y_proc) if y != process]:
                with torch.no_grad():
                    inactive = self.encoders[process](masked.select(rows))
                loss = separation_loss(take(active, rows), inactive)
                separation = separation.index_add(0, send(rows, loss.device), loss)
        return separation

    def _rebuild(
        self, process: int, tokens: Tensor, target: Batch, epoch: int
    ) -> tuple[Tensor, Tensor]:
        sites = target.sites()
        predicted = self.decoders[process](tokens, sites)
        loss = self.reconstruction_loss(predicted, target, self.priors[process][sites], epoch)
        return predicted["output"] * (sites >= 0)[..., None], loss

    def reconstruction_loss(
        self, predicted: Mapping[str, Tensor], target: Batch, prior: Tensor, epoch: int | Tensor
    ) -> Tensor:
        """Return each window's loss, over all of the objective's targets."""
        wanted, present = self.objective(target), target.sites() >= 0
        losses = [
            weight * reconstruction_loss(predicted[name] - wanted[name], prior, present, epoch)
            for name, weight in self.objective.weights.items()
        ]
        return torch.stack(losses).sum(0)

    def save(self, folder: str | Path) -> None:
        options = {
            "standardise": self.standardise,
            "single_encoder": self.single_encoder,
            "objective": self.objective_name,
        }
        settings = {
            "architecture": asdict(self.architecture),
            "processes": [asdict(process) for process in self.processes],
            "options": options if self.decoders else options | {"encoders_only": True},
        }
        write_model(folder, "pretrained", self, settings)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        description, tensors = read_model(folder, "pretrained")
        processes = [Process(p["name"], tuple(p["prefixes"])) for p in description["processes"]]
        architecture = Architecture(**description["architecture"])
        model = cls(architecture, processes, **description.get("options", {}))
        model.load_state_dict(tensors)
        return model.eval()
