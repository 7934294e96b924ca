"""Subjects, classes and events from BIDS, tables and trigger channels."""

import json
import re
import unicodedata

import edfio
import mne
import mne_bids
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import writers
from brainpro.config.dataset import Table
from brainpro.config.reading import Reading
from brainpro.datasets.labels import agreed, table_events, table_fields
from brainpro.datasets.readers.bids import FRAMES
from brainpro.datasets.readers.source import Source
from brainpro.datasets.readers.triggers import trigger_events
from brainpro.errors import BrainProError
from brainpro_core import SITES
from support import CHANNELS, inspected, noise, sites_of

FIELDS = {"a/01_x.edf": {"subject": "01"}, "b/02_x.edf": {"subject": "02"}}
CLEAN = "subject,mood\n1,détendu\n2,tense\n"


def moods(tmp_path, content, fields=FIELDS, **columns):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    _, said = table_fields(tmp_path, Table(file="t.csv", columns=columns), fields, ["subject"])
    return [agreed(path, said.get(path, {}), ["mood"]).get("mood") for path in fields]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nMy study;;\n;;\n Subject ID ; MOOD ;\n1.0; détendu ;\n;;\n\n002;tense;\n",
        'Subject list, 2024\n"participant_id","Mood","Notes"\nsub-01,détendu,"a, b"\nS2,tense,\n',
        "File name,mood\n01_x,détendu\nC:\\eeg\\b\\02_X.EDF,tense\n,\n,two in all\n",
        'subject,mood,note\n1,détendu,"tired,\nlate,\nnoisy"\n2,tense,\n',
        CLEAN + "subject,mood\n2,Tense\n9,absent\n",
    ],
)
def test_table_as_spreadsheets_save_it(tmp_path, content):
    assert moods(tmp_path, content) == ["détendu", "tense"]


def test_columns_under_other_headings(tmp_path):
    content = CLEAN.replace("subject,mood", "Proband,Stimmung (1)")
    assert moods(tmp_path, content, subject="proband", mood="Stimmung (1)") == ["détendu", "tense"]


def test_patient_1_is_not_control_1(tmp_path):
    fields = {"P1.edf": {"subject": "P1"}, "S1.edf": {"subject": "S1"}}
    assert moods(tmp_path, "subject,mood\nS1,b\nP1,a", fields) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "2,calm\n", "line 4: b/02_x.edf has another mood"),
        (CLEAN + "2,calm,tired\n", "line 4: more cells than headings"),
        (CLEAN.replace("mood", "mood,Mood"), "two columns are both mood"),
        (CLEAN.replace("subject", "who"), "no header row with one of the columns file, subject"),
        ("subject,mood\n7,a\n", "No row of"),
        ('subject,mood\n1,"a\n2,b\n3,c\n', "line 2: a quotation mark is not closed"),
        (b"PK\x03\x04", "Save its sheet as CSV"),
    ],
)
def test_doubtful_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(BrainProError, match=re.escape(message)):
        moods(tmp_path, content)


def test_file_name_that_fits_two_folders_is_refused(tmp_path):
    with pytest.raises(BrainProError, match=r"a/x\.edf or b/x\.edf"):
        moods(tmp_path, "file,mood\nx.edf,calm\n", {"a/x.edf": {}, "b/x.edf": {}})


def events(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    return table_events(tmp_path, Table(file="t.csv"), FIELDS, ["subject"]).events


def test_events_table_with_decimal_commas(tmp_path):
    found = events(tmp_path, "Subject;Onset (s);Duration;Label\n1;1,250;n/a;a\n2;12,5;4;7,0\n")
    assert found == {"a/01_x.edf": [(1.25, 0, "a", ())], "b/02_x.edf": [(12.5, 4, "7", ())]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("subject;onset;label\n1;1,250;a\n", "may mark decimals or thousands"),
        ("subject;onset;label\n1;1;a\n1;2;a\n1;1,250.5;a\n", "line 4: onset is '1,250.5'"),
        ("subject,onset,label\n1,00:12,a\n", "line 2: onset is '00:12'"),
        ("subject,onset,label\n1,2,a\n,3,b\n", "line 3: whose is this row"),
        ("onset,label\n2,a\n", "fits a/01_x.edf and b/02_x.edf"),
    ],
)
def test_doubtful_events_name_the_cause(tmp_path, content, message):
    with pytest.raises(BrainProError, match=message):
        events(tmp_path, content)


