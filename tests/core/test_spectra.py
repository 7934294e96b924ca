import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import logm
from scipy.signal import csd

from brainpro_core import SIZES, BrainPro, Classifier, Head
from brainpro_core.batch import Batch
from brainpro_core.classifier import pieces_of
from brainpro_core.spectra import SHRINKAGE, spectral_features


def test_features_are_scipys_band_power_and_the_log_of_its_correlations():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(4, 4)) @ rng.normal(size=(4, 800))
    hz, density = csd(signal[:, None], signal[None], 200, nperseg=200)
    alpha = density[..., (hz >= 8) & (hz < 13)].real.mean(-1)
    found = spectral_features(torch.tensor(signal[None]))[0, 2].numpy()
    size = np.sqrt(alpha.diagonal())
    expected = logm(alpha / np.outer(size, size) + SHRINKAGE * np.eye(4))
    np.testing.assert_allclose(np.triu(found, 1), np.triu(expected, 1), atol=1e-8)
    assert np.ptp(found.diagonal() - np.log(alpha.diagonal())) < 1e-8  # they differ by a unit


def test_flat_and_shortest_windows_have_finite_features():
    assert spectral_features(torch.zeros(1, 3, 20)).isfinite().all()


def test_standardising_ignores_gain_reference_and_padding():
    torch.manual_seed(0)
    wide, narrow = torch.randn(9, 40), torch.randn(2, 40)
    caps = [tuple(range(9)), (3, 4)]
    plain = Batch.from_windows([wide, narrow], caps).standardised().signal
    changed = Batch.from_windows([7 * (wide - wide[0]) + 3, narrow / 5], caps).standardised().signal
    torch.testing.assert_close(plain, changed, atol=1e-5, rtol=0)
    assert plain[0].square().mean() == pytest.approx(1, abs=1e-5)
    own = narrow - narrow.mean(1, keepdim=True)  # too few for an average reference
    torch.testing.assert_close(plain[1, :2], own / own.square().mean().sqrt())
    assert not plain[1, 2:].any()


@given(st.integers(1, 30), st.integers(0, 60))
def test_pieces_cover_the_window(length, spare):
    samples = 20 * (length + spare)
    pieces = pieces_of(Batch(torch.arange(samples)[None, None], ((0,),)), 20 * length)
    assert len(pieces) == -(-samples // (20 * length))
    assert torch.cat([each.signal[0, 0] for each in pieces]).unique().tolist() == [*range(samples)]


def test_standardising_travels_with_the_weights(tmp_path):
    BrainPro(SIZES["tiny"], standardise=True).save(tmp_path / "a")
    model, signal, names = BrainPro.load(tmp_path / "a"), torch.randn(2, 2, 80), ["C3", "C4"]
    tokens = [model.encode(gain * signal, names)["shared"] for gain in (1, 0.05)]
    torch.testing.assert_close(*tokens, atol=1e-4, rtol=0)
    Classifier.from_pretrained(model, Head(2, 80, ("motor",))).save(tmp_path / "b")
    logits = [Classifier.load(tmp_path / "b")(Batch.from_names(g * signal, names)) for g in (1, 9)]
    torch.testing.assert_close(*logits, atol=1e-4, rtol=0)


def test_models_from_before_these_options_open_as_they_were(tmp_path):
    pretrained = BrainPro(SIZES["tiny"])
    classifier = Classifier.from_pretrained(pretrained, Head(2, 80, ("motor",)))
    for name, model in {"a": pretrained, "b": classifier}.items():
        model.save(tmp_path / name)
        described = json.loads((file := tmp_path / name / "model.json").read_text())
        described.pop("options", None)
        for key in ("standardise", "piece_samples", "spectral"):
            described.get("head", {}).pop(key, None)
        file.write_text(json.dumps(described))
    assert not BrainPro.load(tmp_path / "a").standardise
    batch = Batch.from_names(torch.randn(2, 2, 80), ["C3", "C4"])
    assert Classifier.load(tmp_path / "b")(batch).equal(classifier.eval()(batch))
