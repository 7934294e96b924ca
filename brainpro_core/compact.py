"""The compact encoder: spatial filters first, then a temporal filter for each, then power.

It is our own departure from the paper, whose front end it turns around.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.batch import SILENCE, Batch
from brainpro_core.config import Compact
from brainpro_core.device import send
from brainpro_core.retrieval import lookup_of
from brainpro_core.template import PATCH_SAMPLES, REGIONS, SFREQ, SITES

REACH = 40  # of a temporal filter to either side, in samples
CENTRES_HZ = (3, 40)  # where the first and the last band-pass start
SIZE_HZ = (2, 45)  # a window's size is measured here, so that drift and blinks do not set it
FFT_MULTIPLE = 80  # so that every band has an even number of samples
POWER_TOKENS, POWER_FLOOR = 5, 0.01


class Band(NamedTuple):
    """A part of the spectrum. Moved down to 0 Hz, it keeps its power at a far lower rate."""

    low_hz: float
    step: int  # it is 100 / step Hz wide, and takes one sample in so many
    centres_hz: tuple[float, float]  # of the band-passes that stay within it


EVOKED = Band(0, 8, (0, 0))
BANDS = (Band(0, 8, (0, 8)), Band(0, 4, (8, 21)), Band(18, 4, (21, math.inf)))


class Fourier:
    """The real FFT and its inverse, with real and imaginary parts in turn along the last axis."""

    def spectrum(self, signal: Tensor, size: int) -> Tensor:
        return torch.view_as_real(torch.fft.rfft(signal, size)).flatten(-2)

    def waves(self, spectrum: Tensor, size: int) -> Tensor:
        return torch.fft.irfft(torch.view_as_complex(spectrum.unflatten(-1, (-1, 2))), size)


class _BatchNorm(nn.BatchNorm1d):
    """A batch norm whose running statistics are right after a few steps, as Adam's moments are."""

    def forward(self, input: Tensor) -> Tensor:
        mean, variance, steps = self.running_mean, self.running_var, self.num_batches_tracked
        if self.training or mean is None or variance is None or steps is None:
            return super().forward(input)
        first = (1 - (self.momentum or 0)) ** steps.float() * (steps > 0)  # what is left of 0 and 1
        mean, variance = mean / (1 - first), (variance - first).clamp(min=0) / (1 - first)
        return F.batch_norm(input, mean, variance, self.weight, self.bias, eps=self.eps)


class CompactEncoder(nn.Module):
    def __init__(self, architecture: Compact) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.channel_filters = nn.Parameter(0.08 * torch.randn(len(SITES), width))
        self.region_filters = nn.Parameter(0.08 * torch.randn(len(REGIONS), width))
        first, last = map(math.log10, CENTRES_HZ)
        centres = torch.logspace(first, last, architecture.power_maps)
        # The middle tap and those on one side, as the filters are symmetric.
        self.kernels = nn.Parameter(_first_kernels(architecture.evoked_maps, centres))
        within = [(centres >= low) & (centres < high) for *_, (low, high) in BANDS]
        self._maps = [architecture.evoked_maps, *(int(each.sum()) for each in within)]
        self.token_norm = _BatchNorm(width)

    def forward(self, batch: Batch) -> Tensor:
        """Encode a batch into tokens of shape (window, patch, width)."""
        sites = batch.sites()
        with torch.autocast(sites.device.type, enabled=False):
            if sites.is_cpu:  # where each cap's filters are worth making only once
                caps, rows = sites.unique(dim=0, return_inverse=True)
                mix = self.mix_of(caps).index_select(0, rows)
            else:
                mix = self.mix_of(sites)
            return self.tokens(batch.signal, mix, (sites >= 0)[..., None].float(), Fourier())

    def mix_of(self, sites: Tensor) -> Tensor:
        """Return spatial filters of unit length, as (cap, map, channel). Site -1 is padding."""
        present = (sites >= 0)[:, None].float()
        mix = torch.cat([self.region_filters, self.channel_filters]).T @ lookup_of(sites).mT
        if self.architecture.average_reference:
            mix = mix - present * (mix.sum(2, keepdim=True) / present.sum(2, keepdim=True))
        return mix * ((mix * mix).sum(2, keepdim=True) + SILENCE).rsqrt()

    def tokens(self, signal: Tensor, mix: Tensor, present: Tensor, fourier: Fourier) -> Tensor:
        """Mix and filter the spectrum, and return to time at the rate of each map's band."""
        samples, device = signal.shape[-1], signal.device
        size, lines, cosines = _constants(samples, device)
        spectrum = fourier.spectrum(signal, size)[..., : lines.shape[1]]
        spectrum = spectrum - (lines @ spectrum.mT).mT @ lines
        power = self._power(spectrum, present, size) * (2 / size / samples)
        mixes, gains, parts = (
            mix.split(self._maps, 1),
            (self.kernels @ cosines).split(self._maps),
            [],
        )
        for band, spatial, gain in zip((EVOKED, *BANDS), mixes, gains, strict=True):
            first, length = _place(band.low_hz, size), size // band.step
            own = slice(first, first + length + 2)
            filtered = spatial @ spectrum[..., own] * (gain[:, own] / band.step)
            maps = fourier.waves(filtered, length)
            if band is EVOKED:
                means = maps @ _pooling(length, band.step, samples, 1, device)
                parts.append(torch.asinh(means * power.rsqrt()))
            else:
                means = (maps * maps) @ _pooling(length, band.step, samples, POWER_TOKENS, device)
                parts.append((means / power + POWER_FLOOR).log())
        return self.token_norm(torch.cat(parts, 1)).mT

    def _power(self, spectrum: Tensor, present: Tensor, size: int) -> Tensor:
        """Return each window's power, in the reference that the spatial filters see."""
        own, share = spectrum[..., slice(*(_place(hz, size) for hz in SIZE_HZ))], present.mT
        share = share / share.sum(2, keepdim=True)
        power = share @ torch.linalg.vector_norm(own, dim=2, keepdim=True).square()
        if self.architecture.average_reference:
            power = power - (share @ own).square().sum(2, keepdim=True)
        return power.clamp(min=SILENCE)


