import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainpro.config.cut import Filter
from brainpro.preprocess.filtering import resample_and_filter


def tones(sfreq, hz, seconds=60):
    times = np.arange(round(seconds * sfreq)) / sfreq
    return 20 * np.sin(2 * np.pi * np.outer(hz, times)).sum(0, keepdims=True)


@given(st.sampled_from([100, 128, 160, 200, 250, 256.41, 512, 2048]), st.floats(3, 35))
def test_pass_band_keeps_size_and_time_under_a_large_offset(sfreq, hz):
    found = resample_and_filter(tones(sfreq, [hz]) + 250_000, sfreq, Filter(low=0.5), 50)
    assert found.shape == (1, 12_000)
    np.testing.assert_allclose(found[:, 2000:-2000], tones(200, [hz])[:, 2000:-2000], atol=0.2)
    assert np.abs(found).max() < 45  # nor do the edges ring


@pytest.mark.parametrize(("mains", "hz"), [(50, 50), (60, 60), (None, 97), (None, 170)])
def test_mains_and_what_would_alias_are_removed(mains, hz):
    found = resample_and_filter(tones(500, [hz]), 500, Filter(), mains)
    assert np.abs(found[:, 4000:-4000]).max() < 0.2


def test_agrees_with_mne_up_to_the_edges():
    rng = np.random.default_rng(0)
    signal = tones(500, rng.uniform(0.2, 60, 40)) + np.linspace(-300, 300, 30_000)
    signal -= signal.mean()
    expected = mne.filter.resample(signal, down=2.5, npad=1000, verbose="error")
    expected = mne.filter.filter_data(expected, 200, 0.5, 45, verbose="error")
    found = resample_and_filter(signal, 500, Filter(low=0.5, high=45), None)
    for part, tolerance in (
        (slice(2000, -2000), 1e-3),
        (slice(400), 0.02),
        (slice(-400, None), 0.02),
    ):
        error = np.linalg.norm((found - expected)[:, part]) / np.linalg.norm(expected[:, part])
        assert error < tolerance
