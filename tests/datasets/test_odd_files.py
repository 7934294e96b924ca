"""Pauses, headers that disagree, odd events and rows, and parsers that crash."""

import os
import shutil
import struct
from collections import Counter

import numpy as np
import pytest
from scipy.io import savemat

import rare_writers
import writers
from brainpro.cli.scaffold.dataset import add
from brainpro.config.reading import Reading
from brainpro.datasets.readers import open_source
from brainpro.errors import BrainProError, SetAsideError
from brainpro.isolation import isolated
from support import CHANNELS, inspected, noise, sites_of


def overwrite(file, place, content):
    whole = bytearray(file.read_bytes())
    whole[place : place + len(content)] = content
    file.write_bytes(whole)


def in_bids(tmp_path, **sidecars):
    (folder := tmp_path / "sub-01/eeg").mkdir(parents=True)
    writers.edf(file := folder / "sub-01_task-go_eeg.edf", noise(0), CHANNELS, 200)
    for name, text in sidecars.items():
        (folder / f"sub-01_task-go_{name}.tsv").write_text(text.replace(" ", "\t"))
    return file


@pytest.mark.parametrize(
    ("text", "stretches"),
    [(text, 2) for text in ("boundary", "EDGE boundary", "Discontinuity", "New Segment/lost: 2")]
    + [(text, 1) for text in ("edge", "boundary_left", "new segments", "dc corrections")],
)
def test_only_a_whole_marker_is_a_pause(tmp_path, text, stretches):
    writers.edf(file := tmp_path / "a.edf", noise(0), CHANNELS, 200, [(3, 0, text)])
    assert inspected(file)["stretches"] == stretches


def test_marker_that_a_class_asks_for_is_no_pause(project):
    for subject, text in enumerate(["boundary", "face"]):
        project.record(
            f"lab/{subject}_1.edf", noise(0) + subject * noise(1) / 50, events=[(3, 0, text)]
        )
    project.add_events_benchmark(["Boundary", "face"], offset=-0.5)
    one, other = (project.read(row)["C3"] for row in project.index(use="task").to_dicts())
    assert np.abs(one - other).max() < 1
    assert len(project.index().filter(subject="0", onset=3)) == 1
    assert project.ledger(use="task")["lost"].sum() == 0


def test_bids_discontinuity_is_a_pause_whichever_column_has_the_classes(tmp_path):
    file = in_bids(tmp_path, events="onset trial_type side\n1 cue left\n4.5 discontinuity n/a\n")
    assert inspected(file)["stretches"] == inspected(file, event_column="side")["stretches"] == 2


def test_stops_of_an_ant_recording_are_pauses(tmp_path):
    signal = noise(0)
    signal[:, 500:1100] += 5000
    rare_writers.ant(file := tmp_path / "a.cnt", signal, CHANNELS, 200, restarts=[500, 1100])
    facts = inspected(file)
    assert facts["stretches"] == 3
    assert max(each["rms_uv"] for each in facts["channels"]) < 15


def test_skip_that_mne_filled_in_is_lost(tmp_path):
    signal = noise(0) + 30
    signal[:, 600:604] = 0
    writers.fif(file := tmp_path / "a.fif", signal, CHANNELS, 200, [(3, 0.02, "BAD_ACQ_SKIP")])
    assert inspected(file)["fault_seconds"] == {"lost samples": pytest.approx(0.02)}


def neuroscan(file, counted, more=b"", flags=(), events=((1, 0, "1"), (7, 0, "2"))):
    """With `more` bytes before its event table."""
    writers.neuroscan(file, noise(0), CHANNELS, 200, events)
    content, end = bytearray(file.read_bytes()), 900 + 75 * 3 + 12 * 1600
    content[end + 12 : end + 12 + 8 * len(flags) : 8] = bytes(flags)
    struct.pack_into("<i", content, 864, counted)
    struct.pack_into("<i", content, 886, end + len(more))
    file.write_bytes(content[:end] + more + content[end:])
    return file


def test_neuroscan_is_read_up_to_its_count(tmp_path):
    file = neuroscan(tmp_path / "a.cnt", 1600, np.random.default_rng(0).bytes(50_011))
    facts = inspected(file)
    assert (facts["seconds"], facts["events"]) == (8, {"1": 1, "2": 1})
    assert "What follows is not read" in facts["notes"][0]