def _place(hertz: float, size: int) -> int:
    """Return where a frequency's real part stands in a spectrum."""
    return 2 * round(hertz * size / SFREQ)


def _first_kernels(evoked_maps: int, centres: Tensor) -> Tensor:
    """Return low-passes of several widths, and then a band-pass at each centre."""
    seconds, hertz = torch.arange(-REACH, REACH + 1) / SFREQ, centres[:, None]
    width = (0.06 + 0.5 / hertz).clamp(max=0.11)
    bands = torch.cos(2 * math.pi * hertz * seconds) * torch.exp(-0.5 * (seconds / width) ** 2)
    bands = bands - bands.mean(1, keepdim=True)
    # EEG's power falls with frequency, so these gains give the maps about one size.
    bands = bands * hertz.sqrt() / torch.fft.rfft(bands, 2 * SFREQ).abs().amax(1, keepdim=True)
    sharpness = torch.logspace(0, 1.5, evoked_maps)[:, None]
    slow = torch.hann_window(len(seconds), periodic=False).pow(sharpness)
    return torch.cat([slow / slow.sum(1, keepdim=True), bands])[:, REACH:].contiguous()


@cache  # and never dropped, since a CUDA graph may read them
def _constants(samples: int, device: torch.device) -> tuple[int, Tensor, Tensor]:
    """Return the FFT's length, and the spectra to 50 Hz of straight lines and of each tap.

    A filter may wrap around the window's ends, which costs less than padding and does no harm.
    """
    size = math.ceil(samples / FFT_MULTIPLE) * FFT_MULTIPLE
    lines = torch.stack([torch.ones(samples), torch.linspace(-1, 1, samples)])
    lines = torch.linalg.qr(Fourier().spectrum(lines, size)[:, : size // 2 + 2].T)[0].T.contiguous()
    taps, bins = torch.arange(REACH + 1)[:, None], torch.arange(size // 4 + 1).repeat_interleave(2)
    cosines = torch.cos(2 * math.pi / size * (taps * bins % size)) * (1 + (taps > 0))
    return size, send(lines, device), send(cosines, device)


@cache
def _pooling(length: int, step: int, samples: int, tokens: int, device: torch.device) -> Tensor:
    """Return the (time, patch) matrix that averages over so many tokens, without the padding."""
    own, patches = torch.arange(length)[:, None] * step // PATCH_SAMPLES, samples // PATCH_SAMPLES
    inside = ((own - torch.arange(patches)).abs() <= tokens // 2) & (own < patches)
    return send(inside / inside.sum(0), device)
