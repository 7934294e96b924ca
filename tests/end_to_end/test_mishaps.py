"""Killed runs, a full disk, two runs at once and damaged shards all end in the same results."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from brainpro.artifacts.inventory import inventory_of
from brainpro.artifacts.publishing import update_folder
from brainpro.datasets.readers import columns
from support import Project, noise

# The kill takes the whole process group, so training needs no process of its own.
KILLER = """import os, signal, sys, pytest, support
support.Project.train_in_this_process(pytest.MonkeyPatch())
def kill_at_the_rename(event, arguments):
    if event == "os.rename" and f"/data/{os.environ['KILL_AT']}" in str(arguments[1]):
        os.killpg(0, signal.SIGKILL)
sys.addaudithook(kill_at_the_rename)
"""
OPENERS = """import multiprocessing, pathlib, sys
from brainpro_assets.server.instance import open_instance
forking = multiprocessing.get_context("fork")
together = forking.Barrier(4)
def open_together():
    together.wait()
    open_instance(pathlib.Path(sys.argv[1])).get_runs()
openers = [forking.Process(target=open_together) for _ in range(4)]
[each.start() for each in openers]
sys.exit(any([each.join() or each.exitcode for each in openers]))
"""
IN_ORDER = [
    *("raw/", "montage/", "filtered/", "windows/", "latest/test/windows/", "corpus/"),
    *("checkpoints/pretrained/", "pretrained/", "finetuned/", "predictions/", "tables/"),
    *("history/", "results/test/results.", "report/"),
]


def results(project):
    folder = project.workspace.home / "results/test"
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*.*")}


def whole_results(project):
    """Also asserts that nothing under a final name is less than whole."""
    stock = inventory_of(project.workspace).values()
    names = {each.name for each in stock if not each.is_left_over and each.kind != "checkpoints"}
    assert all(project.workspace.find(name, reread=True) for name in names)
    return names


def run(project, status=0, **options):
    with project.fork("all", **options) as running:
        return running.finish(status)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("mishaps"))
    project.add_corpus()
    project.add_benchmark()
    project.configure("profiles/test", rows=["brainpro", "bandpower"])
    run(project, LOKY_MAX_CPU_COUNT=2)  # the others must match it without workers
    return project


def assert_same(project, undisturbed):
    assert results(project) == results(undisturbed)
    assert whole_results(project) == whole_results(undisturbed)


@pytest.mark.slow
def test_kill_9_in_every_stage(undisturbed):
    project, before = undisturbed.elsewhere("killed/data"), set()
    for place in IN_ORDER:
        run(project, -9, first=KILLER, KILL_AT=place)
        assert before <= (before := whole_results(project))
        assert results(project).items() <= results(undisturbed).items()
    assert "Waiting" not in run(project)
    assert_same(project, undisturbed)
    project.command("clean --yes")
    assert not [each for each in inventory_of(project.workspace).values() if each.is_left_over]


@contextmanager
def small_disk(folder):
    folder.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        yield lambda size: subprocess.run(
            ["mount", "-o", f"remount,size={size}", folder], check=True
        )
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.slow
def test_full_disk_in_every_stage(undisturbed, tmp_path):
    project, before, failed = undisturbed.elsewhere("full/data"), set(), set()
    with small_disk(project.workspace.home) as resize:
        size = 12_000
        while "report.html" not in results(project):
            resize(size := int(1.4 * size))
            workers = 1 if "montage" in failed else 2  # until a worker has met the full disk
            with project.fork("all", DAGSTER_HOME=tmp_path, LOKY_MAX_CPU_COUNT=workers) as running:
                status, said = running.process.wait(600), running.output
            assert (status == 0) == ("report.html" in results(project)), said
            assert status == 0 or "No space" in said, said
            assert "Traceback" not in said, said
            assert before <= (before := whole_results(project))
            failed |= {
                line.split()[2].strip(":") for line in said.splitlines() if "Error in" in line
            }
        assert failed >= {"montage", "filtered", "windows", "pretrained_model"}
        assert_same(project, undisturbed)


@pytest.mark.slow
def test_two_runs_at_once_build_each_thing_once(undisturbed):
    project = undisturbed.elsewhere("twice/data")
    with project.fork("all") as one, project.fork("all") as other:
        said = one.finish() + other.finish()
    assert said.count("epoch 2/2: reconstruction") == 1
    assert_same(project, undisturbed)
    assert not [each for each in inventory_of(project.workspace).values() if each.is_left_over]


@pytest.mark.slow
def test_truncated_altered_and_deleted_shards_are_rebuilt(undisturbed):
    project = undisturbed.elsewhere("damaged/data")
    shutil.copytree(undisturbed.workspace.home, project.workspace.home)
    run(project)
    shards = sorted(project.workspace.home.glob("windows/*/recordings/*/*.zarr/c/0/0/0"))
    whole, before = [each.read_bytes() for each in shards], shards[1].stat()
    shards[0].write_bytes(whole[0][:100])
    shards[1].write_bytes(bytes([whole[1][0] ^ 1]) + whole[1][1:])
    os.utime(shards[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    shards[-1].unlink()
    shutil.rmtree(shards[-2].parents[4])
    said = run(project)
    assert said.count("why: its files were missing or altered") == 2
    assert "epoch" not in said.replace("epochs", "")
    assert [each.read_bytes() for each in shards] == whole
    assert_same(project, undisturbed)


def test_first_runs_at_once_all_open_dagsters_database(tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    subprocess.run([sys.executable, "-c", OPENERS, tmp_path], check=True)


def test_run_takes_its_own_results_and_not_those_of_one_beside_it(project, monkeypatch):
    from brainpro_assets.resources import io_manager

    project.add_corpus()
    project.materialise("prepare")
    project.record("lab/4_1.edf", noise(4))
    monkeypatch.setattr(io_manager, "write_note", lambda *_: None)  # as if rewritten at once
    assert project.materialise("prepare")["windows/lab"]["the corpus: subjects"] == 4


def test_full_temporary_folder_is_no_fault_of_the_recording(project, monkeypatch):
    np.savetxt(project.lab / "1_1.csv", noise(1).T, delimiter=",", header="C3,Cz,C4", comments="")
    project.configure("datasets/lab", files="{subject}_{run}.csv", sfreq=200, unit="uV")
    monkeypatch.setattr(columns.tempfile, "TemporaryFile", lambda: open("/dev/full", "wb", 0))  # noqa: PTH123, SIM115
    with pytest.raises(OSError, match="No space is left"):
        project.windows()


def test_results_are_all_old_or_all_new(tmp_path, monkeypatch):
    update_folder(dict.fromkeys(["a", "b", "report"], b"old"), tmp_path)
    new = dict.fromkeys("ab", b"new")
    room = iter([lambda _: None])

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", lambda file: next(room, full)(file))
        update_folder(new, tmp_path, outdated=["report"])
    assert [each.read_text() for each in tmp_path.iterdir() if each.is_file()] == ["old"] * 3
    update_folder(new, tmp_path, outdated=["report"])
    assert [each.read_text() for each in tmp_path.iterdir() if each.is_file()] == ["new"] * 2
