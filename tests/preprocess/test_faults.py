"""Gaps, bad spans and broken electrodes."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import writers
from brainpro.config.plan import CORPUS
from brainpro.preprocess.quality import Watch
from support import CHANNELS, inspected, noise, sites_of


@pytest.fixture
def lab(project):
    project.configure("datasets/lab", files="{subject}_{run}.*")
    return project


def largest(project, index):
    return max(np.abs(list(project.read(row).values())).max() for row in index.to_dicts())


def seconds(project, use=CORPUS):
    return dict(project.ledger(use=use).select("reason", "seconds").rows())


def test_large_and_marked_windows_are_dropped_and_counted(lab):
    signal = noise(0)
    signal[1, 500:503] += 3000
    lab.record("lab/1_1.edf", signal, events=[(5.5, 1, "BAD_movement")])
    assert lab.index()["onset"].to_list() == [0, 1, 3, 4, 7]
    assert lab.windows()[CORPUS].summary["dropped"] == {"beyond ±1000 µV": 1, "marked as bad": 2}
    assert seconds(lab) == {"kept": 5, "beyond ±1000 µV": 1, "marked as bad": 2}


@pytest.mark.parametrize("marker", ["New Segment,", "Comment,boundary", "DC Correction,"])
def test_no_filter_or_window_crosses_a_marked_gap_or_missing_samples(lab, marker):
    signal = noise(0)
    signal[:, 500:] += 5000
    signal[1, 1200:1250] = np.nan
    lab.record("lab/1_1.vhdr", signal)
    with (lab.lab / "1_1.vmrk").open("a") as markers:
        markers.write(f"Mk1=New Segment,,1,1,0\nMk2={marker},501,1,0\n")
    index = lab.index()
    assert index["onset"].to_list() == [0, 1, 2.5, 3.5, 4.5, 6.25]
    assert largest(lab, index) < 80
    assert seconds(lab) == {"kept": 6, "not a number": 0.25, "shorter than a window": 1.75}


@pytest.mark.parametrize("first_new", [500, 501])
def test_eeglab_boundary_lies_between_two_samples(lab, first_new):
    signal = noise(0)
    signal[:, first_new:] += 5000
    boundary = ((first_new - 0.5) / 200, 0, "boundary")
    writers.eeglab_pair(lab.lab / "1_1.set", signal, CHANNELS, 200, [boundary])
    index = lab.index()
    assert index["onset"][2] == first_new / 200
    assert largest(lab, index) < 80


def test_discontinuous_edf_keeps_its_own_clock(lab):
    signal = noise(0, 6, 500)
    signal[:, 1500:] += 4000
    signal[0, 2250] += 900  # half a second into the fifth record
    events = [(1, 0, "a"), (2.5, 0, "a"), (4, 0, "a"), (8.5, 0, "b")]
    writers.edf(lab.lab / "1_1.edf", signal, CHANNELS, 500, events)
    writers.discontinuous(lab.lab / "1_1.edf", [0, 1, 2, 7, 8, 9])
    lab.add_events_benchmark(["a", "b"], offset=-0.25)
    assert lab.index()["onset"].to_list() == [0, 1, 2, 7, 8, 9]
    assert largest(lab, lab.index()) < 400
    index = lab.index(use="task")
    assert index.select("onset", "label").rows() == [(0.75, "a"), (8.25, "b")]
    assert lab.read(index.row(1, named=True))["C3"].argmax() == 50
    assert seconds(lab, "task") == {
        "kept": 2,
        "across a gap or an end": 0.75,
        "outside the events' windows": 3.25,
    }


def test_biosemi_pause_is_a_gap_and_no_trigger(tmp_path):
    status = np.full(1600, 1 << 20)
    status[:10] |= 1 << 16
    status[700:710] |= 1 << 16
    status[300:305] |= 7
    writers.bdf_with_status(file := tmp_path / "a.bdf", noise(0), CHANNELS, 200, status)
    facts = inspected(file)
    assert (facts["stretches"], facts["events"]) == (2, {"7": 1})


def dying(signal):
    signal[1000:] = 0
    return signal


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (np.full(1600, 40), "flat"),
        (np.full(1600, np.nan), "not a number"),
        (1000 * noise(1)[0], "its amplitude is"),
        (60 * noise(1)[0], "its amplitude is"),
        (np.clip(900 * np.sin(np.arange(1600) / 30), -200, 200), "saturated"),
        (dying(noise(1)[0]), "flat in 44% of the windows"),
        (noise(1)[0] + 4000 * np.sin(np.arange(1600) / 200), "beyond reject_uv"),
    ],
    ids=["flat", "nan", "in nV", "loose", "saturated", "dying", "drifting"],
)
def test_dead_electrode_costs_only_itself(lab, broken, reason):
    signal = noise(0)
    signal[1] = broken
    lab.record("lab/1_1.vhdr", signal)
    index = lab.index()
    assert len(index) == 8
    assert list(lab.read(index.row(7, named=True))) == ["C3", "C4"]
    assert re.search(rf"\| Cz +\| [^|]*{reason}", lab.ledger_text())


@pytest.mark.parametrize("fault", ["clipping", "nan", "marked"])
def test_brief_faults_in_every_window_cost_the_electrode(lab, fault):
    raw = writers.raw_of(noise(0, 60), CHANNELS, 200)
    for onset in range(3, 60, 7):
        if fault == "marked":
            raw.annotations.append(onset, 0.1, "BAD_pop", ch_names=[["Cz"]])
        else:
            raw[1, 200 * onset : 200 * onset + 8] = 400e-6 if fault == "clipping" else np.nan
    raw.save(lab.lab / "1_1.fif", verbose="error")
    lab.configure("profiles/test", preprocessing={"windows": {"seconds": 10}})
    index = lab.index()
    assert (len(index), list(lab.read(index.row(0, named=True)))) == (6, ["C3", "C4"])


def test_window_stays_on_its_events_side_of_a_boundary(lab):
    events = [(1, 0, "a"), (3.8, 0, "a"), (4, 0, "boundary"), (4, 0, "b"), (20, 0, "b")]
    lab.record("lab/1_1.edf", noise(0))
    rows = "".join(f"{onset},{text}\n" for onset, _, text in events)
    (lab.lab / "t.csv").write_text(f"onset,label\n{rows}")
    lab.configure("datasets/lab", events="t.csv")
    lab.add_events_benchmark(["a", "b"], offset=1.5)
    lab.configure("benchmarks/task", windows={"seconds": 0.1, "offset": 1.5})
    assert lab.index(use="task").select("onset", "label").rows() == [(2.5, "a"), (5.5, "b")]
    assert lab.windows()["task"].summary["lost_share"] == 0.5


def test_dead_or_marked_electrode_leaves_its_site_to_a_neighbour(tmp_path):
    signal = noise(0, channels=5)
    signal[0] = 0
    raw = writers.raw_of(signal, ["T7", "T9", "T8", "T10", "Cz"], 200)
    raw.info["bads"] = ["T8"]
    raw.save(file := tmp_path / "a_raw.fif", verbose="error")
    assert sites_of(inspected(file)) == {
        "T7": None,
        "T9": "T7",
        "T8": None,
        "T10": "T8",
        "Cz": "Cz",
    }


def test_dropout_of_all_electrodes_and_brief_clipping_cost_time_only(lab):
    signal = noise(0, 20) + 8000
    signal[:, 800:3000] = 0
    signal[2, 240:270] = np.minimum(8000 + 700 * np.hanning(30), 8500)
    lab.record("lab/1_1.vhdr", signal)
    index = lab.index()
    assert index["onset"].to_list() == [0, 2, 3, 15, 16, 17, 18, 19]
    assert list(lab.read(index.row(0, named=True))) == CHANNELS
    assert largest(lab, index) < 80
    assert seconds(lab) == {"kept": 8, "saturated": 1, "flat": 11}


@given(st.integers(1, 900), st.integers(0, 3000), st.integers(100, 300))
def test_flat_span_is_found_to_the_sample_in_blocks_of_any_size(block, start, length):
    signal, watch = noise(0, 20).astype(np.float32), Watch(3, 200)
    signal[1, start : start + length] = 1
    for at in range(0, 4000, block):
        watch.see(signal[:, at : at + block])
    assert watch.verdict(window=0).gaps.tolist() == [[start, start + length]]