def test_table_gives_subjects_and_classes_and_a_missing_row_is_in_the_ledger(project):
    for number, name in enumerate(["r1.edf", unicodedata.normalize("NFD", "ré 2.EDF"), "r3.edf"]):
        writers.edf(project.lab / name, noise(number), CHANNELS, 200)
    project.record("lab/r4.edf", noise(4))
    table = "file,subject,group\nr1.edf,anna,a\nré 2.edf,anna,b\nr3.edf,bob,\n"
    (project.lab / "who.csv").write_text(table)
    project.configure("datasets/lab", files="*.edf", table="who.csv")
    classes = {"a": {"group": "a"}, "b": {"group": "B"}}
    project.configure("benchmarks/task", dataset="lab", windows={"seconds": 8}, classes=classes)
    project.configure("profiles/test", benchmarks="task")
    assert project.index(use="task").select("subject", "label").rows() == [
        ("anna", "a"),
        ("anna", "b"),
    ]
    assert list(project.set_aside()) == ["r4.edf"]
    assert "gives no group" in project.set_aside(use="task")["r3.edf"]
    assert project.windows()["task"].summary["subjects_lost"] == ["bob"]

    project.configure("benchmarks/task", classes={"a": {"gruop": "a"}, "b": {"group": "b"}})
    with pytest.raises(BrainProError, match=r"task\.yaml: classes\.a: .*Did you mean group\?"):
        project.windows()


def test_each_recordings_own_events_table_replaces_its_annotations(project):
    project.record("lab/1_1.edf", noise(0), events=[(0.9, 0, "a"), (3.2, 0.1, "bad")])
    (project.lab / "1_1 log.csv").write_text("onset,duration,event,file\n1,3.5,a,cat.png\n5,2,b,\n")
    project.record("lab/2_1.edf", noise(1), events=[(0.9, 3, "a")])
    project.configure("datasets/lab", events="{path} log.csv")
    project.add_events_benchmark(["a", "b"], per_event="all")
    rows = project.index(use="task").select("onset", "label").rows()
    assert rows == [(1, "a"), (2, "a"), (5, "b"), (6, "b")]
    assert "gives no events" in project.set_aside(use="task")["2_1.edf"]
    assert not project.set_aside()


def triggers(values, block=7, **settings):
    values = np.array([values])
    source = Source(["T"], 100, values.shape[1], lambda _, a, b: values[:, a:b], {}, triggers=["T"])
    source.block_samples = block
    return [(round(100 * e.onset), e.text) for e in trigger_events(source, Reading(**settings))]


@given(
    st.lists(st.tuples(st.integers(1, 30), st.integers(1, 5), st.integers(1, 255))),
    st.integers(1, 50),
)
def test_every_pulse_is_one_event_at_its_first_sample(pulses, block):
    values, expected = [0], []
    for pause, length, code in pulses:
        expected.append((len(values) + pause, str(code)))
        values += [0] * pause + [code] * length
    assert triggers(values, block) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1, 3, 3, 3, 3, 2, *[0] * 20], [(2, "3")]),
        ([0, 1, 1, 5, 5, 1, 1, *[0] * 20], [(1, "1"), (3, "5")]),
        ([1, 1, 1, 3, 3, 3, 1, 1, 1], [(0, "1"), (3, "3"), (6, "1")]),
        ([1, 0, 0, 2, 2, 2, 0, 0, 1, 1, 1], [(3, "2"), (8, "1")]),
    ],
    ids=["slow lines", "overlapping pulses", "states", "begun before the file"],
)
def test_changes_that_are_no_new_trial(values, expected):
    assert triggers(values) == expected


