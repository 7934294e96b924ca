"""Files from real recorders, and a real lab's folder."""

import re
import shutil

import mne
import mne_bids
import numpy as np
import pytest

from brainpro.config.reading import Reading
from brainpro.datasets.readers import open_source
from brainpro.errors import SetAsideError
from processes import shell
from support import REAL_DATA, Project, follow_the_manual, inspected, needs_real_data, sites_of

pytestmark = needs_real_data
FORMATS = REAL_DATA / "formats"
BIDS = "tiny_bids/sub-01/ses-eeg/eeg/sub-01_ses-eeg_task-rest_eeg.vhdr"
# The rate, the seconds, the number of sites, and what becomes of some channels.
READ = {
    BIDS: (5000, 2, 56, {"Fp1": "Fp1", "HEOG": None, "PO10": None}),
    "test.vhdr": (1000, 7.9, 26, {"FP1": "Fp1", "CP5": None}),
    "test_old_layout_latin1_software_filter.vhdr": (250, 1.004, 24, {"VEOGo": None, "A2": None}),
    "test.bdf": (2048, 1, 58, {"Cz": "Cz", "M1": None, "Status": None}),
    "test_bdf_stim_channel.bdf": (500, 10, 3, {"Status": None}),
    "test_edf_stim_channel.edf": (128, 9.59375, 17, {"EEG T3": "T7", "DIG DTRIG": None}),
    "chtypes_edf.edf": (200, 5, 19, {"EEG Fp1-Ref": "Fp1", "POL DC01": None, "ECG ECG1": None}),
    "MB0400FU.EDF": (200, 29, 19, {"EEG T4-Ref": "T8", "EEG A1-Ref": None}),
    "duplicate_channel_labels.edf": (250, 10, 1, {"EEG F2-Ref": "F2"}),
    "test_raw_chanloc_fids.set": (500, 1.002, 58, {"E36": "C3", "E75": "Oz", "E129": "Cz"}),
    "test_nicolet_raw.data": (256, 2, 19, {"T5": "P7", "EOG1": None}),
}
# The message, and the setting after which the file is read.
REFUSED = {
    "test.edf": ("socket label.*`channels`", {"channels": {"A1": "Fp1"}}),
    "test_egi.raw": ("`cap: GSN-HydroCel-256`", {"cap": "GSN-HydroCel-256"}),
    "scan41_short.cnt": ("unknown name.*`channels`", {"channels": {"1": "Fp1"}}),
    "test_bin_raw.fif": ("unknown name.*`channels`", {"channels": {"EEG 001": "Fp1"}}),
    "test_uneven_samp.edf": ("unknown name.*12.8 Hz", None),
    "test_1ch.gdf": ("not EEG.*`exclude`", None),
    "SC4001EC-Hypnogram.edf": ("annotations and no signal.*`exclude`", None),
}


def problem_of(file):
    try:
        return inspected(file)["problem"]
    except SetAsideError as why:
        return why.detail


@pytest.mark.parametrize("name", READ)
def test_file_is_read(name):
    sfreq, seconds, count, some = READ[name]
    facts = inspected(FORMATS / name)
    assert (facts["problem"], facts["sfreq"], facts["seconds"]) == (None, sfreq, seconds)
    assert sum(map(bool, sites_of(facts).values())) == count
    assert some.items() <= sites_of(facts).items()


@pytest.mark.parametrize("name", REFUSED)
def test_file_is_refused_with_its_cause_and_a_fix_that_works(name):
    message, fix = REFUSED[name]
    assert re.search(message, problem_of(FORMATS / name))
    if fix:
        assert inspected(FORMATS / name, **fix)["problem"] is None


@pytest.mark.parametrize("name", [*READ, *(name for name in REFUSED if REFUSED[name][1])])
def test_samples_are_those_of_mne(name):
    file = FORMATS / name
    options = {".cnt": {"data_format": "int16"}, ".data": {"ch_type": "eeg"}}.get(file.suffix, {})
    read = mne.io.read_raw_egi if file.suffix == ".raw" else mne.io.read_raw
    raw, source = read(file, verbose="error", **options), open_source([file], Reading())
    names = [name for name in source.microvolts if name not in source.unusable]
    found, expected = source.read(names, 0, source.n_times), raw.get_data(names) * 1e6
    assert (np.abs(found - expected).max(1) <= 0.01 + 1e-6 * np.abs(expected).max(1)).all()


