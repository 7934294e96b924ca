"""Each shipped benchmark, on a small generated release."""

import shutil
from itertools import product

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import train_test_split

import releases
import writers
from brainpro.datasets.availability import availability_in
from brainpro.errors import BrainProError
from hosts import md5
from releases import error_of, key_of, sites_named

TOLERANCE = 0.4  # µV. One sample late at 250 Hz is off by 3 or more.


def check(project, name, truth, names, protocol="sound", trim=0, **options):
    """The windows are those of the trials, and hold the planted signal. Returns the index."""
    benchmark = project.plan.benchmarks[name].under(protocol)
    index = project.index(benchmark.dataset, project.plan.uses(name)[protocol])
    seconds, classes = benchmark.windows.seconds, list(benchmark.classes)
    assert {key_of(each) for each in index["recording"]} == truth.keys()
    for (recording,), rows in index.group_by("recording"):
        expected = [
            (onset + trim + seconds * n, classes[label])
            for onset, length, label in truth[key_of(recording)]
            for n in range(max(int((length - 2 * trim) // seconds), 1))
        ]
        assert rows["label"].to_list() == [label for _, label in expected]
        np.testing.assert_allclose(rows["onset"], [onset for onset, _ in expected], atol=1e-6)
        for row in rows[[0, len(rows) // 2, -1]].iter_rows(named=True):
            assert error_of(project, row, names, **options) < TOLERANCE
    return index


def sites(project, index):
    return list(project.read(index.row(0, named=True)))


def values(splits, column="subject"):
    return [sorted(set(each[column])) for each in splits]


def pin(project, name, text):
    """Generated files cannot have the publisher's checksums."""
    releases.at(project.folder, f"configs/checksums/{name}.md5").write_text(text)


def test_faced_has_the_processed_files_row_order(project):
    truth = releases.faced(project.supplied("faced"), [79, 80, 100])
    project.use("faced")
    index = check(project, "faced", truth, releases.FACED)
    assert sites(project, index) == sites_named(releases.FACED)
    assert len(sites(project, index)) == 30
    assert index["label"][[0, 36, 83]].to_list() == ["anger", "neutral", "tenderness"]
    assert values(project.splits("faced", "reference")) == [["079"], ["080"], ["100"]]

    project.use("faced-new-clips")
    train, validation, test = project.splits("faced-new-clips", "sound")
    assert (len(train), len(validation), len(test), test["label"].n_unique()) == (57, 57, 27, 9)
    assert not {*test["onset"]} & {*train["onset"], *validation["onset"]}


@pytest.mark.slow
def test_seed_v_uses_the_original_of_its_49th_file(project):
    root = project.supplied("seed-v")
    truth = releases.seed_v(root, [7])
    project.use("seed-v", protocols="reference")
    index = check(project, "seed-v", truth, releases.FEW, "reference")
    assert sites(project, index) == ["Fp1", "FC4", "Cz"]
    assert index["label"][[0, 72, -1]].to_list() == ["happy", "fear", "disgust"]
    splits = project.splits("seed-v", "reference")
    assert [16 * len(each) for each in splits] == [34432, 42960, 40352]
    twin = project.set_aside("seed-v", "seed-v reference")["EEG_raw/7_1_20180411_repaired.cnt"]
    assert twin == "duplicate: EEG_raw/7_1_20180411.cnt is used in its place."

    (root / "EEG_raw/7_1_20180411.cnt").unlink()
    assert len(project.index("seed-v", "seed-v reference")) == len(index)


@pytest.mark.parametrize(
    ("folder", "prefix"), [("EEG_preprocessed", ""), ("Preprocessed_EEG", "eeg_")]
)
def test_seed_vii_in_both_key_spellings(project, folder, prefix):
    root = project.supplied("seed-vii")
    truth = releases.seed_vii_mat(root, 3, folder, prefix)
    releases.seed_vii_mat(root, 4, "EEG_features")
    project.use("seed-vii")
    index = check(project, "seed-vii", truth, releases.SEED)
    assert len(sites(project, index)) == 60
    assert index["label"][[0, 2, 40]].to_list() == ["happy", "neutral", "anger"]
    test = project.splits("seed-vii", "reference")[2]
    assert sorted(set(test["onset"] // 2 % 20)) == [15, 16, 17, 18, 19]
    assert len(test) == 40


def test_seed_vii_raw_with_the_two_trigger_logs(project):
    root = project.supplied("seed-vii")
    truth = releases.seed_vii_raw(root, 14, 1, "14:25:34") | releases.seed_vii_raw(root, 14, 2)
    truth |= releases.seed_vii_raw(root, 9, 3, "14:01:27") | releases.seed_vii_raw(root, 9, 4)
    releases.seed_vii_mat(root, 14)
    project.use("seed-vii")
    check(project, "seed-vii", truth, releases.FEW)
    assert values(project.splits("seed-vii", "reference"), "event_number")[1] == [
        11,
        12,
        13,
        14,
        15,
    ]

    shutil.copy(root / "EEG_raw/14_20221015_1.cnt", root / "EEG_raw/15_20221015_1.cnt")
    (root / "save_info/9_20221015_3_trigger_info.csv").unlink()
    set_aside = project.set_aside("seed-vii", "seed-vii")
    assert "37 triggers" in set_aside["EEG_raw/15_20221015_1.cnt"]
    assert "no trigger log" in set_aside["EEG_raw/9_20221015_3.cnt"]


def test_seed_vii_labels_are_held_against_the_publishers_workbook(project):
    root = project.supplied("seed-vii")
    releases.seed_vii_mat(root, 1)
    project.use("seed-vii")
    names = list(project.plan.benchmarks["seed-vii"].classes)
    table = np.reshape([names[int(each)].title() for each in releases.SEED_VII], (4, 20))
    for rows in (table, table.T):
        releases.workbook(
            root / "emotion_label_and_stimuli_order.xlsx", [["Video"], *rows.tolist()]
        )
        assert len(project.index("seed-vii", "seed-vii")) == 160
    table[0, 11] = "Sadness"
    releases.workbook(root / "emotion_label_and_stimuli_order.xlsx", table.tolist())
    with pytest.raises(BrainProError, match="gives the trials other emotions"):
        project.index("seed-vii", "seed-vii")


def test_bci_iv_2a_and_the_seven_cells_of_a04t(project, server, tmp_path):
    truth = releases.bci_iv_2a(tmp_path / "release", [4, 6, 7])
    server.plain("lampx.tugraz.at/~bci/database/001-2014", tmp_path / "release")
    project.mirror(server.url)
    project.use("bci-iv-2a", select={"subject": [4, 6, 7]})
    index = check(project, "bci-iv-2a", truth, releases.GRAZ, average=True)
    assert len(sites(project, index)) == 22
    assert set(index.group_by("recording").len()["len"]) == {24}
    assert index["label"][:4].to_list() == ["tongue", "left-hand", "right-hand", "feet"]
    train, validation, test = project.splits("bci-iv-2a", "reference")
    assert (len(train), len(validation), len(test)) == (40, 48, 48)
    assert train.filter(recording="A04T.mat")["onset"].min() == 5 + 2 * 28 + 2


def test_shu_from_its_archive_and_without_one_file(project, server, tmp_path):
    truth = releases.shu(tmp_path / "release", [1, 15, 16, 21])
    releases.zipped(archive := tmp_path / "mat.zip", tmp_path / "release")
    server.files["ndownloader.figshare.com/files/36324114"] = archive
    project.mirror(server.url)
    project.use("shu")
    with pytest.raises(BrainProError, match="pinned checksum md5:f577fbd4ddcad5e358f941d27bb7c393"):
        project.windows("shu")
    pin(project, "shu", f"{md5(archive)}  mat.zip")
    index = check(project, "shu", truth, releases.SHU)
    assert sites(project, index) == sites_named(releases.FACED)
    people = [["001", "015"], ["016"], ["021"]]
    assert values(project.splits("shu", "reference")) == people

    shutil.copytree(tmp_path / "release", project.supplied("shu"))
    next(project.supplied("shu").rglob("sub-001_ses-01*")).unlink()
    assert len(project.index("shu", "shu")) == len(index) - 5
    assert values(project.splits("shu", "reference")) == people


def test_mumtaz_with_its_double_spaces_twin_upload_and_copied_people(project, server, tmp_path):
    truth = releases.mumtaz(tmp_path / "release", [1, 4, 15, 27, 30], [1, 3, 11, 33, 34])
    server.figshare("api.figshare.com/v2/articles/4244171/versions/2/files", tmp_path / "release")
    project.mirror(server.url)
    pin(project, "mumtaz2016", "")
    project.use("mumtaz2016")
    used = {
        name: each for name, each in truth.items() if "TASK" not in name and "6921959" not in name
    }
    distinct = {
        name: each for name, each in used.items() if "S30" not in name and "S34" not in name
    }
    index = check(project, "mumtaz2016", distinct, releases.MUMTAZ)
    assert len(sites(project, index)) == 19
    assert {"MDD S11  EC.edf", "6921143_H S15 EO.edf"} < distinct.keys()
    assert sum("ndownloader.figshare.com/files" in each for each in server.requests) == len(used)
    assert values(project.splits("mumtaz2016", "reference")) == [
        ["H S1", "H S15", "H S27", "MDD S1", "MDD S11"],
        ["H S30", "MDD S3"],
        ["H S4", "MDD S33", "MDD S34"],
    ]

    # With one of the original's files gone, its copy stands in, as the same person.
    shutil.copytree(tmp_path / "release", project.supplied("mumtaz2016"))
    (project.supplied("mumtaz2016") / "H S27 EC.edf").unlink()
    after = project.index("mumtaz2016", "mumtaz2016")
    assert sorted(after["subject"]) == sorted(index["subject"])
    assert "H S30 EC.edf" in after["recording"]


@pytest.mark.slow
def test_bcic2020_with_its_matlab_73_test_set(project, server, tmp_path):
    truth = releases.bcic2020(release := tmp_path / "release", [1, 15])
    releases.at(release, "Track#4 Upper limb/Training set/Data_Sample01.mat").write_text("other")
    server.osf("api.osf.io/v2/nodes/pq7vb/files/osfstorage", release)
    project.mirror(server.url)
    project.use("bcic2020-3")
    index = check(project, "bcic2020-3", truth, releases.BCIC, trim=0.105)
    assert project.read(index.row(0, named=True))["Cz"].shape == (600,)
    train, validation, test = project.splits("bcic2020-3", "sound")
    assert (len(train), len(validation), len(test)) == (100, 20, 100)
    assert test["label"][:3].to_list() == ["thank-you", "hello", "yes"]

    unlabelled = {name: each for name, each in truth.items() if "Test" not in name}
    check(project, "bcic2020-3", unlabelled, releases.BCIC, "reference")
    train, validation, test = project.splits("bcic2020-3", "reference")
    assert (len(train), len(validation), len(test)) == (90, 10, 20)
    labels = [label for *_, label in truth["Training set/Data_Sample15.mat"]]
    _, drawn = train_test_split(range(1, 51), test_size=0.1, random_state=42, stratify=labels)
    assert validation.filter(subject="15")["part"].to_list() == sorted(drawn)


@pytest.mark.slow
def test_bcic2020_answer_sheet_must_agree(project):
    releases.bcic2020(project.supplied("bcic2020-3"), [2], training=10)
    project.use("bcic2020-3", protocols="sound")
    releases.workbook(
        sheet := next(project.supplied("bcic2020-3").rglob("*.xlsx")), [[1] * 31] * 53
    )
    assert "do not have the NEMAR copy" in str(project.set_aside("bcic2020-3", "bcic2020-3"))
    sheet.unlink()
    assert len(project.splits("bcic2020-3", "sound")[2]) == 50


def test_atten_from_its_archives(project, server, tmp_path):
    truth = releases.atten(tmp_path / "release", [21], runs=[2], sfreq=1000)
    (tmp_path / "release/VP021/nback1.vhdr").write_text("another task")
    address = "doc.ml.tu-berlin.de/simultaneous_EEG_NIRS/EEG/VP021.zip"
    releases.zipped(releases.at(server.folder, address), tmp_path / "release/VP021")
    project.mirror(server.url)
    project.use("atten", select={"subject": 21})
    project.windows("atten")
    lacks = availability_in(project.workspace, project.plan, "atten").lacks
    assert lacks == ["subject 21, run 1", "subject 21, run 3"]
    row = project.index("atten", "atten").row(0, named=True)
    blinks = releases.blinks(row["onset"] + np.arange(800) / 200)
    assert abs(np.polyfit(blinks, project.read(row)["Fp1"], 1)[0]) < 0.05

    project.configure("benchmarks/atten", extends="atten", ica_eog=[])
    quiet = "Cz CP5 CP1 P7 P3 Pz POz O1 FP2 F2 FC2 FC6 C4 T8 CP2 CP6 P4 P8 O2"
    assert len(check(project, "atten", truth, quiet, "reference")) == 60
    index = check(project, "atten", truth, quiet, trim=2)
    assert index["label"][[0, 4]].to_list() == ["attention", "rest"]
    assert np.polyfit(blinks, project.read(index.row(0, named=True))["Fp1"], 1)[0] > 0.8


def test_mental_arithmetic_takes_the_first_minute_of_the_scalp_channels(project):
    names, truth = "Fp1 Fp2 F3 F4 F7 F8 T3 T4 C3 C4 T5 T6 P3 P4 O1 O2 Fz Cz Pz", {}
    labels = [*(f"EEG {name}" for name in names.split()), "EEG A2-A1", "ECG ECG"]
    for subject, (run, seconds) in product((27, 28, 32), ((1, 80), (2, 62))):
        path = releases.at(project.supplied("eegmat"), f"Subject{subject}_{run}.edf")
        writers.edf(path, releases.signal(path, f"{names} A2 ECG", seconds, 500), labels, 500)
        truth[path.name] = [(0, 60, run - 1)]
    project.use("mental-arithmetic")
    index = check(project, "mental-arithmetic", truth, names)
    assert sites(project, index) == sites_named(names)
    assert index["label"][[0, 15]].to_list() == ["rest", "arithmetic"]
    assert values(project.splits("mental-arithmetic", "reference")) == [["27"], ["28"], ["32"]]


def test_seed_files_are_read_as_32_bits_whatever_their_header_says(project):
    path = releases.at(project.supplied("seed"), "1_1.cnt")
    signal = releases.signal(path, releases.FEW, 6, 1000)
    writers.neuroscan(path, signal, releases.FEW.split(), 1000)
    content = path.read_bytes()  # with twice the samples, 16 bits would fit the size
    path.write_bytes(content[:864] + (12_000).to_bytes(4, "little") + content[868:])
    writers.neuroscan(path.with_name("1_2.cnt"), signal, releases.FEW.split(), 1000, bits=16)
    project.use("seed")
    index = project.index("seed")
    assert len(index) == 6
    assert error_of(project, index.row(3, named=True), releases.FEW) < TOLERANCE
    assert "do not look like 32 bits" in project.set_aside("seed")["1_2.cnt"]


def test_physionet_imagery_at_both_rates_keeps_its_test_people_out_of_the_corpus(project):
    names, truth = "Fc5 C3 Cz T10 Iz", {}
    for subject, sfreq in ((1, 160), (88, 128), (92, 128)):
        for run in (3, 4, 8, 12):
            name = f"S{subject:03}R{run:02}.edf"
            path = releases.at(project.supplied("eegmmidb"), f"S{subject:03}/{name}")
            cues = [(0, 4.2, "T0"), (4.2, 4.1, "T2"), (8.3, 4.2, "T0"), (12.5, 4.1, "T1")]
            labels = [each.ljust(4, ".") for each in names.split()]
            writers.edf(path, releases.signal(name, names, 20, sfreq), labels, sfreq, cues)
            truth |= {name: [(4.2, 4, 1), (12.5, 4, 0)]} if run != 3 else {}
    project.use("eegmmidb")
    assert set(project.index("eegmmidb")["subject"]) == {"001", "088", "092"}
    project.use("physionet-mi")
    index = check(project, "physionet-mi", truth, names)
    assert index["label"][0] == "right-fist"
    assert values(project.splits("physionet-mi", "sound")) == [["001"], ["088"], ["092"]]
    corpus = pl.read_parquet(project.corpus().path / "index.parquet")
    assert set(corpus["subject"]) == {"001", "088"}