@pytest.mark.parametrize(("counted", "message"), [(900, "events beyond"), (3200, "room for 1600")])
def test_neuroscan_count_that_cannot_be_right_is_refused(tmp_path, counted, message):
    with pytest.raises(SetAsideError, match=f"counts {counted} samples.*{message}.*bits: 32"):
        inspected(file := neuroscan(tmp_path / "a.cnt", counted))
    assert inspected(file, sample_bits=32)["seconds"] == 8


def test_neuroscan_pause_and_rejected_spans(tmp_path):
    events = [(onset, 0, "0") for onset in (1, 2, 4, 7)]
    file = neuroscan(tmp_path / "a.cnt", 1600, flags=[0xC0, 0xD0, 0xE0, 0xC0], events=events)
    found = [each[:3] for each in open_source([file], Reading()).events]
    assert found == [(1, 1, "BAD_0"), (4, 0, "0"), (7, 1, "BAD_0")]
    assert inspected(file)["stretches"] == 2


@pytest.mark.parametrize("version", [b"?BIOSEMI", b"0       "])
def test_bdf_with_an_odd_start_is_read_as_24_bits(tmp_path, version):
    writers.edf(file := tmp_path / "a.bdf", noise(0), CHANNELS, 200)
    expected = inspected(file)["channels"]
    overwrite(file, 0, version)
    assert inspected(file)["channels"] == expected


@pytest.mark.parametrize("kind", ["EDF", "BDF", "BrainVision", "EEGLAB"])
def test_header_that_disagrees_with_the_size_is_refused(tmp_path, kind):
    ending, write = {
        "EDF": ("edf", writers.edf),
        "BDF": ("bdf", writers.edf),
        "BrainVision": ("vhdr", writers.brainvision),
        "EEGLAB": ("set", writers.eeglab_pair),
    }[kind]
    write(file := tmp_path / f"a.{ending}", noise(0), CHANNELS, 200)
    if kind == "BrainVision":
        file.write_bytes(file.read_bytes().replace(b"DataFormat=", b"DataPoints=1600\nDataFormat="))
    if kind == "BDF":
        overwrite(file, 0, b"0       ")
    with max(tmp_path.iterdir(), key=lambda each: each.stat().st_size).open("ab") as samples:
        samples.write(bytes(4800))
    with pytest.raises(SetAsideError, match="its facts disagree"):
        inspected(file)


def test_eximia_is_in_microvolts(tmp_path):
    signal = noise(0, 2, 1450, 64)
    signal[:3] = 0
    np.rint(signal.T / 0.0762951).astype("<i2").tofile(file := tmp_path / "a.nxe")
    source = open_source([file], Reading())
    np.testing.assert_allclose(source.read(["Fp1", "Iz"], 7, 2900), signal[[4, 63], 7:], atol=0.05)
    assert inspected(file)["problem"] is None


def test_nedf_that_ends_within_a_block(tmp_path):
    rare_writers.nedf(file := tmp_path / "a.nedf", noise(0)[:, :1598], CHANNELS, 200)
    source = open_source([file], Reading())
    for start, stop in ((3, 9), (1591, 1597), (1596, 1598)):
        found = source.read(CHANNELS, start, stop)
        np.testing.assert_allclose(found, noise(0)[:, start:stop], atol=0.05)


def test_odd_brainvision_markers_cost_at_most_themselves(tmp_path):
    writers.brainvision(file := tmp_path / "a.vhdr", noise(0), CHANNELS, 200)
    markers = ["Comment,eyes, closed,201,1,0", "Comment,run 1,2,401,20,0", "Stimulus,S  1,,1,0"]
    markers += [r"Comment,a\1b,601,,0", "Stimulus,S  2,9999999,1,0"]
    lines = [f"Mk{number}={marker}" for number, marker in enumerate(markers, start=1)]
    file.with_suffix(".vmrk").write_text("\r\n".join(["[Marker Infos]", *lines]))
    source = open_source([file], Reading(), ())
    assert [(each.onset, each.untyped) for each in source.events[:3]] == [
        (1, "eyes, closed"),
        (2, "run 1,2"),
        (3, "a,b"),
    ]
    assert source.notes == [
        "a.vmrk, line 4: no marker can be read.",
        "Markers that lie past its end: 1.",
    ]


def eeglab(file, data, events=()):
    header = {"nbchan": 3, "trials": 1, "pnts": 1600, "srate": 200.0, "xmin": 0.0, "data": data}
    header["chanlocs"] = np.rec.fromarrays([CHANNELS], names=["labels"])
    header["event"] = np.array([*events], [("type", "O"), ("latency", "O"), ("duration", "O")])
    savemat(file, {"EEG": header}, appendmat=False, do_compression=True)
    return file


