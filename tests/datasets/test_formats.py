"""Every format gives the same windows, and a file that would be misread is set aside."""

import gzip
import re
import shutil
import struct
import tempfile
import zlib
from pathlib import Path

import edfio
import mne
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

import rare_writers
import writers
from brainpro.errors import SetAsideError
from brainpro_core import SITES
from support import CHANNELS, Project, inspected, noise, sites_of

SECONDS = 12
TONES = {"Fp1": (6.3, 30), "T7": (11.7, 20), "C4": (17.1, 15), "P8": (23.9, 25)}
EVENTS = [(4.317, 0, "1"), (6.803, 0, "2")]
OLD = {"T7": "T3", "P8": "T6"}
STYLES = {
    "plain": lambda site: site,
    "TUH": lambda site: f"EEG {OLD.get(site, site).upper()}-REF",
    "linked ears": lambda site: f"{OLD.get(site, site)}-LE",
    "BCI2000": lambda site: site.capitalize().ljust(4, "."),
    "against Cz": lambda site: f"{site.lower()}-Cz",
}
# The file's ending, its writer, and whether it can hold a unit.
WITH_HEADER = {
    "EDF": ("edf", writers.edf, True),
    "BDF": ("bdf", writers.edf, True),
    "GDF": ("gdf", writers.gdf, True),
    "BrainVision": ("vhdr", writers.brainvision, True),
    "EEGLAB": ("set", writers.eeglab, False),
    "EEGLAB pair": ("set", writers.eeglab_pair, False),
    "FIF": ("fif", writers.fif, False),
    "packed FIF": ("fif.gz", writers.fif, False),
    "CNT 16": ("cnt", lambda *arguments: writers.neuroscan(*arguments, bits=16), False),
    "CNT 32": ("cnt", writers.neuroscan, False),
    "EGI": ("raw", writers.egi, False),
    "BCI2000": ("dat", rare_writers.bci2000, False),
    "Curry": ("cdt", rare_writers.curry, False),
    "NEDF": ("nedf", rare_writers.nedf, False),
    "XDF": ("xdf", rare_writers.xdf, False),
}
ARRAYS = {
    "NPY": ("npy", lambda path, values, _: np.save(path, values)),
    "NPY by time": ("npy", lambda path, values, _: np.save(path, values.T.copy())),
    "NPZ": ("npz", lambda path, values, _: np.savez_compressed(path, x=values, hz=[1])),
    "MAT": ("mat", lambda path, values, _: savemat(path, {"eeg": {"x": values, "hz": 1}})),
    "MAT 7.3": ("mat", lambda path, values, _: writers.mat73(path, x=values)),
    "CSV": ("csv", writers.csv),
    "German CSV": ("csv", lambda *arguments: writers.csv(*arguments, ";", ",", "Messung 3\n\n")),
}


def tone(site, times):
    hz, microvolts = TONES[site]
    return microvolts * np.sin(2 * np.pi * hz * times)


def save(project, kind, sites, sfreq, unit, style):
    """Returns the dataset's settings."""
    signal = np.array([tone(site, np.arange(SECONDS * sfreq) / sfreq) + 150 for site in sites])
    has_spaces = "CNT" not in kind and kind != "Curry"  # or room, in its labels
    names = [STYLES[style if has_spaces or style != "TUH" else "plain"](s) for s in sites]
    if kind in ARRAYS:
        ending, write = ARRAYS[kind]
        write(project.lab / f"1_é a.{ending}", writers.in_unit(signal, unit), names)
        rows = "".join(f"{onset},{text}\n" for onset, _, text in EVENTS)
        (project.lab / "trials.tsv").write_text(f"onset,label\n{rows}")
        described = {"sfreq": sfreq, "unit": unit, "events": "trials.tsv"}
        return ending, described | ({} if ending == "csv" else {"channels": names})
    ending, write, has_unit = WITH_HEADER[kind]
    write(project.lab / f"1_é a.{ending}", signal, names, sfreq, EVENTS, *[unit] * has_unit)
    return ending, {"channels": names} if kind == "EGI" else {}


