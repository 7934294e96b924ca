"""Hiding patches of the signal. A mask is (window, channel, patch), true where hidden."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from brainpro_core.batch import Batch
from brainpro_core.device import send
from brainpro_core.template import PATCH_SAMPLES

MASK_RATIO = 0.5


def random_mask(
    batch: Batch, generator: torch.Generator | None = None, ratio: float = MASK_RATIO
) -> Tensor:
    """Hide `ratio` of each window's patches, rounded up. Padding is never chosen."""
    return _mask(batch, [generator] * len(batch), ratio)


def seeded_mask(batch: Batch, seeds: Sequence[int], ratio: float = MASK_RATIO) -> Tensor:
    """Draw each window's mask from its own seed, so that it does not depend on the batch."""
    return _mask(batch, [torch.Generator().manual_seed(seed) for seed in seeds], ratio)


def _mask(batch: Batch, generators: Sequence[torch.Generator | None], ratio: float) -> Tensor:
    windows, channels, samples = batch.signal.shape
    patches = samples // PATCH_SAMPLES
    mask = torch.zeros(windows, channels * patches, dtype=torch.bool)
    for row, (cap, generator) in enumerate(zip(batch.caps, generators, strict=True)):
        total = len(cap) * patches
        mask[row, torch.randperm(total, generator=generator)[: math.ceil(ratio * total)]] = True
    return send(mask.view(windows, channels, patches), batch.signal.device)


def apply_mask(batch: Batch, mask: Tensor, token: Tensor) -> Batch:
    patches = batch.signal.unflatten(-1, (-1, PATCH_SAMPLES))
    return Batch(torch.where(mask[..., None], token, patches).flatten(2), batch.caps)


def masked_mean_square(values: Tensor, mask: Tensor) -> Tensor:
    """Return each window's mean square of (window, channel, time) values on hidden patches."""
    by_patch = values.float().square().unflatten(-1, (-1, PATCH_SAMPLES)).mean(-1)
    return (by_patch * mask).sum((1, 2)) / mask.sum((1, 2))
