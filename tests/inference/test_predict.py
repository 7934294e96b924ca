"""`brainpro predict` and `brainpro embed`."""

import json
import shutil
import tracemalloc

import mne
import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import writers
from brainpro import Model
from brainpro.artifacts.latest import read_note
from brainpro.cli.models import models
from brainpro.config.preprocessing import Windows
from brainpro.errors import BrainProError
from brainpro.inference.windows import _throughout
from brainpro.preprocess.bridging import Stretch
from brainpro.preprocess.continuous import Continuous
from brainpro_core import BrainPro
from support import CAP, busy_or_calm, noise, write_recording


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.parquet"


@pytest.fixture
def pretrained(trained):
    return (
        trained.workspace.home / read_note(trained.workspace, "test", "pretrained_model").artifact
    )


@pytest.fixture
def predict(brainpro, trained, out):
    def run(file, *options, model=None):
        run.said = brainpro(
            "predict", file, "--model", model or trained.decoder(), "-o", out, *options
        )
        return pl.read_parquet(out)

    return run


def chances(table):
    return table.select("^p_.*$").to_numpy()


@pytest.mark.parametrize("benchmark", ["task", "cued"])
@pytest.mark.parametrize("recording", ["4_calm.edf", "4_busy.edf"])
def test_folds_model_gives_what_the_evaluation_saved(
    trained, predict, tmp_path, benchmark, recording
):
    """Also from copies of both that lie outside the project."""
    saved = trained.saved().filter(benchmark=benchmark, model="brainpro", recording=recording)
    model = shutil.copytree(trained.workspace.home / saved["run"][0], tmp_path / "model")
    for file in (trained.folder / "exam" / recording, shutil.copy(f"exam/{recording}", tmp_path)):
        found = predict(file, model=model).filter(pl.col("reason").is_null())
        assert found["onset"].to_list() == saved["onset"].to_list()
        assert found["label"].to_list() == saved["predicted"].to_list()
        assert chances(found) == pytest.approx(np.array(saved["probabilities"].to_list()), abs=1e-6)


def test_order_spelling_and_further_channels_change_nothing(predict, tmp_path):
    signal = busy_or_calm(7, "busy")
    write_recording(tmp_path / "plain.vhdr", signal, CAP, 250)
    expected = predict(tmp_path / "plain.vhdr")
    assert "9 of the model's 9 sites (100%)" in predict.said
    spelled = ["EEG FP1-REF", "fz", "T3", "C3..", "CZ", "c4", "EEG T4-Ref", "PZ", "O1", "P3", "ECG"]
    more, order = (
        np.vstack([signal, 5 * noise(1, 12, 250, 2)]),
        np.random.default_rng(0).permutation(11),
    )
    write_recording(tmp_path / "other.vhdr", more[order], [spelled[n] for n in order], 250)
    assert predict(tmp_path / "other.vhdr").drop("file").equals(expected.drop("file"))


def test_smaller_cap_is_said_and_a_foreign_one_refused(brainpro, trained, predict, tmp_path, out):
    write_recording(tmp_path / "three.edf", noise(1), sfreq=200)
    assert predict(tmp_path / "three.edf", "--score-anyway")["label"].null_count() == 0
    assert "3 of the model's 9 sites (33%), without Fp1 Fz T7 T8 Pz O1" in predict.said
    before = out.read_bytes()
    write_recording(tmp_path / "other.edf", noise(1), ["F3", "F4", "P3"])
    said = brainpro(
        "predict", tmp_path / "other.edf", "--model", trained.decoder(), "-o", out, status=1
    )
    assert "none of the model's sites" in said
    assert out.read_bytes() == before


def test_windows_that_cannot_be_scored_keep_their_rows(trained, predict):
    found = predict("exam/4_busy.edf")
    assert found.select("onset", "reason").rows() == [
        (0.5, None),
        (2.5, "flat"),
        (4.5, "flat"),
        (5.6, None),
        (7.6, None),
        (9.6, "beyond ±300 µV"),
    ]
    assert found["label"].is_null().to_list() == found["reason"].is_not_null().to_list()
    cued = predict("exam/4_calm.edf", model=trained.decoder("cued"))
    assert cued.select("onset", "event", "reason").row(-1) == (
        11.3,
        "calm",
        "across a gap or an end",
    )


@given(st.lists(st.integers(1, 900), min_size=2, max_size=8), st.sampled_from([0.5, 1.0, 2.5]))
def test_windows_cover_a_recording_with_gaps_and_never_cross_one(lengths, step):
    edges, stretches = np.cumsum([0, *lengths]), []
    for start, stop in zip(edges[:-1:2], edges[1::2], strict=False):
        first = stretches[-1].last if stretches else 0
        stretches.append(Stretch(first, first + stop - start, start / 200))
    recording = Continuous([], stretches, [[0, edges[-1] / 200]], {}, [], {}, "")
    windows = list(_throughout(recording, Windows(seconds=1), 0, step))
    steps = np.diff([-step, *(each.onset for each in windows)])
    assert ((steps > 0) & (steps < step + 1e-6)).all()
    assert steps.sum() + 1 > edges[-1] / 200 - 1e-6
    for each in (each for each in windows if each.start is not None):
        (own,) = [s for s in stretches if s.first <= each.start <= s.last - 200]
        assert each.onset == pytest.approx(own.onset + (each.start - own.first) / 200)