@pytest.mark.parametrize("kind", [*WITH_HEADER, *ARRAYS])
@settings(max_examples=5)
@given(
    sites=st.permutations(list(TONES)),
    sfreq=st.sampled_from([1000, 100, 128, 200, 250, 512]),
    unit=st.sampled_from(["mV", "V", "uV", "nV"]),
    style=st.sampled_from(list(STYLES)[::-1]),
    upper_case=st.booleans(),
)
def test_one_signal_gives_the_same_windows(kind, sites, sfreq, unit, style, upper_case):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        ending, described = save(project, kind, sites, sfreq, unit, style)
        for file in project.lab.glob("1_*") if upper_case else []:
            stem, _, own = file.name.partition(".")
            file.rename(file.with_name(f"{stem}.{own.upper()}"))
        project.configure("datasets/lab", files=f"{{subject}}_{{run}}.{ending}", **described)
        project.add_events_benchmark(["1", "2"])
        project.configure("benchmarks/task", filter={"low": 1, "high": 40})
        rows = project.index(use="task").to_dicts()

        assert [row["label"] for row in rows] == ["1", "2"]
        for row, (onset, _, _) in zip(rows, EVENTS, strict=True):
            assert abs(row["onset"] - onset) <= 0.5 / sfreq + 0.5 / 200
            window, times = project.read(row), row["onset"] + np.arange(200) / 200
            assert list(window) == list(TONES)
            for site, found in window.items():
                np.testing.assert_allclose(found, tone(site, times), atol=0.25)


def saved(folder, kind):
    ending, write, _ = WITH_HEADER[kind]
    write(file := folder / f"a.{ending}", noise(0), CHANNELS, 200, EVENTS)
    return file


@pytest.mark.parametrize("kind", [kind for kind in WITH_HEADER if kind != "XDF"])
@pytest.mark.parametrize("left", [0, 0.01, 0.5, 0.9])
def test_file_that_is_cut_short_is_refused(tmp_path, kind, left):
    file = saved(tmp_path, kind)
    largest = max(tmp_path.iterdir(), key=lambda each: each.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: round(left * largest.stat().st_size / 12) * 12 + 2])
    with pytest.raises(SetAsideError, match="cut short"):
        inspected(file)


@pytest.mark.parametrize("hint", ["DataPoints", "a marker"])
def test_brainvision_cut_between_two_samples_is_refused_by_any_hint(tmp_path, hint):
    file = tmp_path / "a.vhdr"
    writers.brainvision(file, noise(0), CHANNELS, 200, EVENTS if hint == "a marker" else [])
    if hint == "DataPoints":
        file.write_bytes(file.read_bytes().replace(b"DataFormat=", b"DataPoints=1600\nDataFormat="))
    (tmp_path / "a.eeg").write_bytes((tmp_path / "a.eeg").read_bytes()[: 12 * 800])
    with pytest.raises(SetAsideError, match="cut short"):
        inspected(file)


@pytest.mark.parametrize("kind", ["BrainVision", "EEGLAB pair"])
def test_renamed_files_are_read_unless_the_header_names_another_that_exists(tmp_path, kind):
    original = saved(tmp_path, kind)
    for file in list(tmp_path.iterdir()):
        shutil.copy(file, file.with_stem("b"))
    with pytest.raises(SetAsideError, match=r"b\.(eeg|fdt)"):
        inspected(original.with_stem("b"))
    for file in tmp_path.glob("a.*"):
        file.unlink()
    assert inspected(original.with_stem("b"))["events"] == {"1": 1, "2": 1}


def test_brainvision_units_in_other_spellings(tmp_path):
    file = saved(tmp_path, "BrainVision")
    expected = [channel["rms_uv"] for channel in inspected(file)["channels"]]
    header = file.read_text("utf-8").replace("C3,,0.1,µV", "C3,,0.1,UV")
    file.write_text(header.replace("Cz,,0.1,µV", "Cz,,0.1,n/a"), "utf-8")
    assert "set `unit`" in inspected(file)["channels"][1]["reason"]
    found = inspected(file, unit="uV")["channels"]
    assert [each["rms_uv"] for each in found if each["site"]] == pytest.approx(expected, rel=1e-4)


def test_bdf_named_edf_is_read_by_its_content(tmp_path):
    file = saved(tmp_path, "BDF")
    expected = inspected(file)["channels"]
    assert inspected(file.rename(tmp_path / "a.edf"))["channels"] == expected


def test_units_are_read_channel_by_channel(tmp_path):
    per_microvolt = {"uV": 1, "UV": 1, "mV": 1e-3, "V": 1e-6, "nV": 1e3, "": 1e-3}
    channels = [
        edfio.EdfSignal(noise(0)[0] * factor, 200, label=f"C{n}", physical_dimension=unit)
        for n, (unit, factor) in enumerate(per_microvolt.items(), start=1)
    ]
    edfio.Edf(channels).write(file := tmp_path / "a.edf")
    assert "set `unit`" in inspected(file)["channels"][-1]["reason"]
    sizes = [channel["rms_uv"] for channel in inspected(file, unit="mV")["channels"]]
    assert sizes == pytest.approx([sizes[0]] * 6, rel=1e-3)