def test_eeglab_event_without_a_latency_costs_only_itself(tmp_path):
    events = [("a", 201.0, []), ("b", [], 0.0), ("c", "soon", 0.0), (7.0, 401.0, 100.0)]
    source = open_source([eeglab(tmp_path / "a.set", noise(0), events)], Reading())
    assert [each[:3] for each in source.events] == [(1, 0, "a"), (2, 0.5, "7")]
    assert "number 2, 3" in source.notes[0]
    np.testing.assert_allclose(source.read(CHANNELS, 0, 1600), noise(0), atol=1e-4)


def test_eeglab_samples_of_another_stem_are_read_and_watched(project):
    eeglab(project.lab / "1_1.set", "samples.fdt")
    project.configure("datasets/lab", files="{subject}_{run}.set")
    for size in (1, 3):
        (size * noise(0)).T.astype("<f4").tofile(project.lab / "samples.fdt")
        window = project.read(project.index().row(4, named=True))
        assert window["C3"].std() == pytest.approx(9 * size, rel=0.2)
    shutil.copy(project.lab / "1_1.set", project.lab / "samples.set")
    with pytest.raises(SetAsideError, match="names another recording's"):
        inspected(project.lab / "1_1.set")


def test_odd_bids_rows_and_units_are_named(tmp_path):
    events = "onset duration trial_type\n1 0 a\nn/a 0 a\n2 0 n/a\n3s 0 b\n4 0 b\n5 0 b\n"
    channels = "name type units\nC3 EEG mV\nCz EEG µV\nC4 EEG n/a\n"
    facts = inspected(in_bids(tmp_path, events=events, channels=channels))
    assert (facts["events"], facts["problem"]) == ({"a": 1, "b": 2}, None)
    units, *rows = facts["notes"]
    assert "For C3, its header gives uV and sub-01_task-go_channels.tsv gives mV" in units
    assert [note.partition(".tsv, ")[2] for note in rows] == [
        "line 3: no event, as there is no onset.",
        "line 4: no event, as there is no trial_type or value.",
        "line 5: no event, as the onset or duration is no plain number.",
    ]


def test_rows_of_a_trial_table_that_give_no_window_are_in_the_ledger(project):
    project.add_corpus()
    rows = [
        "1_1,1,a",
        "1_1,,a",
        "1_1,,pause",
        "1_1,3,",
        "2_1,1,b",
        "2_1b,2,b",
        "2_1b,3,b",
        "3_1,1,b",
    ]
    (project.lab / "t.csv").write_text("\n".join(["file,onset,label", *rows]))
    project.configure("datasets/lab", events="t.csv", exclude="3_*")
    project.add_events_benchmark(["a", "b"])
    text = project.ledger_text()
    assert "t.csv, lines 3 to 4 (2 rows): no event, as there is no onset" in text
    assert "t.csv, line 5: no event, as there is no label" in text
    assert project.set_aside(use="task")["t.csv"].startswith(
        "rows about no recording: lines 7 to 8 (2 rows)"
    )
    assert project.windows()["task"].summary["lost_share"] == 0.25


def test_process_rule_that_matches_nothing_stops_the_run(project):
    project.add_corpus()
    project.configure(
        "datasets/lab", process_rules=[{"where": {"run": [1, 7]}, "process": "other"}]
    )
    with pytest.raises(BrainProError, match=r"process_rules: .* no recording with run 7"):
        project.windows()


def text_file(tmp_path, header, change=lambda n, row: row):
    rows = (change(n, [f"{value:.3f}" for value in row]) for n, row in enumerate(noise(0).T))
    (file := tmp_path / "a.csv").write_text("\n".join(map(",".join, [header, *rows])))
    return file


