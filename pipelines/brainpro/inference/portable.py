"""A classifier for one cap, in operations that ONNX has: no FFT and no eigenvalues."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from brainpro_core.batch import standardised
from brainpro_core.classifier import Classifier, piece_starts, pool
from brainpro_core.compact import CompactEncoder, Fourier
from brainpro_core.encoder import Encoder
from brainpro_core.logits import to_probabilities
from brainpro_core.spectra import FLOOR, SHRINKAGE, SpectralHead
from brainpro_core.template import BAND_EDGES_HZ, MICROVOLTS_PER_UNIT, SFREQ, Cap

LOG_ERROR = 1e-8


class PortableClassifier(nn.Module):
    """A classifier from (window, channel, time) in µV to probabilities and logits."""

    def __init__(self, classifier: Classifier, cap: Cap) -> None:
        super().__init__()
        self.classifier, samples = classifier, classifier.settings.n_times
        self.starts = piece_starts(samples, classifier.piece_samples)
        self.encoders = nn.ModuleList(
            _PORTABLE[type(each)](each, cap, classifier.piece_samples)
            for each in classifier.encoders
        )
        spectral = classifier.spectral
        self.spectral = spectral and _PortableSpectralHead(spectral, cap, samples)

    def forward(self, microvolts: Tensor) -> tuple[Tensor, Tensor]:
        signal, length = microvolts / MICROVOLTS_PER_UNIT, self.classifier.piece_samples
        pieces = [self._logits(signal[..., start : start + length]) for start in self.starts]
        logits = torch.stack(pieces).mean(0)
        if self.spectral and self.classifier.spectral:
            logits = logits + self.classifier.spectral.share * (self.spectral(signal) - logits)
        return to_probabilities(logits, torch, torch.special), logits

    def _logits(self, piece: Tensor) -> Tensor:
        settings = self.classifier.settings
        if settings.standardise:
            piece = standardised(piece, piece.new_ones(1, piece.shape[1], 1))
        tokens = torch.cat([encoder(piece) for encoder in self.encoders], dim=-1)
        return self.classifier.head(pool(tokens, settings.pooling))


class _PortableEncoder(nn.Module):
    mix: Tensor

    def __init__(self, encoder: Encoder, cap: Cap, samples: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.register_buffer("mix", encoder.front_end.mix_of(cap).detach())

    def forward(self, piece: Tensor) -> Tensor:
        mix = self.mix.expand(piece.shape[0], -1, -1)
        return self.encoder.transformer(self.encoder.front_end.tokens(piece, mix))


class _PortableCompactEncoder(nn.Module, Fourier):
    """The compact encoder, with a matrix for each of its Fourier transforms."""

    mix: Tensor

    def __init__(self, encoder: CompactEncoder, cap: Cap, samples: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.register_buffer("mix", encoder.mix_of(torch.tensor([cap])).detach())
        with torch.no_grad():  # which makes the matrices before the export traces anything
            self(torch.zeros(1, len(cap), samples))

    def forward(self, piece: Tensor) -> Tensor:
        return self.encoder.tokens(piece, self.mix, piece.new_ones(1, piece.shape[1], 1), self)

    def spectrum(self, signal: Tensor, size: int) -> Tensor:
        return self._by_matrix(Fourier.spectrum, signal, size)

    def waves(self, spectrum: Tensor, size: int) -> Tensor:
        return self._by_matrix(Fourier.waves, spectrum, size)

    def _by_matrix(self, transform: Callable[..., Tensor], values: Tensor, size: int) -> Tensor:
        if not hasattr(self, name := f"{transform.__name__}_{size}"):
            self.register_buffer(name, transform(self, torch.eye(values.shape[-1]), size))
        return values @ getattr(self, name)


_PORTABLE = {Encoder: _PortableEncoder, CompactEncoder: _PortableCompactEncoder}


class _PortableSpectralHead(nn.Module):
    used: Tensor
    waves: Tensor
    centre: Tensor
    weight: Tensor
    identity: Tensor

    def __init__(self, head: SpectralHead, cap: Cap, samples: int) -> None:
        super().__init__()
        self.bias, self.length = head.bias, min(SFREQ, samples)
        self.starts = range(0, samples - self.length + 1, self.length // 2)
        self.register_buffer("used", head.known[list(cap)].nonzero().flatten())
        sites = torch.tensor(cap)[self.used]
        self.register_buffer("centre", head.centre[sites[:, None], sites].double())
        self.register_buffer("weight", head.weight[sites[:, None], sites].flatten(0, 2).double())
        self.register_buffer("identity", torch.eye(len(sites), dtype=torch.float64))
        # Removing the mean, tapering and the transform are linear, so they are one matrix.
        centred = torch.eye(self.length, dtype=torch.float64) - 1 / self.length
        taper = torch.hann_window(self.length, dtype=torch.float64)
        waves = torch.fft.rfft(centred * taper, SFREQ)[:, : BAND_EDGES_HZ[-1]]
        self.register_buffer("waves", torch.view_as_real(waves).flatten(1).contiguous())

    def forward(self, signal: Tensor) -> Tensor:
        if not len(self.used):
            return self.bias[None]
        signal = signal[:, self.used].double()
        segments = torch.stack([signal[..., each : each + self.length] for each in self.starts], 2)
        spectra = segments @ self.waves
        bands = [spectra[..., 2 * a : 2 * b].flatten(2) for a, b in pairwise(BAND_EDGES_HZ)]
        cross = torch.stack([band @ band.mT / band.shape[-1] for band in bands], dim=1)
        power = (cross * self.identity).sum(-1, keepdim=True) + FLOOR
        coupling = self._log_of_shrunk(cross / power.sqrt() / power.sqrt().mT)
        features = coupling * (1 - self.identity) + power.log() * self.identity
        centred = (features.movedim(1, -1) - self.centre).flatten(1)
        return (centred @ self.weight).float() + self.bias

    def _log_of_shrunk(self, correlation: Tensor) -> Tensor:
        """Return the matrix logarithm by a Chebyshev series, as the eigenvalues are bounded."""
        half = len(self.identity) / 2
        middle = half + SHRINKAGE
        ratio = (middle - math.sqrt(middle**2 - half**2)) / half
        # log(1 + 2rx + r²) = -2 Σ (-r)ᵏ Tₖ(x) / k
        x = correlation / half - self.identity
        before, term = self.identity, x
        total = math.log(middle / (1 + ratio**2)) * self.identity
        for order in range(1, math.ceil(math.log(LOG_ERROR, ratio))):
            total = total + term * (-2 * (-ratio) ** order / order)
            before, term = term, 2 * x @ term - before
        return total
