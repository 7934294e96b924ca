"""ShallowFBCSPNet of Schirrmeister et al. 2017, with its lengths taken from 250 Hz to ours."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

KERNEL_SECONDS, POOL_SECONDS, STRIDE_SECONDS = 0.1, 0.3, 0.06
BLOCK_SAMPLES = 96
FLOOR = 1e-6


def _convolved(signal: Tensor, kernels: Tensor) -> Tensor:
    """Return what `conv1d` does, by FFTs of overlapping blocks, which is far quicker on a CPU."""
    hop, kept = BLOCK_SAMPLES - kernels.shape[-1] + 1, signal.shape[-1] - kernels.shape[-1] + 1
    blocks = F.pad(signal.float(), (0, -kept % hop)).unfold(-1, BLOCK_SAMPLES, hop)
    spectra, gains = torch.fft.rfft(blocks), torch.fft.rfft(kernels.float(), BLOCK_SAMPLES).conj()
    product = torch.einsum("wcbf,mcf->wmbf", spectra, gains)
    return torch.fft.irfft(product, BLOCK_SAMPLES)[..., :hop].flatten(2)[..., :kept]


class ShallowFBCSPNet(nn.Module):
    """The network with its temporal and spatial convolutions merged, as both are linear."""

    def __init__(
        self,
        n_chans: int,
        n_outputs: int,
        n_times: int,
        sfreq: int,
        filters: int = 40,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        taps = round(KERNEL_SECONDS * sfreq)
        pool, stride = (
            min(round(POOL_SECONDS * sfreq), n_times - taps + 1),
            round(STRIDE_SECONDS * sfreq),
        )
        self.temporal = nn.Parameter(torch.empty(filters, 1, taps))
        self.spatial = nn.Parameter(torch.empty(filters, filters, n_chans))
        self.norm, self.pool = nn.BatchNorm1d(filters), nn.AvgPool1d(pool, stride)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(filters * (1 + (n_times - taps + 1 - pool) // stride), n_outputs)
        for weight in (self.temporal, self.spatial, self.output.weight):
            nn.init.xavier_uniform_(weight)

    def forward(self, signal: Tensor) -> Tensor:
        maps = self.norm(_convolved(signal, self.spatial.mT @ self.temporal[:, 0]))
        power = self.pool(maps * maps).clamp(min=FLOOR).log()
        return self.output(self.dropout(power).flatten(1))
