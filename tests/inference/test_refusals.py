"""A decoder answers what is like its training data, and says why it does not answer the rest."""

import json
import re
import shutil

import mne
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import writers
from brainpro import BrainProClassifier, Model
from brainpro.cli import main
from brainpro.config.reading import Reading
from brainpro.datasets.readers import open_source
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.errors import BrainProError
from brainpro.inference.refusals import about_signals, about_sites, about_windows
from brainpro.models.domain import domain_of
from brainpro.models.measures import measures_of
from brainpro.preprocess.band import recorded_band
from brainpro.preprocess.filtering import band_passed
from brainpro.stages.checks.folds import checked_folds
from brainpro.stages.pretrain.start_from import seen_by
from support import CAP, REAL_DATA, Project, needs_real_data, write_recording

QUICK = {"epochs": 1, "warmup_epochs": 0}
TASKS = ("rest", "alpha")


def microvolts(seed, task="rest", seconds=16):
    """Simulated at 250 Hz: falling as 1/f, half shared by all sites, and perhaps with alpha."""
    draws, length = np.random.default_rng([seed, len(task)]), seconds * 250
    hz = np.maximum(np.fft.rfftfreq(length, 1 / 250), 0.1)
    gain = 40 / hz**0.6 * (1 + 3 * (task == "alpha") * (np.abs(hz - 11) < 2))
    white = draws.normal(size=(len(CAP), length)) + draws.normal(size=length)
    return np.fft.irfft(np.fft.rfft(white) * gain, length)


def raw_of(seed, task="rest", events=()):
    return writers.raw_of(microvolts(seed, task), CAP, 250, list(events))


def unrecorded(raw):
    return writers.raw_of(raw.get_data() * 1e6, raw.ch_names, raw.info["sfreq"], [])


def epochs_of(raw):
    return mne.make_fixed_length_epochs(raw, 2, preload=True, verbose="error")


def fitted(prepared=lambda raw: raw):
    parts = [epochs_of(prepared(raw_of(seed, task))) for seed in range(3) for task in TASKS]
    return BrainProClassifier(finetuning=QUICK).fit(parts, np.repeat(TASKS * 3, 8))