def test_other_cues_no_cues_and_a_sliding_window(brainpro, trained, predict, tmp_path, out):
    file, cued = tmp_path / "new.edf", trained.decoder("cued")
    write_recording(file, busy_or_calm(7, "busy", 4), CAP, 250, [(1.5, 0, "Go")])
    assert predict(file, "--events", "go", model=cued)["onset"].to_list() == [1.3]
    predict(file, "--events", "go,stpo", model=cued)
    assert "it has no event stpo. It has: Go" in predict.said
    assert predict(file, "--score-anyway", model=cued)["onset"].to_list() == [0, 1, 2, 3]
    assert "this has none. Name its own cues as `--events`" in predict.said
    assert predict(file, "--step", 0.75, model=cued)["onset"].to_list() == [0, 0.75, 1.5, 2.25, 3]
    said = brainpro("predict", file, "--model", cued, "-o", out, "--events", "T1", status=1)
    assert "it has no event T1. It has: Go" in said


def test_folder_to_csv_with_files_that_give_nothing(brainpro, trained, tmp_path):
    write_recording(tmp_path / "=a.edf", busy_or_calm(7, "busy"), CAP, 250)
    write_recording(tmp_path / "b/short.vhdr", busy_or_calm(7, "calm", 1), CAP, 250)
    (tmp_path / "c.edf").write_text("not EEG")
    for _ in range(2):
        said = brainpro("predict", tmp_path, "--model", trained.decoder(), "-o", tmp_path / "o.csv")
    assert "5 of 6 windows scored" in said
    assert "1 of 3 files could not be read" in said
    table = pl.read_csv(tmp_path / "o.csv")
    assert table.columns == [
        "file",
        "onset",
        "event",
        "label",
        "p_calm",
        "p_=busy",
        "reason",
        "coverage",
    ]
    assert table.head(5).select("file", "label").unique().rows() == [("'=a.edf", "'=busy")]
    assert table["reason"][5] == "the recording is shorter than a window"
    assert (table["onset"][6], table["reason"][6][:11]) == (None, "unreadable:")


