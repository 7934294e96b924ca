"""Nothing is lost without a word, and one bad file does not stop the rest."""

import os
import shutil

import mne
import polars as pl
import pytest

from brainpro.config.plan import CORPUS
from brainpro.datasets.ledger import lost_share
from brainpro.errors import BrainProError
from support import CHANNELS, noise


def test_bad_files_are_set_aside_and_the_hours_add_up(project):
    project.add_corpus()
    before = project.corpus().name
    lab, whole = project.lab, (project.lab / "1_1.edf").read_bytes()
    (lab / "4_1.edf").write_bytes(whole[:-2000])
    (lab / "5_1.edf").write_text("not EEG")
    (lab / "6_1.edf").symlink_to("not fetched yet")
    (lab / "test.edf").write_bytes(whole)
    project.record("lab/7_1.edf", noise(7), ["ECG", "A1", "Fp1-F7"])
    project.record("lab/8_1.edf", noise(8, sfreq=50), sfreq=50)
    project.record("lab/1_1 copy.edf", noise(1)[::-1], CHANNELS[::-1])
    for stray in ("notes.txt", "Thumbs.db", "._1_1.edf", "results.csv", "analysis.mat"):
        (lab / stray).write_text("x")
    (lab / "1_1-ica.fif").touch()
    (lab / "loop").symlink_to(lab)
    (lab / os.fsdecode(b"9_caf\xe9.edf")).write_bytes(whole)

    assert {name: why.split(":")[0] for name, why in project.set_aside().items()} == {
        "1_1 copy.edf": "duplicate",
        "1_1-ica.fif": "another format",
        "4_1.edf": "truncated",
        "5_1.edf": "unreadable",
        "6_1.edf": "unreadable",
        "7_1.edf": "no scalp electrodes",
        "8_1.edf": "rate too low",
        "9_caf?.edf": "unreadable",
        "test.edf": "fits no pattern",
    }
    facts = project.windows()[CORPUS].summary
    assert (facts["hours_in"], facts["hours_kept"]) == pytest.approx((56 / 3600, 24 / 3600))
    assert facts["hours_in"] == pytest.approx(
        facts["hours_kept"] + sum(facts["hours_dropped"].values())
    )
    assert facts["lost_share"] == pytest.approx(0.7)
    assert facts["subjects_lost"] == ["4", "5", "6", "7", "8"]
    project.configure("datasets/lab", max_loss=0.8)
    assert project.corpus().name == before


@pytest.mark.parametrize("people", [12, 28, 44, 100])
def test_a_quarter_lost_is_exactly_the_default_limit(people):
    lost = [number % 4 == 0 for number in range(people)]
    ledger = pl.DataFrame({"recording": range(people), "lost": lost}).with_columns(
        reason=pl.lit("kept"), seconds=60.1, recording_seconds=60.1, windows=0
    )
    assert lost_share(ledger) == 0.25


def test_mended_file_comes_back(project):
    project.add_corpus()
    (project.lab / "3_1.edf").write_text("still copying")
    assert list(project.set_aside()) == ["3_1.edf"]
    project.add_corpus()
    assert not project.set_aside()


def test_with_nothing_left_the_error_and_the_ledger_say_why(project):
    project.record("lab/1_1.edf", noise(0) * 1000)
    with pytest.raises(BrainProError, match=r"No 1 s window.*\n  1_1.edf: .*`scale: 0.001`"):
        project.windows()
    text = (project.workspace.home / "results/test/ledgers/lab.md").read_text()
    assert "impossible amplitude" in text


def test_overlapping_windows_count_once_and_unwanted_time_is_not_lost(project):
    project.record("lab/1_1.edf", noise(0), events=[(1, 0, "a"), (1.5, 0, "b"), (6, 0, "b")])
    project.add_events_benchmark(["a", "b"], max_per_recording=2)
    assert project.ledger(use="task").select("reason", "seconds", "lost").rows() == [
        ("kept", 1.5, False),
        ("past max_per_recording", 1, False),
        ("outside the events' windows", 5.5, False),
    ]


def test_recording_shorter_than_a_window_is_lost(project):
    project.add_benchmark()
    project.record("exam/5_calm.edf", noise(5, seconds=1))
    project.record("exam/6_stroop.edf", noise(6))
    project.configure("benchmarks/task", windows={"seconds": 3})
    facts = project.windows("exam")["task"].summary
    assert facts["subjects_lost"] == ["5", "6"]
    assert facts["lost_share"] == pytest.approx(1 / 65)
    assert project.set_aside("exam", "task") == {"6_stroop.edf": "in no class: it has task stroop."}


@pytest.mark.parametrize("copy", ["1_busy.edf", "4_calm.edf"])
def test_copy_under_another_subject_or_class_takes_both_out_of_a_benchmark(project, copy):
    project.add_benchmark()
    shutil.copy(project.folder / "exam/4_busy.edf", project.folder / "exam" / copy)
    assert set(project.set_aside("exam", "task")) == {"4_busy.edf", copy}
    assert not {"4_busy.edf", copy} & set(project.index("exam", "task")["recording"])


def test_converted_copy_is_found_whatever_is_left_out_of_it(project):
    project.record("lab/1_1.edf", noise(0, channels=4) + 70, [*CHANNELS, "ECG"])
    project.record("lab/5_1.edf", 1.1 * noise(0, channels=4) + 70, [*CHANNELS, "ECG"])
    raw = mne.io.read_raw(project.lab / "1_1.edf", preload=True, verbose="error").pick(CHANNELS)
    for name in ("2_1.set", "3_1.vhdr"):
        raw.export(project.lab / name, verbose="error")
    raw.info["bads"] = ["Cz"]
    raw.save(project.lab / "4_1.fif", verbose="error")
    overrides = {"paths": "2_*", "channels": {"C3": None}}
    project.configure("datasets/lab", files="{subject}_{run}.*", overrides=overrides)
    assert list(project.set_aside()) == ["2_1.set", "3_1.vhdr", "4_1.fif"]


def test_names_stay_text_in_the_ledger(project):
    project.add_corpus()
    (project.lab / "<img src=x>|[a](b)\n#.edf").touch()
    assert r"| \<img src=x\>\|\[a\](b)?#.edf |" in project.ledger_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cap": "biosemi-64"}, "cap: .*Did you mean biosemi64"),
        ({"unit": "mA"}, "unit: .*Choose from: nV, uV, mV, V"),
        ({"channels": {"C33": "C3"}}, "channels: no recording has C33. Choose from: C3"),
        ({"overrides": {"paths": "9_*", "unit": "uV"}}, "overrides.paths: 9_\\*` fits no file"),
        ({"overrides": {"paths": "1_*", "unti": "uV"}}, "overrides.0: .*Did you mean unit"),
        ({"files": "*.edf"}, "each pattern needs {subject}"),
        ({"table": "absent.csv"}, "absent.csv does not exist"),
    ],
)
def test_configuration_error_names_the_file_and_is_no_loss(project, settings, message):
    project.add_corpus()
    project.configure("datasets/lab", **settings)
    with pytest.raises(BrainProError, match=rf"(?s)datasets/lab\.yaml:.*{message}"):
        project.windows()
