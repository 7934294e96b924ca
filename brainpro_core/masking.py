"""Hiding patches of the signal. A mask is (window, channel, patch), true where hidden."""

import math

import torch
from torch import Tensor

from brainpro_core.batch import Batch
from brainpro_core.template import PATCH_SAMPLES
from brainpro_core.transfer import send

MASK_RATIO = 0.5


def random_mask(
    batch: Batch, generator: torch.Generator | None = None, ratio: float = MASK_RATIO
) -> Tensor:
    """Hide `ratio` of each window's patches, rounded up. Padding is never chosen."""
    windows, channels, samples = batch.signal.shape
    patches = samples // PATCH_SAMPLES
    mask = torch.zeros(windows, channels * patches, dtype=torch.bool)
    for row, cap in enumerate(batch.caps):
        total = len(cap) * patches
        mask[row, torch.randperm(total, generator=generator)[: math.ceil(ratio * total)]] = True
    return send(mask.view(windows, channels, patches), batch.signal.device)


def apply_mask(batch: Batch, mask: Tensor, token: Tensor) -> Batch:
    patches = batch.signal.unflatten(-1, (-1, PATCH_SAMPLES))
    return Batch(torch.where(mask[..., None], token, patches).flatten(2), batch.caps)


def masked_mean_square(values: Tensor, mask: Tensor) -> Tensor:
    """For each window, the mean square of (window, channel, time) values on hidden patches."""
    by_patch = values.float().square().unflatten(-1, (-1, PATCH_SAMPLES)).mean(-1)
    return (by_patch * mask).sum((1, 2)) / mask.sum((1, 2))