def test_mask_removes_lines_that_are_always_high():
    assert triggers([65280, 65280, 65283, 65280], trigger_mask=255) == [(2, "3")]


@pytest.mark.parametrize("ending", ["bdf", "vhdr"])
def test_windows_start_at_their_triggers(project, ending):
    signal, codes = noise(0, 10, 1000) / 5, np.zeros(10_000, int)
    for sample, code in ((2503, 1), (7258, 2)):
        codes[sample : sample + 10] = code
        signal[0, sample + np.arange(-7, 8)] += 300 * np.hanning(15)
    if ending == "bdf":
        writers.bdf_with_status(project.lab / "1_1.bdf", signal, CHANNELS, 1000, codes)
    else:
        project.record(
            "lab/1_1.vhdr",
            np.vstack([signal, codes]),
            [*CHANNELS, "Marker"],
            1000,
            [(2.504, 0, "1")],
        )
        project.configure("datasets/lab", trigger="marker")
    project.configure("datasets/lab", files="{subject}_{run}.*")
    project.add_events_benchmark(["1", "2"], offset=-0.5)
    rows = project.index(use="task").to_dicts()
    assert [(row["onset"], row["label"]) for row in rows] == [(2.005, "1"), (6.76, "2")]
    assert [project.read(row)["C3"].argmax() for row in rows] == [100, 100]


def test_code_that_is_also_an_annotation_gives_one_trial(tmp_path):
    codes = np.zeros(400)
    codes[[100, 200, 300]] = 1, 1, 2
    signals = [
        edfio.EdfSignal(noise(0)[0], 200, label="C3", physical_dimension="uV"),
        edfio.EdfSignal(codes, 50, label="Trigger", physical_range=(-32768, 32767)),
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(2.03, 0, "1")]).write(tmp_path / "a.edf")
    assert inspected(tmp_path / "a.edf")["events"] == {"1": 1, "2": 1}
    assert inspected(tmp_path / "a.edf", trigger="trigger")["events"] == {"1": 2, "2": 1}


def test_onsets_in_milliseconds_are_noticed(project):
    project.add_corpus()
    (project.lab / "t.csv").write_text("subject,onset,label\n1,5,a\n1,2005,b\n1,4005,a\n")
    project.configure("datasets/lab", events="t.csv")
    assert "up to 4005 s, and it ends at 8 s" in project.set_aside()["1_1.edf"]


def write_bids(root, raw, subject, **entities):
    path = mne_bids.BIDSPath(subject, root=root, task="go", datatype="eeg", **entities)
    codes = {text: number + 1 for number, text in enumerate(sorted({*raw.annotations.description}))}
    options = {"format": "BrainVision", "allow_preload": True, "verbose": "error"}
    return mne_bids.write_raw_bids(raw, path, event_id=codes or None, **options)


def test_bids_tree_with_its_sidecars(project):
    for subject, session in (("01", "a"), ("01", "b"), ("02", "a")):
        signal = noise([int(subject), ord(session)], channels=4)
        raw = writers.raw_of(signal, [*CHANNELS, "Fp1"], 200, [(2, 0, "left"), (5, 0, "right")])
        raw.set_channel_types({"Fp1": "eog"}).info["bads"] = ["Cz"]
        last = write_bids(project.lab, raw, subject, session=session)
    (project.lab / "participants.tsv").write_text("participant_id\tgroup\nsub-01\tx\nsub-02\ty\n")
    project.record("lab/derivatives/clean/sub-01/eeg/sub-01_task-go_eeg.edf", noise(9))
    project.configure("datasets/lab", files="BIDS")
    project.add_events_benchmark(["left", "2"])
    project.configure("benchmarks/task", select={"group": "y", "session": "a"})
    before = sorted(project.lab.rglob("*"))

    assert project.index().group_by("subject").len().sort("subject").rows() == [
        ("01", 16),
        ("02", 8),
    ]
    index = project.index(use="task")
    assert index.select("subject", "onset", "label").rows() == [("02", 2, "left"), ("02", 5, "2")]
    assert list(project.read(index.row(0, named=True))) == ["C3", "C4"]
    assert not project.set_aside()
    assert sorted(project.lab.rglob("*")) == before

    table = last.copy().update(suffix="events", extension=".tsv").fpath
    table.write_text(table.read_text().replace("2.0\t", "2.5\t"))
    assert project.index(use="task")["onset"].to_list() == [2.5, 5]


