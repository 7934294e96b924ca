"""What pretraining asks the reconstruction decoders to predict, for each site and token."""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.batch import Batch
from brainpro_core.config import ObjectiveName
from brainpro_core.template import PATCH_SAMPLES, SFREQ

EDGES_HZ = (1, 4, 8, 11, 14, 20, 30, 45)
FRAME_SAMPLES, TOKENS_AVERAGED = 100, 5
FLOOR = 0.01  # of a standardised window's power


class Objective(nn.Module):
    """The paper's objective, which is the signal. Another one overrides all four members.

    A reconstruction decoder has an output layer for each target, which bears the target's name.
    """

    widths: ClassVar[dict[str, int]] = {"output": PATCH_SAMPLES}  # values for a site and token
    weights: ClassVar[dict[str, float]] = {"output": 1.0}  # of each target's loss

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return each target of an unmasked batch, as (window, channel, token × width)."""
        return {"output": batch.signal}

    def fit(self, sample: Batch) -> None:
        """Learn what the targets need to know of the corpus, from some of its windows."""


class SpectraObjective(Objective):
    """Log band power, with a little of the signal, which keeps evoked responses."""

    widths: ClassVar[dict[str, int]] = Objective.widths | {"spectra": len(EDGES_HZ) - 1}
    weights: ClassVar[dict[str, float]] = {"output": 0.3, "spectra": 1.0}
    means: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(len(EDGES_HZ) - 1))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        spectra = log_band_power(batch.signal) - self.means
        return {"output": batch.signal, "spectra": spectra.flatten(2)}

    def fit(self, sample: Batch) -> None:
        self.means.copy_(log_band_power(sample.signal)[sample.sites() >= 0].mean((0, 1)))


OBJECTIVES: dict[ObjectiveName, type[Objective]] = {
    "signal": Objective,
    "spectra": SpectraObjective,
}


def log_band_power(signal: Tensor) -> Tensor:
    """Return (window, channel, token, band), from a frame centred on each token."""
    margin = (FRAME_SAMPLES - PATCH_SAMPLES) // 2
    frames = F.pad(signal, (margin, margin)).unfold(-1, FRAME_SAMPLES, PATCH_SAMPLES)
    taper = torch.hann_window(FRAME_SAMPLES, device=signal.device)
    spectra = torch.view_as_real(torch.fft.rfft(frames * taper, SFREQ)[..., : EDGES_HZ[-1]])
    # Scaled so that a band holds its part of the signal's mean square.
    power = spectra.square() * (2 / SFREQ / taper.square().sum())
    bands = torch.stack([power[..., a:b, :].sum((-2, -1)) for a, b in pairwise(EDGES_HZ)], -1)
    size, padding = (TOKENS_AVERAGED, 1), (TOKENS_AVERAGED // 2, 0)
    return (F.avg_pool2d(bands, size, 1, padding, count_include_pad=False) + FLOOR).log()
