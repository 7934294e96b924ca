"""From files to windows, read back with plain zarr and polars."""

import os
import shutil
import tracemalloc

import numpy as np
import pytest

from brainpro import stages
from brainpro.config.plan import CORPUS
from brainpro.errors import BrainProError
from support import Project, noise


def sine(hz, microvolts, times):
    return microvolts * np.sin(2 * np.pi * hz * times)


def use_brainvision(project):
    project.configure("datasets/lab", files="{subject}_{run}.vhdr")


@pytest.mark.parametrize(("suffix", "sfreq"), [("edf", 160), ("bdf", 512), ("vhdr", 500)])
def test_planted_signal_keeps_its_site_size_and_time(project, suffix, sfreq):
    planted = {"EEG T3-REF": (7.3, 20), "ECG": (1.1, 90), "Fp1.": (11.7, 40)}
    times = np.arange(60 * sfreq) / sfreq
    signal = np.array([sine(*each, times) + 300 for each in planted.values()])
    project.record(f"lab/007_2.{suffix}", signal, list(planted), sfreq)
    project.configure("datasets/lab", files=f"{{subject}}_{{run}}.{suffix}")

    index = project.index()
    assert index["onset"].to_list() == list(range(60))
    row = index.row(31, named=True)
    described = [row[key] for key in ("dataset", "recording", "subject", "label", "y_proc")]
    assert described == ["lab", f"007_2.{suffix}", "007", None, 1]
    window, times = project.read(row), 31 + np.arange(200) / 200
    assert list(window) == ["Fp1", "T7"]
    np.testing.assert_allclose(window["T7"], sine(7.3, 20, times), atol=0.3)
    np.testing.assert_allclose(window["Fp1"], sine(11.7, 40, times), atol=0.3)


def test_process_can_differ_by_run_and_follows_the_models_list(project):
    for run in (1, 2, 3):
        project.record(f"lab/1_{run:02}.edf", noise(run))
    rules = [{"where": {"run": "2..3"}, "process": "other"}]
    project.configure("datasets/lab", process_rules=rules)
    assert project.index().filter(onset=0)["y_proc"].to_list() == [1, 2, 2]
    project.configure("models/tiny", size="tiny", processes={"other": None, "motor": ["C"]})
    assert project.index().filter(onset=0)["y_proc"].to_list() == [1, 0, 0]


@pytest.mark.parametrize("suffix", ["edf", "vhdr"])
def test_event_windows_start_at_their_events(project, suffix):
    signal = noise(0, 20, 500) / 5
    events = [(2.502, 0, "Left"), (7.25, 0, "right"), (9, 0, "cue/left"), (19.5, 0, "left")]
    events.append(events[1])
    for onset, _, _ in events:
        signal[0, round(onset * 500) + np.arange(-3, 4)] += 300 * np.hanning(7)
    project.record(f"lab/1_1.{suffix}", signal, sfreq=500, events=events)
    project.configure("datasets/lab", files=f"{{subject}}_{{run}}.{suffix}")
    project.configure(
        "benchmarks/task",
        dataset="lab",
        windows={"seconds": 2, "offset": -0.5},
        classes={"l": {"event": "left"}, "r": {"event": "right"}},
        protocols={"sound": {"folds": 3}},
    )
    project.configure("profiles/test", benchmarks=["task"])
    index = project.index(use="task")
    assert index.select("onset", "label").rows() == [(2.0, "l"), (6.75, "r")]
    assert [project.read(row)["C3"].argmax() for row in index.to_dicts()] == [100, 100]
    assert project.windows()["task"].summary["dropped"] == {"across a gap or an end": 1}

    project.configure(
        "benchmarks/task", classes={"l": {"event": ["left", "lfet"]}, "r": {"event": "right"}}
    )
    with pytest.raises(BrainProError, match=r"has the event lfet.*cue/left"):
        project.windows()


def test_two_spellings_of_a_subject_stop_the_run(project):
    project.add_corpus()
    project.record("lab/01_2.edf", noise(9))
    with pytest.raises(BrainProError, match="spell a subject as 01 and as 1"):
        project.index()


