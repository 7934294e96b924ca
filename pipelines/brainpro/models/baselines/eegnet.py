"""EEGNet-8,2 of Lawhern et al. 2018, with its first kernel half a second long."""

import math

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.nn import functional as F

SPATIAL_MAX_NORM, OUTPUT_MAX_NORM = 1.0, 0.25
SEPARABLE_KERNEL = 16
POOLS = (4, 8)


def _filtered(maps: Tensor, kernels: Tensor) -> Tensor:
    """Convolve each map with its own kernel, keeping its length. An FFT is far quicker on a CPU."""
    samples, length = maps.shape[-1], kernels.shape[-1]
    size = next_fast_len(samples + length - 1, real=True)
    product = torch.fft.rfft(maps.float(), size) * torch.fft.rfft(kernels[:, 0].flip(-1), size)
    return torch.fft.irfft(product, size)[..., length // 2 :][..., :samples]


class EEGNet(nn.Module):
    """EEGNet with its spatial filters first, which gives the same result for far less work.

    Both they and the temporal ones are linear, and the second batch norm undoes the first.
    """

    def __init__(
        self,
        n_chans: int,
        n_outputs: int,
        n_times: int,
        sfreq: int,
        temporal_filters: int = 8,
        depth: int = 2,
        dropout: float = 0.25,  # its authors' value across subjects
    ) -> None:
        super().__init__()
        maps, self.depth = temporal_filters * depth, depth
        self.temporal = nn.Conv1d(1, temporal_filters, sfreq // 2, bias=False)
        self.spatial = nn.Conv1d(n_chans, maps, 1, bias=False)
        self.first, self.second = (
            nn.Sequential(
                nn.BatchNorm1d(maps),
                nn.ELU(),
                nn.AvgPool1d(pool, ceil_mode=True),
                nn.Dropout(dropout),
            )
            for pool in POOLS
        )
        self.depthwise = nn.Conv1d(maps, maps, SEPARABLE_KERNEL, groups=maps, bias=False)
        self.pointwise = nn.Conv1d(maps, maps, 1, bias=False)
        self.output = nn.Linear(maps * math.ceil(n_times / math.prod(POOLS)), n_outputs)

    def forward(self, signal: Tensor) -> Tensor:
        maps = F.conv1d(signal, self.spatial.weight.renorm(2, 0, SPATIAL_MAX_NORM))
        maps = self.first(_filtered(maps, self.temporal.weight.repeat_interleave(self.depth, 0)))
        maps = self.second(self.pointwise(_filtered(maps, self.depthwise.weight)))
        weight = self.output.weight.renorm(2, 0, OUTPUT_MAX_NORM)
        return F.linear(maps.flatten(1), weight, self.output.bias)
