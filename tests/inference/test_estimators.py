"""The estimators in scikit-learn's own tools, and a decoder in onnxruntime."""

import json
import pickle

import mne
import numpy as np
import onnxruntime
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import writers
from brainpro import BrainProClassifier, BrainProFeatures, Model
from brainpro.errors import BrainProError
from brainpro.inference.onnx import _is_ours
from brainpro.inference.portable import PortableClassifier
from brainpro_core import SITES, SIZES, Classifier, Head
from brainpro_core.batch import Batch
from brainpro_core.template import cap_of
from support import CAP, busy_or_calm

LABELS, GROUPS = np.array(["calm", "busy"] * 18), np.arange(36) // 12
VOLTS = 1e-6 * np.stack([busy_or_calm(n, task, 2)[:, :251] for n, task in enumerate(LABELS)])
QUICK = {"epochs": 2, "warmup_epochs": 0}


@pytest.fixture
def epochs():
    return mne.EpochsArray(VOLTS, mne.create_info(CAP, 250, "eeg"), tmin=0.2, verbose="error")


@pytest.fixture
def pretrained(trained):
    (folder,) = trained.built("pretrained")
    return folder


def test_features_in_a_pipeline(pretrained, epochs):
    pipeline = make_pipeline(BrainProFeatures(pretrained), StandardScaler(), LogisticRegression())
    scores = cross_val_score(
        pipeline, epochs, LABELS, groups=GROUPS, cv=GroupKFold(3), error_score="raise"
    )
    assert scores.mean() > 0.7
    search = GridSearchCV(pipeline, {"brainprofeatures__branches": [["shared"], ["motor"]]}, cv=2)
    assert len(search.fit(epochs, LABELS).best_estimator_[0].get_feature_names_out()) == 16


def test_trials_features_depend_on_no_other_trial_nor_on_how_they_come(pretrained, epochs):
    features = BrainProFeatures(pretrained).fit(epochs)
    expected = features.transform(epochs)
    assert expected.shape == (36, 32)
    assert features.transform([epochs[5]]) == pytest.approx(expected[5:6], abs=1e-5)
    backwards = clone(features).set_params(ch_names=[each.upper() for each in CAP[::-1]], sfreq=250)
    assert backwards.fit_transform(VOLTS[:, ::-1]) == pytest.approx(expected, abs=1e-5)


def with_faults():
    volts = VOLTS[:12].copy()
    volts[1:9, 2] = 0
    volts[9, 4, 100] = np.nan
    volts[10, 0] *= 500
    return mne.EpochsArray(volts, mne.create_info(CAP, 250, "eeg"), tmin=0.2, verbose="error")


def test_faults_of_other_trials_change_no_answer(pretrained, epochs):
    faulty, features = with_faults(), BrainProFeatures(pretrained).fit(epochs)
    with pytest.warns(UserWarning, match="10 of 12 trials lack some of Fp1 T7 Cz"):
        together = features.transform(faulty)
    assert together[[0, 11]] == pytest.approx(features.transform(epochs[[0, 11]]), abs=1e-5)
    marked = epochs[1]
    marked.info["bads"] = [CAP[2]]
    with pytest.warns(UserWarning, match="without them"):
        alone = np.vstack([features.transform(faulty[n]) for n in range(12)])
        assert features.transform([epochs[0], marked]) == pytest.approx(together[:2], abs=1e-5)
    assert together == pytest.approx(alone, abs=1e-5)

    model = BrainProClassifier(finetuning=QUICK).fit(epochs, LABELS).model_
    faulty.get_data(copy=False)[11] = 0
    table = model.predict(faulty, mains=50)
    assert table["reason"].to_list() == [None] * 11 + ["no signal"]
    alone = [model.predict(faulty[n], mains=50)["p_calm"][0] for n in range(11)]
    assert table["p_calm"][:11].to_list() == pytest.approx(alone, abs=1e-5)


def test_classifier_learns_from_trials_that_lack_electrodes(epochs):
    with pytest.warns(UserWarning, match="column-vector"):
        classifier = BrainProClassifier(finetuning=QUICK).fit(with_faults(), LABELS[:12, None])
    assert classifier.model_.metadata.sites == CAP
    assert classifier.score(epochs[12:], LABELS[12:]) > 0.8


def test_window_stays_where_it_was_on_the_epochs_clock(pretrained, epochs):
    features = BrainProFeatures(pretrained).fit(epochs.copy().crop(0.7))
    found = features.transform(epochs)
    assert found != pytest.approx(features.transform(epochs.copy().shift_time(0.5)), abs=1e-3)
    with pytest.raises(BrainProError, match=r"needs 0\.7 to 1\.2 s"):
        features.transform(epochs.copy().crop(0.2, 0.8))


