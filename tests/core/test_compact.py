"""The compact encoder, against what its filters mean in time."""

import numpy as np
import pytest
import torch
from scipy.signal import detrend, fftconvolve

from brainpro.inference.portable import PortableClassifier
from brainpro_core import SITES, Classifier, Compact, Head
from brainpro_core.batch import Batch
from brainpro_core.classifier import pool
from brainpro_core.compact import POWER_FLOOR, CompactEncoder
from brainpro_core.template import cap_of, mirrored


def classifier(samples, classes=3, **options):
    torch.manual_seed(0)
    model = Classifier(Compact(**options), Head(classes, samples, (), "bins")).eval()
    torch.nn.init.normal_(model.head[1].weight, std=0.05)
    return model.requires_grad_(False)


def test_power_tokens_are_those_of_a_convolution_at_the_full_rate():
    torch.manual_seed(0)
    encoder = CompactEncoder(Compact()).eval().requires_grad_(False)
    signal, cap = torch.randn(1, 12, 800).cumsum(-1), tuple(range(0, 60, 5))
    evoked = encoder.architecture.evoked_maps
    found = encoder(Batch(signal, (cap,)))[0, :, evoked:].T.numpy()

    maps = encoder.mix_of(torch.tensor([cap]))[0].numpy() @ detrend(signal[0].numpy())
    taps = torch.cat([encoder.kernels.flip(1), encoder.kernels[:, 1:]], 1).numpy()
    power = (fftconvolve(maps, taps, "same", axes=1)[evoked:] ** 2).reshape(len(found), 40, 20)
    expected = np.stack([power[:, t - 2 : t + 3].mean((1, 2)) for t in range(2, 38)], 1)
    ratios = (np.exp(found[:, 2:38]) - POWER_FLOOR) / expected  # which is the window's size
    assert np.median(np.abs(np.log(ratios / np.median(ratios)))) < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_answer_depends_on_no_order_neighbour_gain_drift_or_reference(seed):
    rng, samples = np.random.default_rng(seed), [20, 100, 400, 2000][seed]
    model, caps = classifier(samples), [tuple(rng.permutation(60)[:n].tolist()) for n in (9, 60, 2)]
    windows = [torch.randn(len(cap), samples) for cap in caps]
    together = model(Batch.from_windows(windows, caps))
    assert together.std(0).min() > 1e-3
    for window, cap, expected in zip(windows, caps, together, strict=True):
        drift = 20 * torch.randn(len(cap), 1) * torch.linspace(1, 2, samples)
        changed = 7 * (window + drift + torch.randn(samples)).flip(0)
        assert torch.allclose(model(Batch(changed[None], (cap[::-1],)))[0], expected, atol=2e-3)


def test_one_step_of_training_is_enough_for_the_batch_norm():
    encoder, batch = CompactEncoder(Compact()), Batch(torch.randn(64, 3, 400), ((0, 9, 30),) * 64)
    assert torch.allclose(encoder(batch), encoder.eval()(batch), atol=0.02)


def test_small_cap_keeps_what_its_electrodes_have_in_common():
    model, signal = classifier(200, average_reference=False), torch.randn(2, 1, 200)
    first, second = model(Batch.from_names(signal, ["Cz"]))
    assert not torch.allclose(first, second, atol=1e-2)
    assert model(Batch.from_names(0 * signal, ["Cz"])).isfinite().all()


def test_saved_and_portable_models_agree_with_it(tmp_path):
    model, sites = classifier(440, average_reference=False), ["C3", "Fz", "O2"]
    signal = torch.randn(2, 3, 440)
    model.save(tmp_path)
    loaded, expected = Classifier.load(tmp_path), model(Batch.from_names(signal, sites))
    assert loaded.architecture == model.architecture
    assert torch.equal(loaded(Batch.from_names(signal, sites)), expected)
    portable = PortableClassifier(loaded, cap_of(sites))
    assert torch.allclose(portable(100 * signal)[1], expected, atol=1e-3)


def test_bins_are_eight_or_one_for_each_token():
    tokens = torch.arange(40.0)[None, :, None]
    assert pool(tokens, "bins")[0].tolist() == pytest.approx(list(range(2, 40, 5)))
    assert pool(tokens[:, :3], "bins").tolist() == [[0, 1, 2]]


def test_every_site_has_a_mirror_image():
    assert sorted(map(mirrored, SITES)) == sorted(SITES)
    assert [*map(mirrored, ["C3", "Cz", "TP8", "Fp1"])] == ["C4", "Cz", "TP7", "Fp2"]