def test_events():
    assert inspected(FORMATS / "test_bdf_stim_channel.bdf")["events"] == {"4": 1, "2": 1, "1": 7}
    assert (1.14, 0, "A1+A2 OFF", ()) in open_source([FORMATS / "MB0400FU.EDF"], Reading()).events
    notes = mne.read_annotations(FORMATS / "test.edf")
    expected = list(
        zip(notes.onset, notes.duration, notes.description, notes.ch_names, strict=True)
    )
    assert sorted(open_source([FORMATS / "test.edf"], Reading()).events) == expected


def test_openbci_files_of_one_recording_agree():
    files = sorted((REAL_DATA / "headsets/openbci").glob("*.txt"))
    assert ["`--headset openbci-cyton`" in problem_of(file) for file in files] == [True, True]
    old, new = (inspected(file, headset="openbci-cyton") for file in files)
    for facts in (old, new):
        facts["channels"] = [(c["site"], c["rms_uv"]) for c in facts["channels"] if c["site"]]
    assert old | {"file": ""} == new | {"file": ""}
    assert (new["seconds"], new["stretches"], new["problem"]) == (89.96, 1, None)
    assert new["channels"][-1] == ("O2", pytest.approx(81.8, abs=0.1))


def test_muse_files_need_no_option():
    found = [inspected(file) for file in sorted((REAL_DATA / "headsets/muse-lsl").glob("*.csv"))]
    assert [each["events"]["2"] for each in found] == [32, 28, 38, 33]
    for facts in found:
        assert (facts["sfreq"], facts["stretches"], facts["notes"]) == (256, 1, [])
        assert [*filter(None, sites_of(facts).values())] == ["TP7", "Fp1", "Fp2", "TP8"]


def test_minimal_xdf_is_refused_for_its_rate():
    assert "10 Hz is under 100" in problem_of(REAL_DATA / "headsets/xdf/minimal.xdf")


def test_sidecars_say_what_mne_bids_reads_in_them(tmp_path):
    copy = shutil.copytree(FORMATS / "tiny_bids", tmp_path / "tiny_bids")
    path = mne_bids.BIDSPath("01", "eeg", "rest", root=copy, datatype="eeg")
    raw, facts = mne_bids.read_raw_bids(path, verbose="error"), inspected(tmp_path / BIDS)
    left_out = re.compile("not EEG|marked as bad")
    good = [each["name"] for each in facts["channels"] if not left_out.match(each["reason"])]
    assert good == raw.pick("eeg", exclude="bads").ch_names
    assert set(raw.annotations.description) <= facts["events"].keys()


def test_whole_folder_of_formats_goes_through_without_a_traceback(tmp_path):
    added = shell(f"brainpro add '{FORMATS}' --name all --process other", tmp_path)
    assert added.returncode == 0, added.stdout
    profile = "{model: tiny, corpus: all, preprocessing: {windows: {seconds: 1}}}"
    (tmp_path / "configs/profiles").mkdir()
    (tmp_path / "configs/profiles/all.yaml").write_text(profile)
    result = shell("brainpro run prepare --profile all", tmp_path)
    assert "of what the corpus wanted is lost" in result.stdout
    assert "Traceback" not in result.stdout
    ledger = (tmp_path / "data/results/all/ledgers/all.md").read_text()
    assert all(f"| {name} " in ledger for name in REFUSED)


def test_sam40_becomes_a_corpus_and_a_benchmark_by_the_manual(tmp_path):
    (tmp_path / "sam40").symlink_to(REAL_DATA / "sam40")
    added, _, pretrained = follow_the_manual(tmp_path, "add|inspect|corpus")
    # test_own_recordings.py runs this profile with every model, on smaller files.
    with (tmp_path / "configs/profiles/stress.yaml").open("a") as profile:
        profile.write("rows: [bandpower]\ndecoders: false\n")
    with Project.at(tmp_path).fork("all", BRAINPRO_PROFILE="stress") as run:
        table = run.finish()
    assert "40, with 4 each" in added
    assert "windows 320, subjects 40" in pretrained
    assert "420 test windows from 35 unseen people in 5 folds" in table
