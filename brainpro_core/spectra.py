"""Band power and coupling between electrodes: what an encoder's first norm removes or blurs."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from brainpro_core.batch import Batch, reassemble, rows_by
from brainpro_core.template import BAND_EDGES_HZ, BANDS, SFREQ, SITES

SHRINKAGE = 0.1  # a short window has fewer independent values in a band than a cap has electrodes
FLOOR = 1e-12


def cross_spectra(signal: Tensor) -> Tensor:
    """Return Welch's cross-spectra of a signal, as (window, band, channel, channel)."""
    length = min(SFREQ, signal.shape[-1])
    segments = signal.unfold(-1, length, length // 2)
    taper = torch.hann_window(length, dtype=signal.dtype, device=signal.device)
    spectra = torch.fft.rfft((segments - segments.mean(-1, keepdim=True)) * taper, SFREQ)
    bands = [torch.view_as_real(spectra[..., a:b]).flatten(2) for a, b in pairwise(BAND_EDGES_HZ)]
    return torch.stack([band @ band.mT / band.shape[-1] for band in bands], dim=1)


def spectral_features(signal: Tensor) -> Tensor:
    """Return each band's log correlation matrix, with log power on its diagonal."""
    spectra = cross_spectra(signal.double())
    power = (spectra.diagonal(dim1=-2, dim2=-1) + FLOOR).log()
    scale = (-power / 2).exp()
    values, vectors = torch.linalg.eigh(spectra * scale[..., :, None] * scale[..., None, :])
    coupling = vectors * (values + SHRINKAGE).log()[..., None, :] @ vectors.mT
    return coupling.diagonal_scatter(power, dim1=-2, dim2=-1)


class SpectralHead(nn.Module):
    """A linear head on spectra, with weights tied to pairs of sites. An absent site adds 0.

    It is fitted apart from the encoders, and `share` is its part in the classifier's logits.
    """

    weight: Tensor
    centre: Tensor
    known: Tensor  # the sites that it was fitted on
    bias: Tensor
    share: Tensor

    def __init__(self, logits: int) -> None:
        super().__init__()
        pairs = (len(SITES), len(SITES))
        self.register_buffer("weight", torch.zeros(*pairs, BANDS, logits))
        self.register_buffer("centre", torch.zeros(*pairs, BANDS))
        self.register_buffer("known", torch.zeros(len(SITES), dtype=torch.bool))
        self.register_buffer("bias", torch.zeros(logits))
        self.register_buffer("share", torch.zeros(()))

    def forward(self, batch: Batch) -> Tensor:
        caps = list(dict.fromkeys(batch.caps))
        groups = list(rows_by([caps.index(cap) for cap in batch.caps]).values())
        logits = [self._logits(batch.select(rows)) for rows in groups]
        return reassemble(logits, groups).float() + self.bias

    def _logits(self, batch: Batch) -> Tensor:
        """Score windows of one cap, without unseen sites, which would change every coupling."""
        sites = batch.sites()[0]
        used = self.known[sites] & (sites >= 0)
        if not used.any():
            return self.bias.new_zeros(len(batch), len(self.bias)).double()
        features = spectral_features(batch.signal[:, used]).movedim(1, -1)
        pairs = sites[used, None], sites[used]
        return (features - self.centre[pairs]).flatten(1) @ self.weight[pairs].flatten(
            0, 2
        ).double()