@pytest.mark.parametrize(
    ("header", "change"),
    [
        (CHANNELS, lambda n, row: [*row, "0"]),
        (CHANNELS, lambda n, row: [*row, "0", "1.5"] if n > 20 else row),
        (CHANNELS, lambda n, row: [*row, "left"] if n == 900 else row),
        (CHANNELS, lambda n, row: [f'"{n + 1}"', *row]),
        ([*CHANNELS, "note"], lambda n, row: row),
        ([*CHANNELS, "note"], lambda n, row: [*row, "1,5" if n == 900 else "1.5"]),
        ([*CHANNELS, "note"], lambda n, row: [*row, "1:2:x" if n == 900 else "768:769" * (n == 9)]),
        ([*CHANNELS, "note"], lambda n, row: [*row, {400: '"5', 900: 'a 5" "b'}.get(n, "")]),
    ],
    ids=[
        "longer",
        "longer later",
        "once longer",
        "row names",
        "shorter",
        "comma",
        "odd cells",
        "quotes",
    ],
)
def test_rows_that_differ_from_the_header_lose_no_sample(tmp_path, header, change):
    file = text_file(tmp_path, header, change)
    source = open_source([file], Reading(sfreq=200, unit="uV"))
    np.testing.assert_allclose(source.read(CHANNELS, 0, source.n_times), noise(0), atol=1e-3)
    assert inspected(file, sfreq=200, unit="uV")["problem"] is None


def test_damaged_rows_are_lost_samples_and_named(tmp_path):
    changed = {300: ["1.5", "2.5"], 700: ["1", "234.5", "2.5", "3.5"], 1599: ["1.5"]}
    file = text_file(tmp_path, CHANNELS, lambda n, row: changed.get(n, row))
    source = open_source([file], Reading(sfreq=200, unit="uV"))
    assert np.isnan(source.read(CHANNELS, 0, 1599)).all(0).nonzero()[0].tolist() == [300, 700]
    assert source.notes[0].startswith("lines 302, 702, 1601 (3 rows): the cells do not fit")
    with pytest.raises(SetAsideError, match=r"lines 402, 422.*do not fit its 3 columns"):
        file = text_file(tmp_path, CHANNELS, lambda n, row: row[: 2 + (n < 400 or n % 20 > 0)])
        inspected(file, sfreq=200, unit="uV")


def test_two_text_files_that_were_joined_have_a_break(tmp_path):
    file = text_file(tmp_path, CHANNELS, lambda n, row: CHANNELS if n == 800 else row)
    assert inspected(file, sfreq=200, unit="uV")["stretches"] == 2


@pytest.mark.parametrize(("rest", "codes"), [("-1", "55"), ("0", "55"), ("", "01")])
def test_marker_column_at_rest(tmp_path, rest, codes):
    marks = dict(zip((100, 900), codes, strict=True))
    file = text_file(tmp_path, [*CHANNELS, "TRIG"], lambda n, row: [*row, marks.get(n, rest)])
    assert inspected(file, sfreq=200, unit="uV")["events"] == Counter(codes)


def test_filler_does_not_start_a_held_code_again(tmp_path):
    signal = np.vstack([noise(0) + 5000, np.arange(1600) // 400])
    signal[:, 500] = 0
    writers.csv(file := tmp_path / "a.csv", signal, [*CHANNELS, "Trigger"])
    facts = inspected(file, sfreq=200, unit="uV")
    assert (facts["events"], list(sites_of(facts))[-1]) == ({"1": 1, "2": 1, "3": 1}, "Trigger")


def test_call_in_isolation_returns_raises_or_crashes_by_itself():
    found = isolated(lambda: {"a": np.ones(3, "u1"), "b": np.asfortranarray(noise(0))})
    assert (found["a"].tolist(), found["b"].tolist()) == ([1, 1, 1], noise(0).tolist())
    with pytest.raises(KeyError, match="x"):
        isolated({}.__getitem__, "x")
    with pytest.raises(SetAsideError, match="its parser crashed"):
        isolated(os.abort)


@pytest.mark.parametrize("ending", ["set", "mat"])
def test_file_that_crashes_its_parser_is_set_aside(project, ending):
    for subject in (1, 2):
        file = project.lab / f"{subject}_1.{ending}"
        if ending == "set":
            writers.eeglab(file, noise(subject), CHANNELS, 200)
        else:
            savemat(file, {"x": noise(subject), "facts": {"rate": 200.0}})
    overwrite(file, file.read_bytes().rindex(b"\x09\0\0\0\x08\0\0\0"), b"\0")  # a number's type
    settings = {"files": f"{{subject}}_{{run}}.{ending}", "sfreq": 200, "channels": CHANNELS}
    project.configure("datasets/lab", unit="uV", **settings)
    assert project.index()["subject"].unique().to_list() == ["1"]
    assert "parser crashed" in project.set_aside()[file.name]
    said = add(project.lab, "new", project.folder, {"process": "other", "unit": "uV", **settings})[
        1
    ]
    assert f"{file.name}: its parser crashed" in said
