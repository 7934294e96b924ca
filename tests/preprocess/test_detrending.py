"""Drift and hum go, and the EEG stays."""

import numpy as np
import pytest
from scipy.signal import butter, detrend, sosfiltfilt

from brainpro.preprocess.detrending import detrended


@pytest.mark.parametrize("samples", [100, 200, 800, 6000])
@pytest.mark.parametrize("hertz", [49.7, 50, 60.2])
def test_millivolts_of_drift_and_hum_leave_microvolts_of_eeg_as_they_were(samples, hertz):
    rng, seconds = np.random.default_rng(samples), np.arange(samples) / 200
    eeg = sosfiltfilt(butter(6, 30, fs=200, output="sos"), rng.normal(0, 20, (3, samples + 200)))
    eeg = eeg[:, 100:-100]
    hum = 1000 * np.sin(2 * np.pi * hertz * seconds + rng.uniform(0, 6, (3, 1)))
    found = detrended(np.float32(eeg + hum + 80_000 + 300 * seconds))
    assert detrend((found - eeg)[:, 6:-6]).std() < 2 < eeg.std() / 4  # so the hum is 50 dB down


@pytest.mark.parametrize("late", [-0.5, 0.2])
def test_window_can_start_between_samples_and_ignores_its_very_edges(late):
    def waves(start):
        phases = 2 * np.pi * np.outer([3, 20, 44], (start + np.arange(200)) / 200)
        return np.float32(np.sin(phases))

    spoiled = waves(late)
    spoiled[:, [0, -1]] += 1
    assert detrended(waves(0), late) == pytest.approx(detrended(spoiled), abs=0.02)
