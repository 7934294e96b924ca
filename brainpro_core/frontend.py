"""From electrodes to tokens: temporal CNN, topographic retrieval and patch projection.

This is most of an encoder's arithmetic, and memory traffic sets its speed. Region averaging and
both filter banks are applied as one matrix. A CPU takes a few windows at a time, without padding,
through the kernels of `fused` where it can. A GPU takes many, with absent electrodes masked.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.batch import Batch, reassemble, rows_by
from brainpro_core.config import NORM_EPSILON, NORM_GROUPS, Architecture
from brainpro_core.device import send, take
from brainpro_core.kernels.cpu import can_fuse, fused_front_end
from brainpro_core.template import PATCH_SAMPLES, REGIONS, SITES, Cap, region_of

KERNELS = (15, 3, 3)
# Values in one activation. A CPU is fastest on what fits its cache, a GPU on much more.
CPU_CHUNK_VALUES = 2**20
GPU_CHUNK_VALUES = 2**28
# A GPU pads caps to these sizes, so that a batch has few shapes however many caps it mixes.
PADDED_SIZES = (20, 32, len(SITES))


@lru_cache(maxsize=1024)
def _lookup(cap: Cap, size: int) -> Tensor:
    """Return each electrode's share in each region's average, then a one-hot row of its site.

    Rows of zeros pad it to `size`.
    """
    regions = [region_of(SITES[site]) for site in cap]
    rows = [
        [1 / regions.count(own) if region == own else 0.0 for region in REGIONS]
        + [float(index == site) for index in range(len(SITES))]
        for site, own in zip(cap, regions, strict=True)
    ]
    return F.pad(torch.tensor(rows, device="cpu"), (0, 0, 0, size - len(cap)))


class FrontEnd(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.features = features = architecture.temporal_features
        filters = architecture.filters
        self.convolutions = nn.ModuleList(
            nn.Conv2d(features if layer else 1, features, (1, kernel), padding=(0, kernel // 2))
            for layer, kernel in enumerate(KERNELS)
        )
        self.norms = nn.ModuleList(nn.GroupNorm(NORM_GROUPS, features) for _ in KERNELS)
        self.region_filters = xavier_parameter(len(REGIONS), filters)
        self.channel_filters = xavier_parameter(len(SITES), filters)
        self.region_norm = nn.GroupNorm(NORM_GROUPS, filters)
        self.channel_norm = nn.GroupNorm(NORM_GROUPS, filters)
        self.projection = nn.Linear(2 * filters * features * PATCH_SAMPLES, architecture.width)

    def forward(self, batch: Batch) -> Tensor:
        """Turn a batch into tokens of shape (window, patch, width)."""
        signal, padded = batch.signal, pads(batch.signal)
        sizes = [len(cap) for cap in batch.caps]
        if padded:
            sizes = [next(size for size in PADDED_SIZES if size >= own) for own in sizes]
        budget = GPU_CHUNK_VALUES if padded else CPU_CHUNK_VALUES
        banks = torch.block_diag(self.region_filters, self.channel_filters)
        tokens, chunks = [], []
        for size, rows in rows_by(sizes).items():
            step = max(1, budget // (self.features * max(size, banks.shape[1]) * signal.shape[-1]))
            for start in range(0, len(rows), step):
                chunk = rows[start : start + step]
                lookup = torch.stack([_lookup(batch.caps[row], size) for row in chunk])
                lookup = send(lookup, banks.device).to(banks.dtype)
                # A negative amount cuts.
                windows = F.pad(take(signal, chunk), (0, 0, 0, size - signal.shape[1]))
                present = lookup.any(-1) if padded else None
                tokens.append(self.tokens(windows, lookup @ banks, present))
                chunks.append(chunk)
        return reassemble(tokens, chunks)

    def mix_of(self, cap: Cap) -> Tensor:
        """Return a cap's spatial filters as (electrode, filter), for `tokens`."""
        return _lookup(cap, len(cap)) @ torch.block_diag(self.region_filters, self.channel_filters)

    def tokens(self, signal: Tensor, mix: Tensor, present: Tensor | None) -> Tensor:
        """Turn a (window, electrode, time) signal into (window, patch, width) tokens.

        `mix` is (window, electrode, filter), region filters first.
        """
        weight = torch.cat([self.region_norm.weight, self.channel_norm.weight])
        bias = torch.cat([self.region_norm.bias, self.channel_norm.bias])
        layers: list[tuple[Any, Any]] = list(zip(self.convolutions, self.norms, strict=True))
        if present is None and can_fuse(signal, weight):
            own = [each for layer in layers for part in layer for each in (part.weight, part.bias)]
            projected = fused_front_end(signal, mix, self.projection.weight, *own, weight, bias)
            return F.gelu(projected + self.projection.bias)

        hidden = signal[:, None]
        for convolution, norm in layers:
            hidden = convolution(hidden)
            if present is None:
                hidden = F.gelu(norm(hidden))
            else:
                hidden = F.gelu(_masked_norm(hidden, NORM_GROUPS, norm.weight, norm.bias, present))
        mixed = F.gelu(mix.mT @ hidden.transpose(1, 2).flatten(2)).unflatten(2, (self.features, -1))
        if present is None:
            mixed = F.group_norm(mixed, 2 * NORM_GROUPS, weight, bias)
        else:
            every_row = present.new_ones(len(mixed), self.features)
            mixed = _masked_norm(mixed, 2 * NORM_GROUPS, weight, bias, every_row)
        patches = mixed.unflatten(-1, (-1, PATCH_SAMPLES)).permute(0, 3, 1, 2, 4)
        return F.gelu(self.projection(patches.flatten(2)))


def pads(signal: Tensor) -> bool:
    return not signal.is_cpu


def _masked_norm(
    values: Tensor, groups: int, weight: Tensor, bias: Tensor, present: Tensor
) -> Tensor:
    """Apply GroupNorm to (window, channel, row, time), over the rows that are `present`.

    It reduces row by row first, which also gives a GPU far more to do at once than whole groups.
    """
    grouped = values.unflatten(1, (groups, -1)).to(weight.dtype)
    variances, means = torch.var_mean(grouped, dim=-1, correction=0, keepdim=True)
    share = (present / present.sum(1, keepdim=True))[:, None, None, :, None] / grouped.shape[2]
    mean = (means * share).sum((2, 3), keepdim=True)
    variance = ((variances + (means - mean).square()) * share).sum((2, 3), keepdim=True)
    scale = (variance + NORM_EPSILON).rsqrt() * weight.view(groups, -1, 1, 1)
    shift = bias.view(groups, -1, 1, 1) - mean * scale
    return torch.addcmul(shift, grouped, scale).flatten(1, 2).to(values.dtype)


def xavier_parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