@pytest.mark.parametrize("subject", ["01_ses-2", "anna day1"])
def test_id_that_may_hold_a_session_needs_confirming(project, subject):
    project.configure("datasets/lab", files="{Subject}_run-{run}.edf")
    project.record(f"lab/{subject}_run-1.edf", noise(0))
    with pytest.raises(BrainProError, match="compound_ids"):
        project.index()
    project.configure("datasets/lab", compound_ids=True)
    assert project.index()["subject"][0] == subject


def test_exclusion_that_fits_nothing_is_an_error(project):
    project.add_corpus()
    project.configure("datasets/lab", exclude="2_1")
    with pytest.raises(BrainProError, match="fits no file"):
        project.index()


def test_files_in_no_class_are_listed(project):
    project.add_benchmark()
    project.record("exam/2_clam.edf", noise(0))
    project.record("exam/2_stroop.edf", noise(1))
    listed = stages.raw(project.workspace, project.plan, "exam")
    assert listed.summary["files_in_no_class"] == ["2_stroop.edf"]
    assert project.set_aside("exam", "task")["2_clam.edf"] == (
        "mistyped label: its task clam, which nobody else has, looks like a mistyped calm."
    )


def test_swapped_files_of_equal_size_and_time_are_noticed(project):
    project.add_corpus()
    first, second, aside = (project.folder / name for name in ("lab/1_1.edf", "lab/2_1.edf", "x"))
    for file in (first, second):
        os.utime(file, (0, 0))
    one, two, three = project.index().filter(onset=0)["samples_digest"]
    for old, new in ((first, aside), (second, first), (aside, second)):
        old.rename(new)
    assert project.index().filter(onset=0)["samples_digest"].to_list() == [two, one, three]


def test_selecting_an_absent_subject_is_an_error(project):
    project.add_corpus()
    project.configure("profiles/test", corpus={"lab": {"select": {"subject": [1, 9]}}})
    with pytest.raises(BrainProError, match="no recording with subject 9"):
        project.index()


def test_one_changed_file_costs_one_files_work(project):
    project.add_corpus()
    before = project.index()
    project.record("lab/2_1.edf", noise(99))
    changed = project.index().join(before, on="shard", how="anti")
    assert changed["recording"].unique().to_list() == ["2_1.edf"]
    assert len(project.built("filtered/lab/recordings")) == 4


def test_changed_brainvision_data_is_noticed_though_its_header_is_the_same(project):
    use_brainvision(project)
    project.record("lab/1_1.vhdr", noise(0))
    before = project.index()["shard"][0]
    project.record("lab/1_1.vhdr", noise(1))
    assert project.index()["shard"][0] != before


def test_touching_or_moving_rebuilds_nothing(project, tmp_path):
    project.add_corpus()
    project.windows()
    os.utime(project.folder / "lab/1_1.edf", (0, 0))
    shutil.move(project.folder, tmp_path / "moved")
    assert Project(tmp_path / "moved").windows()[CORPUS].reused


def test_file_changed_between_stages_is_not_stored_under_its_old_digest(project):
    project.add_corpus()
    listed = stages.raw(project.workspace, project.plan, "lab")
    project.record("lab/1_1.edf", noise(99))
    with pytest.raises(BrainProError, match="changed since it was listed"):
        stages.montage(project.workspace, project.plan, "lab", listed)


def test_memory_does_not_grow_with_a_recordings_length(project):
    project.configure("profiles/test", preprocessing={"windows": {"seconds": 2}})
    peaks = []
    for minutes in (1, 10, 40):  # the first pays for imports
        project.record("lab/1_1.edf", noise(minutes, 60 * minutes, 500), sfreq=500)
        tracemalloc.start()
        project.windows()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    one_channel = 4 * 500 * 60 * 30
    assert peaks[2] - peaks[1] < one_channel / 2


def test_damaged_shard_is_rebuilt(project):
    project.add_corpus()
    row = project.index().row(0, named=True)
    expected = project.read(row)["C3"]
    file = project.workspace.home / row["shard"] / "c/0/0/0"
    file.write_bytes(bytes(file.stat().st_size))
    assert not project.windows()[CORPUS].reused
    np.testing.assert_array_equal(project.read(row)["C3"], expected)
