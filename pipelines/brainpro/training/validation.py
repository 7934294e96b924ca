"""Pretraining's losses on held-out recordings, for each dataset."""

import numpy as np
import torch
from torch import Tensor

from brainpro.config.training import Pretraining
from brainpro.training.dataloader import Loader
from brainpro.training.pretrain_data import masked_batch
from brainpro.training.sampler import Catalogue, Numbers
from brainpro.training.steps import LocalBatch, Stepper
from brainpro_core.masking import masked_mean_square
from brainpro_core.model import BrainPro

FIGURES = ("reconstruction", "separation", "masked_error", "zero_fill_error")
BATCH_SIZE = 64


@torch.no_grad()
def validate(
    model: BrainPro, stepper: Stepper, loader: Loader, held_out: Catalogue, recipe: Pretraining
) -> Tensor:
    """Return for each dataset its number of windows, and then the mean of each of `FIGURES`.

    So that epochs and runs compare, a window's mask never changes and all sites weigh the same.
    """
    ranks = stepper.ranks

    def load(windows: Numbers) -> LocalBatch:
        batch = loader.read(held_out.places(windows))
        return masked_batch(recipe, range(len(batch)), batch, windows.tolist())

    sums = torch.zeros(len(held_out.datasets), 1 + len(FIGURES), device=ranks.device).double()
    for total, dataset in zip(sums, held_out.datasets, strict=True):
        own = held_out.windows_of(dataset)[ranks.rank :: ranks.world_size]
        parts = (own[start : start + BATCH_SIZE] for start in range(0, len(own), BATCH_SIZE))
        for windows, local in loader.ahead(load, parts):
            y_proc = np.array([source.y_proc for source in held_out.sources(windows)])
            on_device = local.to(ranks.device)
            for rows in stepper.passes(on_device.batch, model.architecture):
                part, hidden, filter_rows = on_device.part(rows)
                with stepper.forward():
                    rebuilt, *losses = model(part, y_proc[rows].tolist(), hidden, 0, filter_rows)
                errors = [masked_mean_square(guess - part.signal, hidden) for guess in (rebuilt, 0)]
                total += torch.stack([torch.ones_like(losses[0]), *losses, *errors]).sum(1)
    sums = ranks.all_reduce(sums.cpu())
    return torch.cat([sums[:, :1], sums[:, 1:] / sums[:, :1]], dim=1)
