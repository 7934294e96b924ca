"""The spectra objective's targets and loss."""

import math

import pytest
import torch

from brainpro_core import SIZES, BrainPro
from brainpro_core.batch import Batch
from brainpro_core.masking import random_mask
from brainpro_core.objectives import FLOOR, log_band_power


@pytest.mark.parametrize(("hertz", "band"), [(6, 1), (17, 4), (25, 5), (38, 6)])
def test_tone_puts_its_power_into_its_band(hertz, band):
    tone = math.sqrt(2) * torch.sin(2 * math.pi * hertz * torch.arange(400) / 200)
    power = log_band_power(tone[None, None])[0, 0, 10].exp() - FLOOR
    assert power.sum().item() == pytest.approx(1, abs=0.02)
    assert power[band] > 0.8


def test_loss_is_the_spectra_less_their_mean_and_a_share_of_the_signal(tmp_path):
    torch.manual_seed(0)
    model = BrainPro(SIZES["tiny"], standardise=True, objective="spectra")
    for name, parameter in model.decoders.named_parameters():
        if name.split(".")[1] in ("output", "spectra"):
            torch.nn.init.zeros_(parameter)
    windows = [torch.randn(3, 200), torch.randn(1, 200)]
    batch = Batch.from_windows(windows, [(0, 5, 9), (30,)])
    model.objective.fit(batch)
    spectra = [log_band_power(each[None])[0] for each in windows]
    mean = torch.cat(spectra).mean((0, 1))
    expected = [
        (own - mean).square().mean() + 0.3 * window.square().mean()
        for own, window in zip(spectra, windows, strict=True)
    ]
    model.save(tmp_path)
    for each in (model, BrainPro.load(tmp_path)):
        found = each(batch, [0, 2], random_mask(batch), epoch=0).reconstruction_loss
        assert torch.allclose(found, torch.stack(expected), atol=1e-5)