def test_inherited_sidecars_give_units_and_keep_the_files_gaps(tmp_path):
    (folder := tmp_path / "sub-01/eeg").mkdir(parents=True)
    writers.edf(
        file := folder / "sub-01_task-go_eeg.edf",
        noise(0),
        CHANNELS,
        200,
        [(3, 0, "boundary")],
        "mV",
    )
    file.write_bytes(file.read_bytes().replace(b"mV      ", b" " * 8))
    rows = "".join(f"{name}\tEEG\tmV\n" for name in CHANNELS)
    (tmp_path / "task-go_channels.tsv").write_text(f"name\ttype\tunits\n{rows}")
    (tmp_path / "task-stop_channels.tsv").write_text("name\ttype\nC3\tEOG\n")
    (tmp_path / "task-go_events.tsv").write_text("onset\tduration\ttrial_type\n1\t0\tcue\n")
    (tmp_path / "task-go_eeg.json").write_text('{"PowerLineFrequency": 60}')
    facts = inspected(file)
    assert [channel["rms_uv"] for channel in facts["channels"]] == pytest.approx([11] * 3, abs=4)
    assert (facts["problem"], facts["stretches"], facts["filter"]["notch"]) == (None, 2, 60)
    assert facts["events"] == {"boundary": 1, "cue": 1}

    (folder / "sub-01_task-go_eeg.json").write_text('{"SamplingFrequency": 250}')
    with pytest.raises(BrainProError, match="sidecar gives a rate of 250 Hz"):
        inspected(file)


@pytest.mark.parametrize("system", ["CapTrak", "EEGLAB", "fsaverage", "Other"])
def test_bids_electrodes_in_each_coordinate_system(tmp_path, system):
    montage = mne.channels.make_standard_montage("fsaverage_1010")
    if system != "fsaverage":
        montage = mne.channels.transform_to_head(montage)
    points = {k: v for k, v in montage.get_positions()["ch_pos"].items() if k in SITES}
    names = {f"ch{number}": site for number, site in enumerate(points)}
    (folder := tmp_path / "sub-01/eeg").mkdir(parents=True)
    writers.edf(file := folder / "sub-01_task-go_eeg.edf", noise(0, 2, 200, len(names)), names, 200)
    rows = ["name\tx\ty\tz"]
    for name, (x, y, z) in zip(names, 1000 * np.array(list(points.values())), strict=True):
        rows.append(
            "\t".join(map(str, (name, y, -x, z) if system == "EEGLAB" else (name, x, y, z)))
        )
    (folder / "sub-01_electrodes.tsv").write_text("\n".join(rows))
    frame = {"EEGCoordinateSystem": system, "EEGCoordinateUnits": "mm"}
    (folder / "sub-01_coordsystem.json").write_text(json.dumps(frame))
    assert sites_of(inspected(file)) == (dict.fromkeys(names) if system == "Other" else names)


def test_coordinate_systems_have_the_frames_that_mne_bids_gives_them():
    theirs = mne_bids.config.BIDS_TO_MNE_FRAMES
    # `ras` is a scanner's frame, which does not say where the nose is.
    assert {system: frame for system, frame in theirs.items() if frame != "ras"} == FRAMES
