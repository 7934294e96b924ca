"""Pretraining's losses on held-out recordings, for each dataset."""

import numpy as np
import torch
from torch import Tensor

from brainpro.training.batches import Loader
from brainpro.training.sampler import Catalogue, Numbers
from brainpro.training.steps import Stepper
from brainpro_core.batch import Batch
from brainpro_core.masking import masked_mean_square, seeded_mask
from brainpro_core.model import BrainPro
from brainpro_core.transfer import send

FIGURES = ("reconstruction", "separation", "masked_error", "zero_fill_error")
BATCH_SIZE = 64


@torch.no_grad()
def validate(
    model: BrainPro, stepper: Stepper, loader: Loader, held_out: Catalogue, mask_ratio: float
) -> Tensor:
    """For each dataset, its number of windows and then the mean of each of `FIGURES`.

    So that epochs and runs compare, a window's mask never changes and all sites weigh the same.
    """
    ranks = stepper.ranks

    def load(windows: Numbers) -> tuple[Batch, Tensor]:
        batch = loader.read(held_out.places(windows))
        return batch, seeded_mask(batch, windows.tolist(), mask_ratio)

    sums = torch.zeros(len(held_out.datasets), 1 + len(FIGURES), device=ranks.device).double()
    for total, dataset in zip(sums, held_out.datasets, strict=True):
        own = held_out.windows_of(dataset)[ranks.own :: ranks.count]
        parts = (own[start : start + BATCH_SIZE] for start in range(0, len(own), BATCH_SIZE))
        for windows, (batch, mask) in loader.ahead(load, parts):
            y_proc = np.array([source.y_proc for source in held_out.sources(windows)])
            on_device = batch.to(ranks.device)
            for rows in stepper.passes(on_device, model.architecture):
                part, hidden = on_device.select(rows), send(mask[rows], ranks.device)
                with stepper.precision():
                    rebuilt, *losses = model(part, y_proc[rows].tolist(), hidden, epoch=0)
                errors = [masked_mean_square(guess - part.signal, hidden) for guess in (rebuilt, 0)]
                total += torch.stack([torch.ones_like(losses[0]), *losses, *errors]).sum(1)
    sums = ranks.add(sums.cpu())
    return torch.cat([sums[:, :1], sums[:, 1:] / sums[:, :1]], dim=1)
