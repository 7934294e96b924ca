"""A trial gets one answer, whether it comes in a file, a Raw or epochs."""

import mne
import numpy as np
import onnxruntime
import pytest

import writers
from brainpro import BrainProClassifier, Model
from brainpro.errors import BrainProError
from brainpro.inference.onnx import export_onnx
from brainpro.preprocess.detrending import detrended
from support import CAP, REAL_DATA, needs_real_data, noise

BRIEF = {"auto_steps": [60, 60]}


def headset(seed, sfreq, seconds=64):
    """With offsets, wandering and hum. After the cue `left`, C4 is a little smaller, and so on."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * sfreq) / sfreq
    signal = mne.filter.filter_data(
        noise(seed, seconds, sfreq, len(CAP)), sfreq, None, 40, verbose=0
    )
    cues = [
        (onset / sfreq, 0, rng.choice(["left", "right"]))
        for onset in range(2 * sfreq, (seconds - 3) * sfreq, 2 * sfreq + 3)
    ]
    for onset, _, side in cues:
        signal[
            CAP.index("C4" if side == "left" else "C3"), (time >= onset) & (time < onset + 2)
        ] *= 0.6
    phases = rng.uniform(0, 6, (2, len(CAP), 1))
    signal += 200 * np.sin(0.2 * time + phases[0]) + 40 * np.sin(
        2 * np.pi * 50.03 * time + phases[1]
    )
    return writers.raw_of(signal + rng.normal(0, 20_000, (len(CAP), 1)), CAP, sfreq, cues)


def epochs_of(raw, names, seconds, before=0.0, after=0.0):
    events, _ = mne.events_from_annotations(raw, {k: n for n, k in enumerate(names)}, verbose=0)
    last = seconds + after - 1 / raw.info["sfreq"]
    return mne.Epochs(raw, events, None, -before, last, None, preload=True, verbose="error")


def answers(classifier, raw, names, seconds, folder):
    """Each way's probabilities, as (way, trial)."""
    classifier.save(folder / "decoder", names)
    raw.save(folder / "new_raw.fif", fmt="double", verbose=0)
    model = Model.load(folder / "decoder")
    widths = [epochs_of(raw, names, seconds, *more) for more in ((0, 0), (0.3, 0), (1, 0.9))]
    tables = [model.predict(each) for each in (folder / "new_raw.fif", raw, *widths)]
    own = [classifier.predict_proba(each)[:, 1] for each in widths]
    return np.array([*(each[f"p_{classifier.classes_[1]}"].to_numpy() for each in tables), *own])


@pytest.fixture(scope="module")
def fitted():
    epochs = epochs_of(headset(0, 250, 124), ["left", "right"], 2)
    labels = np.array(["left", "right"])[epochs.events[:, 2]]
    return BrainProClassifier(finetuning=BRIEF, mirrored=["left", "right"]).fit(epochs, labels)


@pytest.mark.parametrize("sfreq", [250, 256, 1000])
def test_headset_with_drift_and_hum(fitted, tmp_path, sfreq):
    raw = headset(1, sfreq, 34)
    found = answers(fitted, raw, ["left", "right"], 2, tmp_path)
    assert np.ptp(found, axis=0).max() < 0.02
    assert np.mean((found[0] > 0.5) == (raw.annotations.description == "right")) > 0.8


def test_fault_in_an_epochs_margin_changes_nothing(fitted):
    wide = epochs_of(headset(4, 250, 20), ["left", "right"], 2, 1, 1)
    expected = fitted.predict_proba(wide)
    wide.get_data(copy=False)[:, 0, 100:120] = np.nan
    assert fitted.predict_proba(wide) == pytest.approx(expected, abs=1e-6)


def test_decoder_answers_for_as_few_electrodes_as_it_was_trained_with(fitted):
    raw = headset(2, 250, 20)
    table = fitted.model_.predict(raw.copy().drop_channels(["Fp1", "T7", "O1"]))
    assert table["reason"].is_null().all()
    assert "needs 60%" in fitted.model_.predict(raw.pick(CAP[:5]))["reason"][0]
    assert fitted.model_.embed(raw)["embedding"].to_numpy().shape == (10, 128)


def test_long_filter_refuses_epochs_that_cannot_reproduce_it(trained):
    model = Model.load(trained.decoder("cued"))
    signal = noise(5, 60, 250, len(CAP))
    raw = writers.raw_of(signal, CAP, 250, [(28, 0, "calm"), (31, 0, "calm")])
    short, wide = (epochs_of(raw, ["calm"], 1, each, each) for each in (5, 21))
    with pytest.raises(BrainProError, match=r"reaches 20 s .* Pass the Raw"):
        model.predict(short)
    assert model.predict(short, score_anyway=True)["reason"][0].startswith("too short")
    expected = model.predict(raw)["p_calm"].to_list()
    assert model.predict(wide)["p_calm"].to_list() == pytest.approx(expected, abs=1e-3)


def test_mirrored_names_the_classes(fitted):
    epochs = epochs_of(headset(0, 250, 20), ["left", "right"], 2)
    with pytest.raises(BrainProError, match="pairs of different classes, from 0, 1"):
        BrainProClassifier(mirrored=["left", "right"]).fit(epochs, epochs.events[:, 2])


@pytest.mark.slow
def test_onnx_gives_the_same_answer(fitted, tmp_path):
    export_onnx(fitted.model_, file := tmp_path / "decoder.onnx")
    volts = epochs_of(headset(3, 200, 20), ["left", "right"], 2)
    windows = np.stack([detrended(np.float32(1e6 * each)) for each in volts.get_data()])
    chances, _ = onnxruntime.InferenceSession(file).run(None, {"microvolts": windows})
    assert chances == pytest.approx(fitted.predict_proba(volts), abs=0.01)


class TestRealRecordings:
    pytestmark = needs_real_data

    def test_imagery(self, tmp_path):
        folder = REAL_DATA / "mirror/physionet.org/files/eegmmidb/1.0.0"
        files = sorted(folder.glob("S00[1-5]/*R04.edf"))
        *raws, new = (mne.io.read_raw(each, preload=True, verbose=0) for each in files)
        parts = [epochs_of(raw, ["T1", "T2"], 3) for raw in raws]
        epochs = mne.concatenate_epochs(parts, verbose="error")
        classifier = BrainProClassifier(mirrored=[0, 1], score_anyway=True)
        found = answers(classifier.fit(epochs, epochs.events[:, 2]), new, ["T1", "T2"], 3, tmp_path)
        assert np.ptp(found[0]) > 0.4
        assert np.ptp(found, axis=0).max() < 0.02