def test_folder_of_tables_loses_none_to_the_outputs_name(brainpro, trained, tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("a/o.csv", "b.csv"):
        pl.DataFrame(busy_or_calm(7, "busy").T, CAP).write_csv(tmp_path / name)
    arguments = ["predict", tmp_path, "--model", trained.decoder(), "--sfreq", 250, "--unit", "uV"]
    for name in ("o.csv", "again.csv"):
        brainpro(*arguments, "-o", tmp_path / name)
        assert set(pl.read_csv(tmp_path / name)["file"]) == {"a/o.csv", "b.csv"}
    write_recording(tmp_path / "c.edf", busy_or_calm(7, "busy"), CAP, 250)
    assert "Passed over: a/o.csv, b.csv." in brainpro(*arguments, "-o", tmp_path / "o.csv")


def test_what_python_cannot_take_gets_a_message(trained):
    model = Model.load(trained.decoder("cued"))
    raw = writers.raw_of(busy_or_calm(7, "calm"), CAP, 250, [(2, 0, "1")])
    assert model.predict(raw, events=1)["onset"].to_list() == [1.8]
    epochs = mne.make_fixed_length_epochs(raw, 2, verbose="error")
    for recording, options, words in [
        (raw.get_data(), {}, "no ndarray"),
        (epochs.average(), {}, "no Evoked"),
        (trained.folder, {}, "is a folder"),
        (epochs, {"step": 1}, "cut already"),
    ]:
        with pytest.raises(BrainProError, match=words):
            model.predict(recording, **options)


def test_mistakes_get_a_message_and_lose_nothing(brainpro, trained, pretrained, tmp_path, out):
    (labels := tmp_path / "labels.csv").write_text("file,onset,event,label\n")
    damaged = shutil.copytree(trained.decoder(), tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut")
    newer = shutil.copytree(trained.decoder(), tmp_path / "newer")
    (newer / "model.json").write_text('{"format_version": 2}')
    cases = {
        "is not from this command": (trained.decoder(), labels),
        "ends in .parquet or .csv": (trained.decoder(), tmp_path / "o.xlsx"),
        "knows no classes": (pretrained, out),
        "There is no folder data/decoder": ("data/decoder", out),
        "it has no model.json": ("exam", out),
        "damaged is damaged": (damaged, out),
        "newer has format version 2": (newer, out),
    }
    for words, (model, file) in cases.items():
        assert words in brainpro(
            "predict", "exam/4_calm.edf", "--model", model, "-o", file, status=1
        )
    assert (labels.read_text(), out.exists()) == ("file,onset,event,label\n", False)


def test_embedding_is_the_mean_token_of_the_windows_that_pretraining_saw(
    brainpro, trained, pretrained, out
):
    said = brainpro("embed", "lab/2_1.edf", "--model", pretrained, "-o", out)
    assert "16 values of shared, then motor" in said
    found, stored = pl.read_parquet(out), trained.index().filter(recording="2_1.edf")
    assert found["onset"].to_list() == stored["onset"].to_list()
    window = trained.read(stored.row(3, named=True))
    tokens = BrainPro.load(pretrained).encode(np.array([[*window.values()]]) / 100, list(window))
    expected = torch.cat([tokens[each][0].mean(0) for each in ("shared", "motor")])
    assert found["embedding"][3].to_list() == pytest.approx(expected.tolist(), abs=1e-5)

    options = ["--seconds", 2, "--branches", "Motor", "-o", out.with_suffix(".csv")]
    brainpro("embed", "exam/4_busy.edf", "--model", pretrained, *options)
    flat = pl.read_csv(out.with_suffix(".csv"))
    assert flat.columns[3:-2] == [f"embedding_{number}" for number in range(16)]
    assert flat["embedding_0"].is_null().to_list() == flat["reason"].is_not_null().to_list()
    said = brainpro(
        "embed", "lab", "--model", pretrained, "--branches", "other", "-o", out, status=1
    )
    assert "no trained branch other" in said


def test_notch_follows_the_recordings_hum(trained):
    signal, said = busy_or_calm(7, "calm"), []
    hum = 40 * np.sin(2 * np.pi * 60 * np.arange(signal.shape[1]) / 250)
    for each in (signal, signal + hum):
        Model.load(trained.decoder("cued")).predict(
            writers.raw_of(each, CAP, 250, []), step=1, report=said.append
        )
    assert [each.split("notch at ")[1] for each in said] == ["50 Hz", "60 Hz"]


def test_raw_epochs_and_files_agree(trained, tmp_path):
    model, file = Model.load(trained.decoder("cued")), trained.folder / "exam/4_calm.edf"
    raw = mne.io.read_raw_edf(file, preload=True, verbose="error")
    before, expected = raw.get_data(), model.predict(file)
    assert chances(model.predict(raw))[:3] == pytest.approx(chances(expected)[:3], abs=1e-3)
    assert (raw.get_data() == before).all()
    assert model.predict(raw.copy().crop(2))["onset"].to_list() == [0.9, 4.1, 9.3]

    epochs = mne.Epochs(raw, tmin=-0.4, tmax=1, baseline=None, preload=True, verbose="error")[1:]
    epochs.save(tmp_path / "some-epo.fif", fmt="double", verbose="error")
    found = model.predict(epochs, score_anyway=True)  # they are too short for its filter
    assert found["epoch"].to_list() == [1, 2]
    assert chances(found) == pytest.approx(
        chances(model.predict(tmp_path / "some-epo.fif")), abs=1e-6
    )
    with pytest.raises(Exception, match=r"needs -0\.2 to 0\.8 s of each epoch"):
        model.predict(epochs.crop(0))


def test_memory_does_not_grow_with_the_recordings_length(brainpro, trained, tmp_path, out):
    peaks = []
    for minutes in (1, 4, 16):  # the first also loads libraries
        write_recording(
            file := tmp_path / f"{minutes}.vhdr", busy_or_calm(1, "calm", 60 * minutes), CAP, 250
        )
        tracemalloc.start()
        brainpro("predict", file, "--model", trained.decoder(), "-o", out, "--step", 10)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 1e6  # the longer signal alone is 5 MB more


def test_model_folders_are_complete(trained, pretrained):
    results = pl.read_parquet(trained.workspace.home / "results/test/results.parquet")
    score = results.filter(benchmark="task", model="brainpro", metric="balanced_accuracy")["value"][
        0
    ]
    fold = (
        trained.workspace.home
        / trained.saved().filter(benchmark="task", model="brainpro")["run"][0]
    )
    for folder, people in ((trained.decoder(), 4), (fold, 3)):
        description, card = (
            json.loads((folder / "model.json").read_text()),
            (folder / "README.md").read_text(),
        )
        assert (description["format_version"], description["usage"]["classes"]) == (
            1,
            ["calm", "=busy"],
        )
        assert description["usage"]["preprocessing"]["filter"] == {
            "low": 1,
            "high": 60,
            "notch": True,
        }
        assert f"windows of {people} people" in card
        assert f"Balanced accuracy: {score:.3f}" in card
        assert str(trained.folder) not in card
    assert "Pretrained for" in (pretrained / "README.md").read_text()
    assert Model.load(trained.decoder()).network.spectral is not None
    saw = {
        each["name"].split("/")[0]: each["saw"]
        for each in models(trained.workspace, False, "4", "exam")
    }
    assert saw["decoders"] == ["trained on 4 of exam"]


def test_device_that_is_not_there_is_named(brainpro, trained, out):
    command = "predict", "exam/4_calm.edf", "--model", trained.decoder(), "-o", out, "--device"
    assert "There is no device cuda" in brainpro(*command, "cuda", status=1)
    assert "cpu, cuda or cuda:N" in brainpro(*command, "gpu", status=1)
    assert "windows scored" in brainpro(*command, "CPU")
