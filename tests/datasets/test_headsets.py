"""Exports of consumer headsets, laid out as their makers' programs write them, and XDF."""

import numpy as np
import pytest

import rare_writers
import writers
from brainpro.cli.scaffold.dataset import add
from brainpro.config.reading import Reading
from brainpro.datasets.readers import open_source
from brainpro.errors import BrainProError, SetAsideError
from support import CHANNELS, inspected, noise, sites_of

CYTON = ["Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2"]
DAISY = [*CYTON, "F7", "F8", "F3", "F4", "T7", "T8", "P3", "P4"]
UNICORN = ["Fz", "C3", "Cz", "C4", "Pz", "PO7", "Oz", "PO8"]
EPOC = ["AF3", "F7", "F3", "FC5", "T7", "P7", "O1", "O2", "P8", "T8", "FC6", "F4", "F8", "AF4"]
MUSE = ["TP9", "AF7", "AF8", "TP10"]
GUI = "%OpenBCI Raw EXG Data\n%Number of channels = {}\n%Sample Rate = {} Hz\n%Board = a$Board\n"


def exported(path, count, sfreq, columns, above="", separator=","):
    """`columns` makes a row from its number, its time, its EEG and its marker, which is once 7."""
    eeg = noise(0, 12, sfreq, count) * np.arange(1, count + 1)[:, None] ** 0.5 + 800
    rows = (
        columns(n, 1.7e9 + n / sfreq, [f"{value:.3f}" for value in row], 7 * (n == 3 * sfreq))
        for n, row in enumerate(eeg.T)
    )
    path.write_text(above + "".join(separator.join(map(str, row)) + "\n" for row in rows))
    return eeg


def of_day(time):
    return f"12:00:{time - 1.7e9:06.3f}"


def numbered(label, count, first=0):
    return ",".join(f"{label} {number + first}" for number in range(count))


