import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from brainpro.config.preprocessing import Filter
from brainpro.preprocess.filtering import resample_and_filter


def run(signal, sfreq, band, mains, block=8192):
    blocks = np.split(signal.astype(np.float32), range(block, signal.shape[1], block), axis=1)
    return np.hstack(list(resample_and_filter(blocks, signal.shape[1], sfreq, band, mains)))


def tones(sfreq, hz, seconds=60):
    times = np.arange(round(seconds * sfreq)) / sfreq
    return 20 * np.sin(2 * np.pi * np.outer(hz, times)).sum(0, keepdims=True)


@given(st.sampled_from([100, 128, 160, 200, 250, 256.41, 512, 1000, 2048, 5000]), st.floats(3, 35))
def test_pass_band_keeps_size_and_time_under_a_large_offset(sfreq, hz):
    found = run(tones(sfreq, [hz]) + 250_000, sfreq, Filter(low=0.5), 50)
    assert found.shape == (1, 12_000)
    np.testing.assert_allclose(found[:, 2000:-2000], tones(200, [hz])[:, 2000:-2000], atol=0.2)
    assert np.abs(found).max() < 45  # nor do the edges ring


@pytest.mark.parametrize("sfreq", [500, 1000])
@pytest.mark.parametrize(
    ("mains", "hz"), [(50, 50), (60, 60), (None, 97), (None, 111), (None, 170)]
)
def test_mains_and_what_would_alias_are_removed(sfreq, mains, hz):
    found = run(tones(sfreq, [hz]), sfreq, Filter(), mains)
    assert np.abs(found[:, 4000:-4000]).max() < 0.2


def test_agrees_with_mne_up_to_the_edges():
    rng = np.random.default_rng(0)
    signal = tones(500, rng.uniform(0.2, 60, 40)) + np.linspace(-300, 300, 30_000)
    signal -= signal.mean()
    expected = mne.filter.resample(signal, down=2.5, npad=1000, verbose="error")
    expected = mne.filter.filter_data(expected, 200, 0.5, 45, verbose="error")
    found = run(signal, 500, Filter(low=0.5, high=45), None)
    for part, tolerance in (
        (slice(2000, -2000), 1e-3),
        (slice(400), 0.02),
        (slice(-400, None), 0.02),
    ):
        error = np.linalg.norm((found - expected)[:, part]) / np.linalg.norm(expected[:, part])
        assert error < tolerance


@given(st.sampled_from([128, 200, 1000]), st.integers(20, 60_000), st.integers(50, 9000))
def test_size_of_the_blocks_changes_nothing(sfreq, length, block):
    signal = np.random.default_rng(length).normal(0, 10, (2, length))
    found, whole = (run(signal, sfreq, Filter(), 50, size) for size in (block, length))
    assert found.shape == (2, round(length * 200 / sfreq))
    np.testing.assert_allclose(found, whole, atol=1e-3)


@pytest.mark.parametrize("seconds", [1, 2, 5, 25])
@pytest.mark.parametrize("low", [0.1, 0.5])
def test_short_recordings_come_as_near_the_truth_as_mnes(seconds, low):
    """The truth is the same piece of a long recording, filtered whole."""
    white = np.random.default_rng(0).normal(0, 3, (48, 30_000))
    signal = lfilter([1], [1, -0.98], white)

    def by_mne(part):
        part = mne.filter.filter_data(part, 250, low, 45, verbose="error")
        return mne.filter.resample(part, 4, 5, npad=1000, verbose="error")

    truth = by_mne(signal)[:, 10_000 : 10_000 + 200 * seconds]
    piece = signal[:, 12_500 : 12_500 + 250 * seconds]
    piece = piece - piece.mean(1, keepdims=True)  # a favour to MNE, which pads with zeros
    ours = run(piece + 20_000, 250, Filter(low=low, high=45), None)
    assert np.linalg.norm(ours - truth) < 1.05 * np.linalg.norm(by_mne(piece) - truth)
