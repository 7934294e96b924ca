import mne
import numpy as np
import pytest
from scipy.signal import welch

from brainpro.config.dataset import Simulation
from brainpro.datasets.simulator import simulate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    settings = Simulation(subjects=4, tasks=["imagery", "emotion"], cap="biosemi16", sfreq=128)
    simulate(folder, settings, mains=50)
    return folder


def log_alpha(file, label):
    raw = mne.io.read_raw(file, verbose="error")
    onsets = raw.annotations.onset[raw.annotations.description == label]
    trials = np.array([raw.get_data(tmin=onset, tmax=onset + 4) for onset in onsets])
    hz, density = welch(trials, 128)
    power = density[..., (hz >= 8) & (hz <= 13)].mean((0, 2))
    return dict(zip(raw.ch_names, np.log(power), strict=True))


@pytest.mark.parametrize(
    ("task", "first", "second", "lower", "higher"),
    [("imagery", "left", "right", "C4", "C3"), ("emotion", "positive", "negative", "F3", "F4")],
)
def test_effects_are_where_they_belong(folder, task, first, second, lower, higher):
    files = sorted(folder.glob(f"*{task}.edf"))
    assert len(files) == 4
    for file in files:
        one, other = log_alpha(file, first), log_alpha(file, second)
        change = {name: one[name] - other[name] for name in one}
        assert (min(change, key=change.get), max(change, key=change.get)) == (lower, higher)
        assert -1.6 < change[lower] < -0.3


def test_background_falls_as_one_over_f_and_people_differ(folder):
    slopes = []
    for file in folder.glob("*imagery.edf"):
        microvolts = mne.io.read_raw(file, verbose="error").get_data("Cz", units="uV")[0]
        assert 5 < microvolts.std() < 40
        hz, density = welch(microvolts, 128)
        between_peaks = ((hz >= 2) & (hz <= 5)) | ((hz >= 32) & (hz <= 45))
        slopes.append(np.polyfit(np.log(hz[between_peaks]), np.log(density[between_peaks]), 1)[0])
    assert all(-1.6 < slope < -0.8 for slope in slopes)
    assert np.ptp(slopes) > 0.05