@pytest.mark.parametrize("from_scratch", [False, True])
def test_classifier_in_cross_validation(pretrained, epochs, from_scratch):
    classifier = BrainProClassifier(None if from_scratch else pretrained, finetuning=QUICK)
    assert clone(classifier).get_params() == classifier.get_params()
    assert (
        cross_val_score(
            classifier, epochs, LABELS, cv=2, scoring="roc_auc", error_score="raise"
        ).min()
        > 0.9
    )


def test_fitted_classifier_is_seeded_can_be_pickled_and_saved(pretrained, epochs, tmp_path):
    state, classifier = torch.get_rng_state(), BrainProClassifier(pretrained, finetuning=QUICK)
    with pytest.raises(NotFittedError):
        classifier.predict(epochs)
    expected = classifier.fit(epochs, LABELS).predict_proba(epochs)
    assert (classifier.predict(epochs) == LABELS).all()
    assert (clone(classifier).fit(epochs, LABELS).predict_proba(epochs) == expected).all()
    assert (pickle.loads(pickle.dumps(classifier)).predict_proba(epochs) == expected).all()
    assert (torch.get_rng_state() == state).all()

    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(BrainProError, match="exists"):
        classifier.save(tmp_path)
    classifier.save(tmp_path / "decoder", events="cue")
    saved = Model.load(tmp_path / "decoder")
    assert saved.predict(epochs).select("p_busy", "p_calm").to_numpy() == pytest.approx(expected)
    raw = writers.raw_of(busy_or_calm(99, "busy"), CAP, 250, [(5, 0, "cue")])
    assert saved.predict(raw).select("onset", "label").rows() == [(5.2, "busy")]


def test_trials_that_cannot_be_right_are_refused(pretrained):
    features = BrainProFeatures(pretrained, ch_names=CAP, sfreq=250)
    with pytest.raises(BrainProError, match="typical amplitude"):
        features.fit(1e6 * VOLTS)
    with pytest.raises(BrainProError, match="`ch_names` and `sfreq`"):
        BrainProFeatures(pretrained).fit(VOLTS)
    holed = VOLTS.copy()
    holed[3, :, 100] = np.nan
    with pytest.raises(BrainProError, match="Trial 3 cannot be used: not a number"):
        features.fit(holed)


@pytest.mark.slow
@pytest.mark.parametrize(("benchmark", "channels"), [("task", []), ("cued", ["c4", "T3", "Cz"])])
def test_onnx_agrees_with_torch_on_stored_windows(brainpro, trained, tmp_path, benchmark, channels):
    (file := tmp_path / "decoder.onnx").write_text("another model")
    assert "exists" in brainpro("export-onnx", trained.decoder(benchmark), "-o", file, status=1)
    file.unlink()
    export = "export-onnx", trained.decoder(benchmark), "-o", file, "--channels", ",".join(channels)
    if channels:
        assert "too few electrodes" in brainpro(*export, status=1)
    brainpro(*export, "--score-anyway")
    session = onnxruntime.InferenceSession(file)
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert facts["ch_names"] == (["C4", "T7", "Cz"] if channels else CAP)
    assert facts["classes"][0] == "calm"
    assert b"brainpro_core" not in file.read_bytes()
    assert _is_ours(file)
    rows = trained.index("exam", benchmark).to_dicts()
    windows = np.float32([[trained.read(row)[site] for site in facts["ch_names"]] for row in rows])
    network = Model.load(trained.decoder(benchmark)).network
    for some in (windows, windows[:1]):
        chances, logits = session.run(None, {"microvolts": some})
        expected = network(Batch.from_names(torch.tensor(some) / 100, facts["ch_names"])).detach()
        assert logits == pytest.approx(expected.numpy(), abs=1e-4)
        assert chances[:, 1] == pytest.approx(expected[:, 0].sigmoid().numpy(), abs=1e-5)


@pytest.mark.parametrize(("electrodes", "samples"), [(1, 200), (19, 100), (60, 440)])
def test_spectral_head_needs_no_eigenvalues_even_where_all_electrodes_agree(electrodes, samples):
    torch.manual_seed(0)
    network = Classifier(SIZES["tiny"], Head(3, samples, ("motor",), spectral=True)).eval()
    network.spectral.weight.normal_(0, 0.01)
    network.spectral.known[: max(1, electrodes - 1)] = True
    network.spectral.share.fill_(0.7)
    signal, sites = 10 * torch.randn(2, electrodes, samples), SITES[:electrodes]
    signal[1] = signal[1, 0]
    with torch.no_grad():
        found = PortableClassifier(network, cap_of(sites))(signal)[1]
        assert torch.allclose(found, network(Batch.from_names(signal / 100, sites)), atol=1e-4)