@pytest.mark.parametrize(
    ("factor", "stated", "message", "fix"),
    [
        (1, "", r"no unit.* is 6\.\d+, .*`unit: uV`", {"unit": "uV"}),
        (1e-6, "", r"no unit.* is 6\.\d+e-06, .*`unit: V`", {"unit": "V"}),
        (1, "V", r"6\.\d+e\+06 µV.*`scale: 1e-06`", {"scale": 1e-6}),
        (1, "mV", r"6\.\d+e\+03 µV.*`scale: 0.001`", {"scale": 1e-3}),
        (1e-3, "uV", r"0\.006\d+ µV.*`scale: 1000`", {"scale": 1000}),
    ],
)
def test_wrong_or_missing_unit_names_the_setting_that_fixes_it(
    project, factor, stated, message, fix
):
    project.record("lab/1_1.edf", noise(1))
    channel = edfio.EdfSignal(noise(0)[0] * factor, 200, label="C3", physical_dimension=stated)
    edfio.Edf([channel]).write(project.lab / "2_1.edf")
    assert re.search(message, project.set_aside()["2_1.edf"])
    project.configure("datasets/lab", overrides={"paths": "2_*", **fix})
    for row in project.index().filter(onset=4).to_dicts():
        assert project.read(row)["C3"].std() == pytest.approx(9, abs=2)
    assert not project.set_aside()


def test_channels_at_different_rates(project):
    def signal(name, hz):
        times = np.arange(90 * hz) / hz
        return edfio.EdfSignal(
            tone("T7", times) + 3 * times, hz, label=name, physical_dimension="uV"
        )

    edfio.Edf([signal("C3", 32), signal("C4", 128), signal("ECG", 500)]).write(
        project.lab / "1_1.edf"
    )
    for row in project.index().filter(pl.col("onset").is_between(20, 70)).to_dicts():
        ((site, found),) = project.read(row).items()
        assert site == "C4"
        np.testing.assert_allclose(found, tone("T7", row["onset"] + np.arange(200) / 200), atol=0.3)


def test_label_that_occurs_twice_maps_only_once_chosen(tmp_path):
    writers.edf(file := tmp_path / "a.edf", noise(0), ["F1", "F2", "F1"], 200)
    assert sites_of(inspected(file)) == {"F1-0": None, "F2": "F2", "F1-1": None}
    assert sites_of(inspected(file, channels={"F1-1": "F1"}))["F1-1"] == "F1"


def test_annotations_in_either_encoding(tmp_path):
    writers.edf(file := tmp_path / "a.edf", noise(0), CHANNELS, 200, [(1, 0, "Augen öffnen")])
    assert inspected(file)["events"] == {"Augen öffnen": 1}
    file.write_bytes(file.read_bytes().replace("öffnen\x14".encode(), b"\xf6ffnen\x14\0"))
    assert inspected(file)["events"] == {"Augen öffnen": 1}


def test_mff_folder_maps_by_its_own_positions(project):
    writers.mff(
        project.lab / "1_1.mff", noise(0, channels=33) * np.arange(1, 34)[:, None] ** 0.5, 200
    )
    project.configure("datasets/lab", files="{subject}_{run}.*")
    window = project.read(project.index().row(4, named=True))
    assert window["C4"].std() == pytest.approx(9 * 6**0.5, rel=0.15)  # E6
    assert len(window) > 20


@pytest.mark.parametrize("ending", ["fif", "set"])
def test_digitised_positions_in_a_file(tmp_path, ending):
    montage = mne.channels.make_standard_montage("easycap-M1")
    raw = writers.raw_of(noise(0, 2, channels=74), montage.ch_names, 200).set_montage(montage)
    raw.rename_channels({name: f"ch{n}" for n, name in enumerate(montage.ch_names)})
    (raw.save if ending == "fif" else raw.export)(file := tmp_path / f"a.{ending}", verbose="error")
    found = dict(zip(montage.ch_names, sites_of(inspected(file)).values(), strict=True))
    assert all(found[site] == site for site in SITES if site in found)