def command(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def headings(table):
    return [reason and reason.partition(":")[0] for reason in table["reason"]]


@pytest.fixture(scope="module")
def classifier():
    return fitted()


@pytest.fixture(scope="module")
def decoder(classifier, tmp_path_factory):
    classifier.save(folder := tmp_path_factory.mktemp("decoder"))
    return folder


SPOILED = {
    "one electrode": (lambda raw: raw.pick(["Cz"]), "too few electrodes: it has 1 of .* 9"),
    "five of nine": (lambda raw: raw.pick(CAP[:5]), "too few electrodes.* lacks C4 T8 Pz O1"),
    "large": (
        lambda raw: raw.apply_function(lambda x: x * 10),
        "amplitude.* [0-9.]+ times larger",
    ),
    "small": (
        lambda raw: raw.apply_function(lambda x: x / 10),
        "amplitude.* [0-9.]+ times smaller",
    ),
    "noise": (
        lambda raw: writers.raw_of(np.random.default_rng(0).normal(0, 15, (9, 4000)), CAP, 250, []),
        "noise or another reference",
    ),
    "average": (lambda raw: raw.set_eeg_reference(verbose="error"), "noise or another reference"),
    "loose": (lambda raw: raw.apply_function(lambda x: x * 15, "C3"), "loose electrode: its C3"),
    "filtered": (lambda raw: raw.filter(1, 40), "another band.* below 1 Hz and above 40 Hz"),
    "high-passed": (lambda raw: raw.filter(1, None), "another band.* below 1 Hz,"),
    "slow rate": (lambda raw: raw.resample(100), "another band.* above 45 Hz"),
    "filtered unseen": (lambda raw: unrecorded(raw.filter(1, 40)), "spectrum.* 52 to 56 Hz"),
}


@pytest.mark.filterwarnings("ignore:.*lack some of")
@pytest.mark.parametrize("case", SPOILED)
def test_what_is_unlike_the_training_data_gets_a_reason_everywhere(
    classifier, decoder, tmp_path, case
):
    spoil, words = SPOILED[case]
    model, raw = Model.load(decoder), spoil(raw_of(7, "alpha"))
    raw.export(file := tmp_path / "new.edf", verbose="error")
    said = command("predict", file, "--model", decoder, "-o", out := tmp_path / "out.csv", status=1)
    assert "0 of 8 windows scored" in said
    assert re.search(words, said)
    for table in (pl.read_csv(out), model.predict(raw), model.predict(epochs_of(raw))):
        assert table.select("label", "^p_.*$").null_count().row(0) == (8, 8, 8)
        assert table["reason"].str.contains(words).sum() == 8
        assert table["coverage"].to_list() == pytest.approx([len(raw.ch_names) / 9] * 8)
    with pytest.raises(BrainProError, match=words):
        classifier.predict(epochs_of(raw))


def test_ordinary_recordings_are_answered_also_without_an_electrode(decoder):
    model = Model.load(decoder)
    for task in TASKS:
        for raw in (raw_of(8, task), raw_of(9, task).pick(CAP[1:]).resample(128)):
            table = model.predict(raw.apply_function(lambda x: 1.5 * x))
            assert table["reason"].to_list() == [None] * 8
    assert model.predict(raw_of(8, "alpha"))["label"].to_list() == ["alpha"] * 8


def test_one_option_scores_it_anyway_and_keeps_the_reason(classifier, decoder, tmp_path):
    write_recording(file := tmp_path / "new.edf", 10 * microvolts(7), CAP, 250)
    out = tmp_path / "out.parquet"
    said = command("predict", file, "--model", decoder, "-o", out, "--score-anyway")
    assert "8 of 8 windows scored" in said
    assert "Scored anyway: another amplitude" in said
    table = Model.load(decoder).predict(file, score_anyway=True)
    assert table.equals(pl.read_parquet(out).drop("file"))
    assert (table["label"].null_count(), set(headings(table))) == (0, {"another amplitude"})
    assert Model.load(decoder).predict(file, scale=0.1)["reason"].to_list() == [None] * 8
    assert Model.load(decoder).embed(file)["embedding"].null_count() == 0


def test_burst_costs_only_its_own_window(classifier, decoder):
    signal = microvolts(7)
    signal[:, 1600:1900] += 20 * np.random.default_rng(0).normal(0, 10, 300) * np.hanning(300)
    raw = writers.raw_of(signal, CAP, 250, [])
    table = Model.load(decoder).predict(raw)
    assert table.filter(pl.col("label").is_null())["onset"].to_list() == [6]
    with pytest.warns(UserWarning, match=r"1 of 8 trials \(3\) are unlike"):
        chances = classifier.predict_proba(epochs_of(raw))
    assert (chances == 0.5).all(1).tolist() == [number == 3 for number in range(8)]
    forced = BrainProClassifier(score_anyway=True)
    vars(forced).update({k: v for k, v in vars(classifier).items() if k.endswith("_")})
    assert (forced.predict_proba(epochs_of(raw)) != 0.5).all()


def test_decoder_of_events_needs_them_or_a_step(classifier, tmp_path):
    classifier.save(tmp_path / "cued", events=["T1", "T2"])
    model = Model.load(tmp_path / "cued")
    table = model.predict(raw_of(7))
    assert (table["label"].null_count(), set(headings(table))) == (8, {"no events"})
    assert model.predict(raw_of(7), step=2)["label"].null_count() == 0
    with pytest.warns(UserWarning, match="no event T3"):
        model.predict(raw_of(7, events=[(2, 0, "T1")]), events=["T1", "T3"])


def test_clash_of_events_and_a_bad_file_cost_no_other_rows(classifier, tmp_path, monkeypatch):
    classifier.save(tmp_path / "cued", events=["T1", "T2"])
    for name, last in (("a", 10), ("b", 6)):
        events = [(2, 0, "T1"), (6, 0, "T2"), (last, 0, "T1")]
        write_recording(tmp_path / f"new/{name}.edf", microvolts(7), CAP, 250, events)
    write_recording(tmp_path / "new/c.edf", np.zeros((9, 1000)), CAP, 250)
    monkeypatch.chdir(tmp_path)
    said = command("predict", "new", "--model", "cued", "-o", "out.csv")
    table = pl.read_csv("out.csv")
    assert sorted(table.filter(file="b.edf").select("onset", "event").rows()) == [
        (2, "T1"),
        (6, "T1"),
        (6, "T2"),
    ]
    assert table["label"].is_null().to_list() == [False] * 6 + [True]
    assert table["reason"][6] == "no signal: every electrode is flat or not a number."
    assert "1 of 3 files could not be read" in said


@pytest.mark.parametrize("method", ["fir", "iir"])
def test_band_of_the_epochs_is_in_the_card_and_applied_to_a_raw_file(tmp_path, method):
    fitted(lambda raw: raw.filter(8, 30, method=method)).save(tmp_path / "narrow")
    model = Model.load(tmp_path / "narrow")
    assert "held at most 8 to 30 Hz" in (tmp_path / "narrow/README.md").read_text()
    assert (model.domain.bands, model.domain.method) == ([[8, 30]], method)
    for task in TASKS:
        theirs = raw_of(7, task).filter(8, 30, method=method)
        expected = model.predict(theirs)["p_alpha"].to_numpy()
        assert (expected > 0.5).tolist() == [task == "alpha"] * 8
        for raw in (raw_of(7, task), unrecorded(theirs)):
            assert model.predict(raw)["p_alpha"].to_numpy() == pytest.approx(expected, abs=0.01)
    assert set(headings(model.predict(raw_of(7).filter(13, 30)))) == {"another band"}


def test_pipelines_decoder_knows_the_band_of_its_files(tmp_path, monkeypatch):
    project = Project(tmp_path)
    for subject in range(3):
        for task in TASKS:
            raw_of(subject, task).filter(8, 30).save(project.lab / f"{subject}_{task}_raw.fif")
    project.configure("datasets/lab", files="{subject}_{task}_raw.fif")
    project.configure(
        "benchmarks/task",
        dataset="lab",
        windows={"seconds": 2},
        classes={task: {"task": task} for task in TASKS},
        protocols={"sound": {"train": 0, "validation": 1, "test": 2}},
        finetuning={"spectral": True, "epochs": 1},
    )
    project.configure(
        "profiles/test", corpus=[], benchmarks=["task"], rows="brainpro-scratch", decoders=True
    )
    project.train_in_this_process(monkeypatch)
    project.materialise()
    card = (project.decoder() / "README.md").read_text()
    assert "Its recordings held at most 8 to 30 Hz" in card
    assert "The positive class is alpha." in card
    model = Model.load(project.decoder())
    found, expected = (model.predict(raw) for raw in (raw_of(7), raw_of(7).filter(8, 30)))
    assert found["reason"].to_list() == [None] * 8
    assert found["p_rest"].to_numpy() == pytest.approx(expected["p_rest"].to_numpy(), abs=0.03)


@pytest.mark.parametrize("method", ["fir", "iir"])
@pytest.mark.parametrize("band", [(8, 30), (None, 40), (1, None)])
def test_added_filter_is_mnes(method, band):
    signal = microvolts(0, seconds=24).astype(np.float32)
    found = np.hstack([*band_passed([signal], signal.shape[1], *band, method)])
    expected = mne.filter.filter_data(
        signal.astype(float), 200, *band, method=method, verbose=False
    )
    assert found[:, 2000:-2000] == pytest.approx(expected[:, 2000:-2000], abs=0.02)


@pytest.mark.parametrize(
    ("stated", "filtered", "expected"),
    [
        ("HP:0,5Hz LP:40Hz", (0.5, 40), (0.5, 40)),
        ("HP:DC LP:0", None, (0, np.inf)),
        ("HP:16Hz LP:30Hz", None, (0, np.inf)),  # as when another channel's filter is reported
        ("HP: 8 LP: 30Hz N:50Hz", (8, 30), (8, 30)),
    ],
)
def test_header_counts_only_as_far_as_the_signal_bears_it_out(tmp_path, stated, filtered, expected):
    raw = raw_of(0).filter(*filtered) if filtered else raw_of(0)
    raw.export(file := tmp_path / "a.edf", verbose="error")
    field = re.compile(rb"HP:[\d.]+Hz LP:[\d.]+Hz *?(?=HP:| {80}250 )")
    file.write_bytes(field.sub(lambda m: stated.encode().ljust(len(m[0])), file.read_bytes()))
    assert stated.encode() in file.read_bytes()
    for source in (open_source([file], Reading()), from_mne(mne.io.read_raw_edf(file))):
        assert recorded_band(source)[:2] == expected


def test_decoder_without_a_record_is_checked_by_its_sites_band_and_spectral_head(decoder, tmp_path):
    folder = shutil.copytree(decoder, tmp_path / "old")
    description = json.loads((folder / "model.json").read_text())
    recorded = description["usage"].pop("domain")["limits"]
    (folder / "model.json").write_text(json.dumps(description))
    model = Model.load(folder)
    assert len(model.domain.limits) == 7
    for name, limits in model.domain.limits.items():
        assert limits.usual == pytest.approx(recorded[name]["usual"], abs=1), name
    assert model.predict(raw_of(7))["reason"].to_list() == [None] * 8
    for case in ("one electrode", "large", "small", "noise", "filtered"):
        spoil, words = SPOILED[case]
        assert model.predict(spoil(raw_of(7)))["reason"].str.contains(words).sum() == 8, case


def test_rare_class_and_second_cap_are_within_the_domain():
    usual, large = (microvolts(0, seconds=8)[:, :1600].reshape(9, 4, 400) * n for n in (1, 30))
    windows = [(usual[:, n % 4], CAP, 0) for n in range(90)] + [(large[:, 0], CAP, 1)]
    windows += [(usual[:3, n % 4], CAP[:3], 0) for n in range(8)] + [(usual[:1, 0], ["O1"], 0)]
    domain = domain_of(windows, [])
    assert domain.caps == [CAP, CAP[:3]]
    assert [bool(about_sites(domain, cap)) for cap in (CAP[:3], CAP[3:], ["O1"])] == [0, 1, 1]
    assert about_windows(domain, large.swapaxes(0, 1), CAP) == [None] * 4
    assert all(about_windows(domain, 10 * large.swapaxes(0, 1), CAP))


def test_many_people_of_one_size_narrow_the_amplitude():
    windows = [(microvolts(seed, seconds=2), CAP, 0) for seed in range(20)]
    for people, expected in ((5, (-13.5, 9)), (20, (-6, 6))):
        limits = domain_of(windows, [], people).limits["amplitude"]
        found = limits.low - limits.usual, limits.high - limits.usual
        assert found == pytest.approx(expected, abs=0.02)


def test_names_in_a_wrong_order_are_refused():
    sites = "F3 Fz F4 C3 Cz C4 P3 Pz P4".split()  # noqa: SIM905
    places = np.array([divmod(number, 3) for number in range(9)])
    mixing = np.exp(-(np.linalg.norm(places[:, None] - places, axis=2) ** 2))
    windows = mixing @ np.random.default_rng(0).normal(0, 10, (16, 9, 400))
    domain = domain_of([(each, sites, 0) for each in windows[:8]], [])
    assert about_signals(domain, [(each, sites) for each in windows[8:]]) is None
    wrong = [sites[number] for number in (0, 8, 1, 6, 5, 3, 2, 4, 7)]
    assert "another order" in about_signals(domain, [(each, wrong) for each in windows[8:]])


def test_classes_that_differ_in_their_filter_are_not_scored(project):
    for subject in range(3):
        raw_of(subject, "rest").save(project.lab / f"{subject}_rest_raw.fif")
        raw_of(subject, "alpha").filter(1, 30).save(project.lab / f"{subject}_alpha_raw.fif")
    project.configure("datasets/lab", files="{subject}_{task}_raw.fif")
    classes, folds = {task: {"task": task} for task in TASKS}, {"sound": {"folds": 3}}
    project.configure(
        "benchmarks/task", dataset="lab", windows={"seconds": 2}, classes=classes, protocols=folds
    )
    project.configure("profiles/test", corpus=[], benchmarks=["task"], rows="bandpower")

    def check():
        nothing = seen_by(None)
        return checked_folds(project.workspace, project.plan, "task", project.windows(), nothing)

    with pytest.raises(BrainProError, match=r"alpha hold 1 to 30 Hz \(3 of 3\) .* 0.1 to 75 Hz"):
        check()
    project.configure("benchmarks/task", filter={"low": 1, "high": 30})
    assert len(check()["sound"]) == 3


def test_arrays_have_no_clock_and_no_record_of_their_filter(tmp_path):
    volts = epochs_of(raw_of(0).filter(8, 30)).get_data()
    classifier = BrainProClassifier(finetuning=QUICK, ch_names=CAP, sfreq=250)
    classifier.fit(volts[..., :250], TASKS * 4).save(tmp_path)
    assert "38 to 45 Hz, 52 to 56 Hz." in (tmp_path / "README.md").read_text()
    assert len(classifier.predict(volts[..., :251])) == 8
    with pytest.raises(BrainProError, match="longer than the fitted 1 s"):
        classifier.predict(volts)


@settings(max_examples=25)
@given(st.integers(1, 9), st.sampled_from([20, 200, 1000]), st.floats(0.1, 100), st.randoms())
def test_gain_moves_only_the_amplitude_and_order_nothing(sites, samples, gain, draws):
    window = microvolts(0, seconds=4)[None, :sites, :samples]
    order = draws.sample(range(sites), sites)
    before = measures_of(window, CAP[:sites])
    after = measures_of(gain * window[:, order], [CAP[row] for row in order])
    assert order[int(after.pop("which")[0])] == before.pop("which")[0]
    after["amplitude"] -= 20 * np.log10(gain)
    assert np.hstack([*after.values()]) == pytest.approx(np.hstack([*before.values()]), abs=0.01)


class TestOnRealPeople:
    pytestmark = needs_real_data

    def test_new_people_are_answered_and_spoiled_copies_are_not(self, tmp_path):
        def raws(people):
            names = (f"sub-{n:02}_task-{task}.edf" for n in people for task in ("relax", "stroop"))
            return [mne.io.read_raw_edf(REAL_DATA / "sam40" / n, preload=True) for n in names]

        parts = [*map(epochs_of, raws(range(1, 7)))]
        labels = np.repeat(["relax", "stroop"] * 6, [*map(len, parts)])
        BrainProClassifier(finetuning=QUICK).fit(parts, labels).save(tmp_path)
        model, new = Model.load(tmp_path), raws(range(21, 41))

        def refused(raws):
            return pl.concat(map(model.predict, raws))["label"].is_null().mean()

        assert refused(new) <= 0.02
        draws = np.random.default_rng(0)
        for spoil in (
            lambda raw: raw.pick(raw.ch_names[::4]),
            lambda raw: raw.apply_function(lambda x: x * 10),
            lambda raw: raw.apply_function(lambda x: draws.normal(0, x.std(), len(x))),
            lambda raw: raw.filter(1, 40),
            lambda raw: raw.apply_function(draws.permutation, channel_wise=False),
        ):
            assert refused(spoil(raw.copy()) for raw in new[::3]) >= 0.95
