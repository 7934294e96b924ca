"""MAT, NPY and text files, which the dataset's YAML describes."""

import numpy as np
import pytest
from scipy.io import savemat

import writers
from brainpro.config.reading import Reading
from brainpro.datasets.readers import open_source
from brainpro.errors import SetAsideError
from support import CHANNELS, inspected, noise


@pytest.mark.parametrize("key", ["Data.Trial", "runs.x"])
def test_matlab_cells_and_structs_of_runs(tmp_path, key):
    runs = np.empty(2, object)
    runs[:] = noise(0, 2), noise(1, 3)
    structs = np.array([(run, "left") for run in runs], [("x", "O"), ("y", "O")])
    savemat(file := tmp_path / "a.mat", {"data": {"trial": runs}, "runs": structs})
    source = open_source(
        [file], Reading(sfreq=200, channels=CHANNELS, key=key, labels_key="runs.y")
    )
    np.testing.assert_allclose(source.read(source.names, 0, 1000), np.hstack(runs), rtol=1e-6)
    assert [event[:3] for event in source.events] == [(0, 2, "left"), (2, 3, "left")]
    assert len(source.segments) == 2


@pytest.mark.parametrize("per_second", [1, 1000])
def test_time_column_shows_jumps_and_a_wrong_rate(tmp_path, per_second):
    times = np.arange(1600) / 200 + 60 * (np.arange(1600) >= 900)
    columns = np.column_stack([per_second * times, noise(0)[0] / 1000])
    np.savetxt(file := tmp_path / "a.csv", columns, "%.6f", ",", header="time,C3 (mV)")
    source = open_source([file], Reading(sfreq=200))
    assert [segment.start for segment in source.segments] == [0, 900]
    assert source.read(["C3 (mV)"], 0, 1600).std() == pytest.approx(10, rel=0.1)
    with pytest.raises(SetAsideError, match="its times show 200 Hz, not 250"):
        inspected(file, sfreq=250)


def test_title_is_no_header_and_spaces_may_align(tmp_path):
    np.savetxt(file := tmp_path / "a.txt", noise(0).T, "%12.4f")
    np.savetxt(titled := tmp_path / "a.csv", noise(0).T, "%.4f", ",", header="Zebra,,", comments="")
    for each in (file, titled):
        source = open_source([each], Reading(sfreq=200))
        assert source.names == ["Ch1", "Ch2", "Ch3"]
        np.testing.assert_allclose(source.read(source.names, 0, 1600), noise(0), atol=1e-4)


@pytest.mark.parametrize(
    ("described", "message"),
    [
        ({}, "Set `sfreq`"),
        ({"sfreq": 200}, "under `channels`"),
        ({"sfreq": 200, "channels": CHANNELS}, "unclear which variable.*Set `key`"),
        ({"sfreq": 200, "channels": CHANNELS[:2], "key": "x"}, "3 × 1600, and 2 channels"),
        ({"sfreq": 200, "channels": CHANNELS, "key": "square"}, "`axes"),
        ({"sfreq": 50, "channels": CHANNELS, "key": "x"}, "50 Hz is under 100"),
    ],
)
def test_array_that_is_not_described_says_what_to_set(tmp_path, described, message):
    savemat(file := tmp_path / "a.mat", {"x": noise(0), "square": np.eye(3)})
    with pytest.raises(SetAsideError, match=message):
        inspected(file, **described)


def test_pickle_is_never_loaded(tmp_path):
    np.save(file := tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(SetAsideError, match="Python objects"):
        inspected(file, sfreq=200, channels=CHANNELS)


@pytest.mark.parametrize(
    "form",
    [
        {"separator": "\t", "encoding": "utf-16"},
        {"separator": ", ", "above": "%OpenBCI Raw EEG Data\n%Sample Rate = 200 Hz\n"},
        {
            "separator": ";",
            "decimal": ",",
            "above": "sep=;\nSitzung 1;;\n;;\n",
            "encoding": "utf-8-sig",
        },
        {"separator": " "},
    ],
)
def test_columns_as_programs_save_them(tmp_path, form):
    writers.csv(file := tmp_path / "a.csv", noise(0), CHANNELS, **form)
    source = open_source([file], Reading(sfreq=200, unit="uV"))
    assert (source.names, source.n_times) == (CHANNELS, 1600)
    np.testing.assert_allclose(source.read(CHANNELS, 0, 1600), noise(0), atol=1e-4)


def test_grouped_number_in_columns_is_no_missing_sample(tmp_path):
    (file := tmp_path / "a.csv").write_text("C3,C4\n" + "1.5,2\n \n" * 200 + '"1,234.5",2\n')
    assert "line 402 has 1,234.5 for C3" in inspected(file, sfreq=200, unit="uV")["problem"]


def test_numbered_header_empty_rows_and_word_markers_in_columns(tmp_path):
    rows = [
        f"{a:.3f},{b:.3f},{'left' if n == 400 else ''}" for n, (a, b, _) in enumerate(noise(0).T)
    ]
    rows[1000:1005] = [",,"] * 5
    for row, code in {500: "1.1", 600: "20240101", 700: "3"}.items():
        rows[row] += code
    (file := tmp_path / "a.csv").write_text("\n".join(["0,1,2", *rows, ",,", "", ",,"]))
    facts = inspected(file, sfreq=200, unit="uV", channels=["C3", "C4", None], trigger="2")
    assert (facts["seconds"], facts["stretches"], facts["events"]) == (
        8,
        2,
        {"left": 1, "1.1": 1, "20240101": 1, "3": 1},
    )
