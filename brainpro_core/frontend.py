"""From electrodes to tokens: temporal CNN, topographic retrieval and patch projection.

This is most of an encoder's arithmetic, and memory traffic sets its speed. Region averaging and
both filter banks are applied as one matrix. `kernels.choose_route` says which code runs it.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.batch import Batch, reassemble, rows_by
from brainpro_core.config import NORM_GROUPS, Architecture
from brainpro_core.device import send, take
from brainpro_core.kernels import choose_route, dtype_on
from brainpro_core.kernels.cpu import fused_front_end
from brainpro_core.retrieval import lookup_of
from brainpro_core.template import PATCH_SAMPLES, REGIONS, SITES, Cap

KERNELS = (15, 3, 3)
# Values in one activation. A CPU is fastest on what fits its cache, a GPU on much more.
CPU_CHUNK_VALUES = 2**20
GPU_CHUNK_VALUES = 2**28


@lru_cache(maxsize=1024)
def _lookup(cap: Cap) -> Tensor:
    return lookup_of(torch.tensor(cap, device="cpu"))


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
        return self.along(choose_route(self, batch.signal), batch)

    def along(self, route: str, batch: Batch) -> Tensor:
        """Return the tokens by one route. All but the GPU's take caps of one size at a time."""
        signal = batch.signal
        if route == "gpu":
            from brainpro_core.kernels.gpu.front_end import projection_of, tokens

            own = {
                name: each.expand(len(batch), *each.shape) for name, each in self.named_parameters()
            }
            return tokens(
                own, projection_of([self], dtype_on(signal.device)), None, signal, batch.sites()
            )
        budget = CPU_CHUNK_VALUES if signal.is_cpu else GPU_CHUNK_VALUES
        banks = torch.block_diag(self.region_filters, self.channel_filters)
        parts, chunks = [], []
        for size, rows in rows_by([len(cap) for cap in batch.caps]).items():
            step = max(1, budget // (self.features * max(size, banks.shape[1]) * signal.shape[-1]))
            for start in range(0, len(rows), step):
                chunk = rows[start : start + step]
                lookup = torch.stack([_lookup(batch.caps[row]) for row in chunk])
                mix = send(lookup, banks.device).to(banks.dtype) @ banks
                parts.append(
                    self.tokens(take(signal, chunk)[:, :size].contiguous(), mix, route == "cpu")
                )
                chunks.append(chunk)
        return reassemble(parts, chunks)

    def mix_of(self, cap: Cap) -> Tensor:
        """Return a cap's spatial filters as (electrode, filter), for `tokens`."""
        return _lookup(cap) @ torch.block_diag(self.region_filters, self.channel_filters)

    def tokens(self, signal: Tensor, mix: Tensor, fused: bool = False) -> Tensor:
        """Turn a (window, electrode, time) signal into (window, patch, width) tokens.

        `mix` is (window, electrode, filter), region filters first.
        """
        weight = torch.cat([self.region_norm.weight, self.channel_norm.weight])
        bias = torch.cat([self.region_norm.bias, self.channel_norm.bias])
        layers: list[tuple[Any, Any]] = list(zip(self.convolutions, self.norms, strict=True))
        if fused:
            own = [each for layer in layers for part in layer for each in (part.weight, part.bias)]
            projected = fused_front_end(signal, mix, self.projection.weight, *own, weight, bias)
            return F.gelu(projected + self.projection.bias)

        hidden = signal[:, None]
        for convolution, norm in layers:
            hidden = F.gelu(norm(convolution(hidden)))
        mixed = F.gelu(mix.mT @ hidden.transpose(1, 2).flatten(2)).unflatten(2, (self.features, -1))
        mixed = F.group_norm(mixed, 2 * NORM_GROUPS, weight, bias)
        patches = mixed.unflatten(-1, (-1, PATCH_SAMPLES)).permute(0, 3, 1, 2, 4)
        return F.gelu(self.projection(patches.flatten(2)))


def xavier_parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
