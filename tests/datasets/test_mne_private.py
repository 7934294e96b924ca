"""The undocumented parts of MNE and pyxdf that the readers use, and that no other file uses any."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import mne
import numpy as np
import pytest
from pyxdf import pyxdf

import rare_writers
import writers
from support import CHANNELS, REPOSITORY, noise

READERS = REPOSITORY / "pipelines/brainpro/datasets/readers"
SIGNAL = noise(0, seconds=4)
# Each private function, with the arguments that it is given: by position, and by keyword.
FUNCTIONS = {
    "mne.io.cnt.cnt._get_cnt_info": (
        0,
        "input_fname eog ecg emg misc data_format date_format header recompute_n_samples",
    ),
    "mne.io.eeglab.eeglab._check_load_mat": (2, "preload"),
    "mne.io.eeglab.eeglab._get_info": (1, "eog montage_units"),
    "mne.io.eeglab.eeglab._set_dig_montage_in_init": (2, ""),
    "mne.transforms._get_trans": (3, ""),
    "pyxdf.pyxdf._read_chunk3": (2, ""),
}


@pytest.fixture
def private():
    """Imported late, so that the first test still runs and names a function that has moved."""
    return import_module("brainpro.datasets.readers.mne_private")


def written(writer, path):
    writer(path, SIGNAL, CHANNELS, 200)
    return path


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_private_function_is_there_and_takes_our_arguments(name):
    module, _, function = name.rpartition(".")
    found = getattr(import_module(module), function, None)
    assert found, f"{name} has moved"
    n_positional, keywords = FUNCTIONS[name]
    inspect.signature(found).bind(*range(n_positional), **dict.fromkeys(keywords.split()))


def test_raw_extras_give_the_layout_of_brainvision(private, tmp_path):
    raw = mne.io.read_raw_brainvision(written(writers.brainvision, tmp_path / "a.vhdr"))
    assert private.brainvision_layout(raw) == ("<f4", len(CHANNELS), True)


def test_raw_extras_give_the_layout_and_the_units_of_gdf(private, tmp_path):
    file = written(writers.gdf, tmp_path / "a.gdf")
    raw = mne.io.read_raw_gdf(file)
    end, has_full_rate = private.gdf_layout(raw)
    assert end == 256 * (len(CHANNELS) + 1) + 4 * SIGNAL.size
    assert has_full_rate.tolist() == [True] * len(CHANNELS)
    private.keep_gdf_units(raw)
    np.testing.assert_allclose(raw.get_data(), SIGNAL, atol=1e-3)


def test_cals_give_the_factors_of_curry(private, tmp_path):
    raw = mne.io.read_raw_curry(written(rare_writers.curry, tmp_path / "a.cdt"))
    assert private.calibrations(raw)[: len(CHANNELS)].tolist() == [1e-6] * len(CHANNELS)


def test_check_load_mat_and_get_info_read_eeglab(private, tmp_path):
    eeg = private.load_eeglab(written(writers.eeglab, tmp_path / "a.set"), preload=True)
    assert (eeg.nbchan, eeg.pnts, eeg.trials, eeg.srate) == (*SIGNAL.shape, 1, 200)
    np.testing.assert_allclose(eeg.data, SIGNAL, atol=1e-3)
    assert private.eeglab_info(eeg).ch_names == list(CHANNELS)


def test_get_cnt_info_reads_neuroscan(private, tmp_path):
    file = written(writers.neuroscan, tmp_path / "a.cnt")
    info, block, baselines = private.neuroscan_header(file, 32)
    assert (info.ch_names, block, baselines.shape) == (list(CHANNELS), 1, (len(CHANNELS),))


def test_get_trans_brings_fsaverage_into_the_head_frame(private):
    nasion = mne.channels.make_standard_montage("fsaverage_1010").get_positions()["nasion"]
    x, y, z = mne.transforms.apply_trans(private.mni_to_head(), nasion)
    assert (x, z) == pytest.approx((0, 0), abs=0.002) and y > 0.08


def test_the_warning_for_a_fif_file_that_is_cut_short(private, tmp_path):
    file = written(writers.fif, tmp_path / "a_raw.fif")
    file.write_bytes(file.read_bytes()[:-3000])
    with pytest.warns(RuntimeWarning, match=private.FIF_CUT_SHORT):
        mne.io.read_raw_fif(file, verbose="warning")


def test_pyxdf_calls_read_chunk3_with_the_stream_facts_that_we_read(tmp_path, monkeypatch):
    streams, original = [], pyxdf._read_chunk3

    def watched(file, stream):
        streams.append(stream)
        return original(file, stream)

    monkeypatch.setattr(pyxdf, "_read_chunk3", watched)
    pyxdf.load_xdf(written(rare_writers.xdf, tmp_path / "a.xdf"))
    assert streams, "pyxdf.load_xdf does not call _read_chunk3"
    wanted = {"fmt", "nchns", "dtype", "dtype_le", "samplebytes", "last_timestamp", "tdiff"}
    assert not wanted - {name for stream in streams for name in vars(stream)}


def private_names(file, package):
    """Those imported from `package`, read from any object, or given by name to getattr or patch."""
    for node in ast.walk(ast.parse(file.read_text())):
        match node:
            case ast.Import() | ast.ImportFrom():
                paths = [f"{getattr(node, 'module', '')}.{each.name}" for each in node.names]
                own = [path for path in paths if path.lstrip(".").split(".")[0] == package]
                names = ".".join(own).split(".")
            case ast.Attribute() if not re.match(
                r"(self|cls)$|(os|torch)\b", ast.unparse(node.value)
            ):
                names = [node.attr]
            case ast.Call() if re.search(r"attr$|patch", ast.unparse(node.func)):
                texts = [str(each.value) for each in node.args if isinstance(each, ast.Constant)]
                names = ".".join(texts).split(".")
            case _:
                names = []
        yield from (name for name in names if re.match(r"_[a-zA-Z]", name))


@pytest.mark.parametrize(("package", "keeper"), [("mne", "mne_private.py"), ("pyxdf", "xdf.py")])
def test_only_one_file_reaches_into_private_names(package, keeper):
    folders = [REPOSITORY / each for each in ("pipelines", "assets", "brainpro_core")]
    files = [file for folder in folders for file in folder.rglob("*.py")]
    ours = {name for file in files for name in re.findall(r"def (_\w+)", file.read_text())}
    ours |= {"_asdict", "_fields", "_make", "_replace"}  # of named tuples
    installed = Path(import_module(package).__file__).parent.rglob("*.py")
    theirs = {name for file in installed for name in re.findall(r"\b_\w+", file.read_text("utf-8"))}
    used = {file: {*private_names(file, package)} & theirs - ours for file in files}
    assert used.pop(READERS / keeper)
    assert not {str(file): names for file, names in used.items() if names}
