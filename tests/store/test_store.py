import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

from brainpro import artifacts
from brainpro.artifacts import BuildSpec, Workspace
from brainpro.errors import BrainProError
from brainpro.store.shards import WindowReader, write_windows


@pytest.mark.parametrize("count", [1, 255, 256, 300])
@pytest.mark.parametrize(("peak", "dtype"), [(3276.0, "int16"), (-3277.0, "float32")])
def test_reader_and_plain_zarr_agree_and_nothing_clips(tmp_path, count, peak, dtype):
    windows = np.random.default_rng(count).normal(0, 50, (count, 2, 20)).astype(np.float32)
    windows[-1] = 0  # zarr would leave an empty chunk out
    windows[0, 0, 0] = peak
    write_windows(
        tmp_path / "a.zarr", windows, windows.shape[::2], ["Fp1", "O2"], np.abs(windows).max()
    )

    array = zarr.open_array(tmp_path / "a.zarr", mode="r")
    assert (array.metadata.zarr_format, array.dtype, array.chunks) == (3, dtype, (1, 2, 20))
    plain = array[:] * array.attrs["microvolts_per_step"]
    np.testing.assert_allclose(plain, windows, atol=0.0501)
    reader = WindowReader(tmp_path)
    for row in range(count):
        window, cap = reader.read("a.zarr", row)
        assert (window.dtype, cap) == (np.float32, (0, 59))
        np.testing.assert_allclose(window, plain[row], rtol=1e-6)


def write_note(folder):
    (folder / "note").write_text("whole")
    return {}


def test_failure_leaves_nothing_that_passes_for_finished(tmp_path):
    def fail(folder):
        write_note(folder)
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        Workspace(tmp_path).build(BuildSpec("figures", {}, fail))
    assert list((tmp_path / "figures").iterdir()) == []
    assert not Workspace(tmp_path).build(BuildSpec("figures", {}, write_note)).reused


def test_two_builders_at_once_make_it_once(tmp_path):
    def slowly(folder):
        time.sleep(0.2)
        return write_note(folder)

    with ThreadPoolExecutor() as pool:
        built = list(pool.map(Workspace(tmp_path).build, [BuildSpec("figures", {}, slowly)] * 2))
    assert sorted(artifact.reused for artifact in built) == [False, True]


def test_altered_artifact_is_rebuilt_and_set_aside(tmp_path):
    workspace, spec = Workspace(tmp_path), BuildSpec("figures", {}, write_note)
    (workspace.build(spec).path / "note").write_text("edited")
    workspace.build(spec)
    assert sorted(file.read_text() for file in tmp_path.rglob("note")) == ["edited", "whole"]


def test_newer_format_is_refused(tmp_path):
    workspace, spec = Workspace(tmp_path), BuildSpec("figures", {}, write_note)
    (workspace.build(spec).path / "manifest.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(BrainProError, match="format version 2"):
        workspace.build(spec)


@pytest.mark.parametrize("manifest", ["", "{}", "[]", '{"format_version": 1}'])
def test_damaged_manifest_means_a_rebuild(tmp_path, manifest):
    workspace, spec = Workspace(tmp_path), BuildSpec("figures", {}, write_note)
    (workspace.build(spec).path / "manifest.json").write_text(manifest)
    assert not workspace.build(spec).reused


def test_copied_store_is_read_once_and_again_after_a_month(tmp_path, monkeypatch):
    spec, read = BuildSpec("figures", {}, write_note), []
    Workspace(tmp_path / "first").build(spec)
    workspace = Workspace(shutil.copytree(tmp_path / "first", tmp_path / "copy"))
    describe = artifacts.describe_file
    monkeypatch.setattr(
        artifacts.workspace, "describe_file", lambda f: read.append(f) or describe(f)
    )
    assert all(workspace.build(spec).reused for _ in range(3))
    assert len(read) == 1
    os.utime(workspace.home / spec.name / ".verified", (0, time.time() - 31 * 86_400))
    assert all(workspace.build(spec).reused for _ in range(3))
    assert len(read) == 2