def test_split_fif_is_one_recording(project):
    raw = writers.raw_of(noise(0, 600), CHANNELS, 200)
    raw.save(project.lab / "1_a.fif", split_size="2MB", verbose="error")
    assert (project.lab / "1_a-1.fif").exists()
    project.configure("datasets/lab", files="{subject}_{run}.fif")
    assert project.ledger().select("recording", "reason", "seconds").rows() == [
        ("1_a.fif", "kept", 600)
    ]
    writers.fif(project.lab / "1_a.fif", noise(1), CHANNELS, 200)
    with pytest.raises(SetAsideError, match="by their headers they are not"):
        inspected(project.lab / "1_a.fif")


@pytest.mark.parametrize("kind", ["set", "fif", "mat", "mat 7.3"])
def test_trials_are_filtered_and_cut_each_by_itself(project, kind):
    trials = np.stack([noise(n, 2) * (1 + 2 * (n % 2)) + 3000 * n for n in range(4)])
    labels, file = [1, 2, 1, 2], project.lab / f"1_1.{kind[:3]}"
    if kind == "set":
        events = [(2 * n, 0, float(label)) for n, label in enumerate(labels)]
        writers.eeglab_pair(file, np.hstack(trials), CHANNELS, 200, events, trials=4)
    elif kind == "fif":
        events = np.array([[1000 * n, 0, label] for n, label in enumerate(labels)])
        info = mne.create_info(CHANNELS, 200, "eeg")
        mne.EpochsArray(trials * 1e-6, info, events, verbose="error").save(file, verbose="error")
    else:
        arrays = {"x": trials.transpose(2, 1, 0), "y": np.array([labels])}
        savemat(file, arrays) if kind == "mat" else writers.mat73(file, **arrays)
        layout = {"axes": ["time", "channel", "trial"], "labels_key": "y"}
        project.configure("datasets/lab", sfreq=200, unit="uV", channels=CHANNELS, **layout)
    project.configure("datasets/lab", files=f"{{subject}}_{{run}}{file.suffix}")
    project.add_events_benchmark(["1", "2"], offset=0.5)
    rows = project.index(use="task").to_dicts()
    assert [(row["onset"], row["label"]) for row in rows] == [
        (2 * n + 0.5, str(y)) for n, y in enumerate(labels)
    ]
    assert [project.read(row)["Cz"].std() for row in rows] == pytest.approx([9, 27, 9, 27], rel=0.2)


@pytest.mark.parametrize("tmin", [-1, 1, -3])
def test_window_holds_its_own_epoch_or_nothing(project, tmin):
    trials = np.stack([noise(n, 2) * (1 + 2 * (n % 2)) for n in range(4)])
    events, info = (
        [[1000 * n, 0, 1 + n % 2] for n in range(4)],
        mne.create_info(CHANNELS, 200, "eeg"),
    )
    epochs = mne.EpochsArray(trials * 1e-6, info, np.array(events), tmin, verbose="error")
    epochs.save(project.lab / "1_1.fif", verbose="error")
    project.configure("datasets/lab", files="{subject}_{run}.fif")
    project.add_events_benchmark(["1", "2"], offset=tmin - 1, per_event=4)
    rows = project.index(use="task").to_dicts()
    assert [row["label"] for row in rows] == list("11221122")
    sizes = [project.read(row)["Cz"].std() for row in rows]
    assert sizes == pytest.approx([9, 9, 27, 27] * 2, rel=0.25)


@pytest.mark.parametrize(
    ("place", "claim", "message"),
    [(236, b"99999999", "1,157 days"), (252, b"9999", "9,999 channels"), (244, b"0.000001", "Hz")],
)
def test_header_past_a_limit_is_refused(tmp_path, place, claim, message):
    content = bytearray((file := saved(tmp_path, "EDF")).read_bytes())
    content[place : place + len(claim)] = claim
    file.write_bytes(content)
    with pytest.raises(SetAsideError, match=f"claims.*{message}, and the limit is"):
        inspected(file)


@pytest.mark.parametrize("ending", ["mat", "set", "fif.gz"])
def test_file_that_unpacks_past_the_limit_is_refused_unopened(tmp_path, ending):
    inner = zlib.compress(struct.pack("<II", 14, 2**32 - 8) + bytes(64))
    content = b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(inner)) + inner
    if ending == "fif.gz":
        content = gzip.compress(bytes(64))[:-4] + b"\xff" * 4
    (file := tmp_path / f"a.{ending}").write_bytes(content)
    with pytest.raises(SetAsideError, match="over 4 GB once unpacked"):
        inspected(file, sfreq=200, channels=CHANNELS)
