"""From electrodes to tokens: temporal CNN, topographic retrieval and patch projection.

This is most of an encoder's arithmetic, and memory traffic sets its speed. So it never computes
on padding, works on a few windows at a time, and applies region averaging and both filter banks
as one matrix.
"""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.batch import Batch, reassemble, rows_by
from brainpro_core.config import NORM_GROUPS, Architecture
from brainpro_core.template import PATCH_SAMPLES, REGIONS, SITES, Cap, region_of

KERNELS = (15, 3, 3)
# Values in one activation. A CPU is fastest on what fits its cache, a GPU on much more.
CPU_CHUNK_VALUES = 2**20
GPU_CHUNK_VALUES = 2**27


@lru_cache(maxsize=1024)
def _lookup(cap: Cap) -> Tensor:
    """For each electrode: its share in each region's average, then a one-hot row of its site."""
    regions = [region_of(SITES[site]) for site in cap]
    rows = [
        [1 / regions.count(own) if region == own else 0.0 for region in REGIONS]
        + [float(index == site) for index in range(len(SITES))]
        for site, own in zip(cap, regions, strict=True)
    ]
    return torch.tensor(rows, device="cpu")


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
        """Tokens of shape (window, patch, width)."""
        signal = batch.signal
        budget = CPU_CHUNK_VALUES if signal.is_cpu else GPU_CHUNK_VALUES
        banks = torch.block_diag(self.region_filters, self.channel_filters)
        tokens, chunks = [], []
        # Windows with equally many electrodes need no padding, whichever sites they are at.
        for electrodes, rows in rows_by([len(cap) for cap in batch.caps]).items():
            step = max(1, budget // (self.features * electrodes * signal.shape[-1]))
            for start in range(0, len(rows), step):
                chunk = rows[start : start + step]
                lookup = torch.stack([_lookup(batch.caps[row]) for row in chunk]).to(banks)
                filtered = self._spatial(self._temporal(signal[chunk, :electrodes]), lookup @ banks)
                tokens.append(self._patches(filtered))
                chunks.append(chunk)
        return reassemble(tokens, chunks)

    def _temporal(self, signal: Tensor) -> Tensor:
        """(window, electrode, time) to (window, feature, electrode, time)."""
        hidden = signal[:, None]
        # Not channels last: on a CPU that speeds the convolutions less than it slows the norms.
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            hidden = F.gelu(norm(convolution(hidden)))
        return hidden

    def _spatial(self, hidden: Tensor, mix: Tensor) -> Tensor:
        """Mix the electrodes into (window, filter, feature, time), region filters first."""
        windows, features, _, samples = hidden.shape
        mixed = F.group_norm(
            F.gelu(mix.mT @ hidden.transpose(1, 2).flatten(2)),
            2 * NORM_GROUPS,
            torch.cat([self.region_norm.weight, self.channel_norm.weight]),
            torch.cat([self.region_norm.bias, self.channel_norm.bias]),
        )
        return mixed.view(windows, -1, features, samples)

    def _patches(self, filtered: Tensor) -> Tensor:
        patches = filtered.unflatten(-1, (-1, PATCH_SAMPLES)).permute(0, 3, 1, 2, 4)
        return F.gelu(self.projection(patches.flatten(2)))


def xavier_parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