# The headset, its electrodes and rate, whether the file names them, and how it is written.
EXPORTS = {
    "OpenBCI GUI 4": (
        *("openbci-cyton", CYTON, 250, False),
        lambda n, t, eeg, _: [n % 256, *eeg, 0.1, 0.2, 0.9, of_day(t), round(1000 * t)],
        GUI.format(8, "250.0") + "%First Column = SampleIndex\n%Last Column = Timestamp\n",
        ", ",
    ),
    "OpenBCI GUI 6 with Daisy": (
        *("openbci-cyton-daisy", DAISY, 125, False),
        lambda n, t, eeg, mark: [2.0 * (n % 128), *eeg, 0.1, f"{t:.9E}", 1.0 * mark, of_day(t)],
        GUI.format(16, 125) + f"Sample Index,{numbered('EXG Channel', 16)},Accel Channel 0,"
        "Other,Marker Channel,Timestamp (Formatted)\n",
    ),
    "BrainFlow Cyton": (
        *("openbci-cyton", CYTON, 250, False),
        lambda n, t, eeg, mark: [1.0 * (n % 256), *eeg, *[0.0] * 13, t, 1.0 * mark],
        *("", "\t"),
    ),
    "BrainFlow Muse": (
        *("muse", MUSE, 256, False),
        lambda n, t, eeg, mark: [n, *eeg, 0.0, t, mark],
        *("", "\t"),
    ),
    "muse-lsl": (
        *("muse", MUSE, 256, True),
        lambda n, t, eeg, mark: [f"{t:.3f}", *eeg, 0.0, mark],
        "timestamps,TP9,AF7,AF8,TP10,Right AUX,Marker0\n",
    ),
    "EmotivPRO": (
        *("emotiv-epoc", EPOC, 256, True),
        lambda n, t, eeg, mark: [t, n % 256, 0, *eeg, 4, mark or "", 0, "" if n % 32 else 1.5],
        "title:a, start timestamp:1700000000.0, headset type:EPOCX, channels:21, "
        "sampling rate:eeg_256;mot_64;pow_8, samples:3072, version:2.1,\n"
        f"Timestamp,EEG.Counter,EEG.Interpolated,{','.join(f'EEG.{n}' for n in EPOC)},CQ.AF3,"
        "MarkerValueInt,EEG.MarkerHardware,POW.AF3.Theta\n",
    ),
    "Unicorn Recorder": (
        *("unicorn", UNICORN, 250, False),
        lambda n, t, eeg, mark: [*eeg, 0.1, n + 900, 93.3, 1, 4, mark],
        f"{numbered('EEG', 8, 1)},ACC X,CNT,BAT,VALID,DT,STATUS\n",
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_export_is_read_with_at_most_one_option(tmp_path, export):
    headset, names, sfreq, has_names, *layout = EXPORTS[export]
    eeg = exported(file := tmp_path / "a.csv", len(names), sfreq, *layout)
    if not has_names:
        with pytest.raises(SetAsideError, match=f"{' '.join(names)}.*`--headset {headset}`"):
            inspected(file)
    for settings in [{"headset": headset}, {"channels": names}, *[{}] * has_names]:
        facts, source = inspected(file, **settings), open_source([file], Reading(**settings))
        assert (facts["headset"], facts["sfreq"], facts["problem"]) == (headset, sfreq, None)
        assert (facts["seconds"], facts["stretches"], facts["notes"]) == (12, 1, [])
        assert facts["events"] == ({} if export == "OpenBCI GUI 4" else {"7": 1})
        mapped = [name for name, site in sites_of(facts).items() if site]
        assert [source.given_names.get(name, name) for name in mapped] == names
        np.testing.assert_allclose(source.read(mapped, 0, 12 * sfreq), eeg, atol=1e-3)


def test_ganglion_has_no_default_places(tmp_path):
    def columns(n, time, eeg, mark):
        return [n % 200, *eeg, *[0.0] * 8, time, mark]

    exported(file := tmp_path / "a.csv", 4, 200, columns, "", "\t")
    with pytest.raises(SetAsideError, match=r"Ganglion.*were\. List their 4 names"):
        inspected(file, headset="openbci-ganglion")
    assert sites_of(inspected(file, channels=CYTON[:4]))["Ch5"] == "C4"


def test_wrong_or_unknown_headset_is_refused(tmp_path):
    exported(file := tmp_path / "a.csv", 16, 125, *EXPORTS["OpenBCI GUI 6 with Daisy"][4:])
    with pytest.raises(SetAsideError, match="not laid out as those of openbci-cyton"):
        inspected(file, headset="OpenBCI-Cyton")
    with pytest.raises(BrainProError, match="Did you mean unicorn"):
        inspected(file, headset="unikorn")


def test_folder_without_electrode_names_asks_once(project):
    for subject in range(5):
        exported(project.lab / f"sub-{subject}.txt", 8, 250, *EXPORTS["OpenBCI GUI 4"][4:])
    with pytest.raises(BrainProError) as asked:
        add(project.lab, "gui", project.folder, {"process": "other"})
    assert str(asked.value).count("--headset openbci-cyton") == 1
    said = add(project.lab, "gui", project.folder, {"process": "other", "headset": "openbci-cyton"})
    assert "8 of 60" in said[1]


def test_projects_own_headset_is_found_and_a_change_to_it_rebuilds(project):
    writers.csv(project.lab / "1_1.csv", noise(0), ["in1", "in2", "in3"], above="Our amplifier\n")
    project.configure("datasets/lab", files="{subject}_{run}.csv")
    preset = {"says": "Our amp", "sfreq": 200, "unit": "uV", "eeg": r"in\d", "electrodes": CHANNELS}
    project.configure("headsets/ours", **preset)
    with pytest.raises(BrainProError, match="--headset ours"):
        project.windows()
    project.configure("datasets/lab", headset="ours")
    assert list(project.read(project.index().row(0, named=True))) == CHANNELS
    project.configure("headsets/ours", electrodes=["Fz", "Pz", "Oz"])
    assert list(project.read(project.index().row(0, named=True))) == ["Fz", "Pz", "Oz"]


@pytest.mark.parametrize("ending", ["npy", "bdf", "xdf"])
def test_headset_names_the_electrodes_of_other_formats(tmp_path, ending):
    file, eeg = tmp_path / f"a.{ending}", noise(0, 8, 250, 8)
    if ending == "npy":  # as BrainFlow returns it
        np.save(file, np.vstack([np.arange(2000), eeg, np.zeros((15, 2000))]))
    elif ending == "bdf":
        writers.edf(file, eeg, [f"EEG {number}" for number in range(1, 9)], 250)
    else:
        rare_writers.xdf_of(file, rare_writers.stream("obci_eeg1", eeg, np.arange(2000) / 250, 250))
    facts = inspected(file, headset="openbci-cyton")
    assert [*filter(None, sites_of(facts).values())] == CYTON
    assert facts["problem"] is None


@pytest.mark.parametrize("end", ["", ","], ids=["as exported", "saved again"])
def test_mind_monitors_event_rows_are_events(tmp_path, end):
    lines = ["TimeStamp,Delta_TP9,RAW_TP9,RAW_AF7,RAW_AF8,RAW_TP10,AUX_RIGHT,Battery,Elements"]
    lines.append("2026-03-01 12:00:00.000,,,,,,,,/muse/event/connected Muse-1234")
    for n, row in enumerate(noise(0, 12, 256, 4).T + 800):
        stamp = f"2026-03-01 12:00:{n // 12 * 12 / 256:06.3f}"
        lines += [f"{stamp},,,,,,,,/muse/elements/blink"] * 2 * (n == 512)
        lines += [f"{stamp},,,,,,,,/Marker/1"] * (n == 1280)
        lines.append(f"{stamp},0.5,{','.join(f'{value:.4f}' for value in row)},700.1,90.00{end}")
    (file := tmp_path / "a.csv").write_text("\n".join(lines))
    source = open_source([file], Reading())
    assert (source.segments, source.lost, source.notes) == ([(0, 3072, 0)], [], [])
    assert [(event.onset, event.text[-7:]) for event in source.events] == [
        (0, "se-1234"),
        *[(2, "s/blink")] * 2,
        (5, "arker/1"),
    ]
    assert sum(map(bool, sites_of(inspected(file)).values())) == 4


def test_samples_that_a_headset_made_up_are_lost(tmp_path):
    *_, columns, above = EXPORTS["EmotivPRO"]

    def flagged(n, *rest):
        row = columns(n, *rest)
        return [*row[:2], int(512 <= n < 576), *row[3:]]

    exported(file := tmp_path / "a.csv", 14, 256, flagged, above)
    assert inspected(file)["fault_seconds"] == {"lost samples": 0.25}


def test_emotivs_edf_is_found_by_its_labels(tmp_path):
    numbers = np.arange(1024)
    flags = [numbers % 128, (numbers >= 512) & (numbers < 544), 3 * (numbers == 100)]
    names = ["COUNTER", "INTERPOLATED", "MarkerValueInt", *EPOC]
    writers.edf(file := tmp_path / "a.edf", np.vstack([*flags, noise(0, 8, 128, 14)]), names, 128)
    facts = inspected(file)
    assert (facts["events"], facts["fault_seconds"]) == ({"3": 1}, {"lost samples": 0.25})


@pytest.mark.parametrize("header", [[], ["a", "b", "c", "d"]])
def test_no_clock_or_counter_is_offered_as_an_electrode(tmp_path, header):
    columns = np.vstack([np.arange(1600) % 256, np.arange(1600) / 200 + 17, noise(0, channels=2)])
    np.savetxt(file := tmp_path / "a.csv", columns.T, "%.3f", ",", header=",".join(header))
    problem = inspected(file, sfreq=200, unit="uV")["problem"]
    assert f'{{"{"c" if header else "Ch3"}": Fp1}}' in problem


def test_xdf_with_several_eeg_streams_needs_a_name(tmp_path):
    times = 50 + np.arange(1600) / 200
    sparse = np.where(np.arange(1600) % 7, np.nan, times)  # the rest follow from the rate
    rare_writers.xdf_of(
        file := tmp_path / "a.xdf",
        rare_writers.stream("left", noise(0), times, 200, CHANNELS),
        rare_writers.stream("Right", noise(1) / 1e6, sparse, 200, CHANNELS, unit="volts"),
        rare_writers.stream("gaze", noise(2), times, 200, kind="Gaze"),
        rare_writers.stream("codes", np.array([[3, 4]]), [51, 52.5], kind="Markers"),
        rare_writers.stream("notes", ["eyes closed"], [55], kind="Markers"),
    )
    with pytest.raises(SetAsideError, match=r"several EEG streams\. Choose from left, Right"):
        inspected(file)
    source = open_source([file], Reading(stream="right"))
    np.testing.assert_allclose(source.read(CHANNELS, 0, 1600), noise(1), atol=1e-4)
    assert (source.segments, source.lost) == ([(0, 1600, 0)], [])
    assert [each[:3] for each in source.events] == [
        (1, 0, "3"),
        (2.5, 0, "4"),
        (5, 0, "eyes closed"),
    ]


def test_xdf_markers_with_a_rate_or_on_another_clock(tmp_path):
    rare_writers.xdf_of(
        file := tmp_path / "a.xdf",
        rare_writers.stream("amp", noise(0), np.arange(1600) / 200, 200, CHANNELS),
        rare_writers.stream("a", np.ones((1, 4)), [1, 1.01, 3, 5], 100, kind="Markers"),
        rare_writers.stream("b", ["late"], [1.7e9], kind="Markers"),
    )
    facts = inspected(file)
    assert facts["events"] == {"1": 3, "late": 1}
    assert facts["notes"] == ["1 of its 4 markers lie outside its EEG."]


def test_xdf_that_was_cut_off_gives_what_is_whole_and_says_so(tmp_path):
    rare_writers.xdf(file := tmp_path / "a.xdf", noise(0), CHANNELS, 200)
    file.write_bytes(file.read_bytes()[:-30])
    facts = inspected(file)
    assert (facts["seconds"], facts["problem"]) == (7.5, None)
    assert "cut off" in facts["notes"][0]


def test_xdf_whose_times_belie_its_rate_is_refused(tmp_path):
    rare_writers.xdf(file := tmp_path / "a.xdf", noise(0), CHANNELS, 250, (), np.arange(1600) / 125)
    with pytest.raises(SetAsideError, match="claims 250 Hz, and its times show 125"):
        inspected(file)
