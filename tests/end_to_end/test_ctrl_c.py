"""Ctrl-C, sent to the whole process group as a terminal sends it, at chosen moments."""

import os
import signal
from contextlib import suppress

import dagster as dg
import psutil
import pytest

from processes import Running, free_port, still_alive, wait_for
from support import Project

# Python reads this at its start, so it holds in the command and in each process below it.
CTRL_C = """import os, signal, sys, time
process, module, reaction, mark = os.environ["CTRL_C"].split("|")
def at_the_import(event, arguments):
    if event == "import" and arguments[0] == module and process in " ".join(sys.orig_argv):
        try:
            os.mkdir(mark)
        except FileExistsError:
            time.sleep(600)
        try:
            os.killpg(int(os.environ["CTRL_C_GROUP"]), signal.SIGINT)
            time.sleep(600)
        except BaseException:
            if reaction == "raise":
                raise
        if reaction == "convert":
            raise ImportError("initialization failed")
        time.sleep(600)
os.environ.setdefault("CTRL_C_GROUP", str(os.getpid()))
sys.addaudithook(at_the_import)
"""


def interrupted(project, arguments, process, module, reaction="raise"):
    """Run a command, with Ctrl-C when that process of it imports that module."""
    (hooks := project.folder / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(CTRL_C)
    path = os.pathsep.join(filter(None, [str(hooks), os.environ.get("PYTHONPATH")]))
    moment = f"{process}|{module}|{reaction}|{hooks / 'sent'}"
    with Running(project, arguments, PYTHONPATH=path, CTRL_C=moment, LOKY_MAX_CPU_COUNT=2) as run:
        wait_for(lambda: run.process.poll() is not None)
        assert (hooks / "sent").exists(), run.output
        assert_quiet_end(run)
        wait_for(lambda: not marked_with(moment), 30)
        return run.process.returncode


def marked_with(moment):
    found = []
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            if each.environ().get("CTRL_C") == moment:
                found.append(each)
    return still_alive(found)


def assert_quiet_end(run):
    assert not any(word in run.output for word in ("Traceback", 'File "', "Warning")), run.output


def statuses(project):
    with dg.DagsterInstance.from_config(str(project.workspace.home / "dagster")) as instance:
        return [run.status.value for run in instance.get_runs()]


@pytest.mark.parametrize(
    ("module", "reaction", "status"),
    [("click", "raise", 130), ("pydantic", "convert", -signal.SIGINT)],
)
def test_during_a_commands_imports(project, module, reaction, status):
    assert interrupted(project, ["bench"], "brainpro", module, reaction) == status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "process", "module", "reaction", "runs"),
    [
        ("bench", "brainpro", "pydantic", "swallow", []),
        ("run", "brainpro_assets.server.run", "dagster", "raise", []),
        ("run", "popen_loky_posix", "joblib", "raise", ["FAILURE"]),
        ("run", "brainpro_assets.pipes.worker", "dagster_pipes", "raise", ["FAILURE"]),
        ("run", "brainpro_assets.pipes.worker", "torch", "convert", ["FAILURE"]),
        ("ui", "brainpro_assets.server.ui", "dagster", "raise", []),
        ("ui", "dagster._daemon", "sqlalchemy", "raise", []),
    ],
)
def test_as_each_kind_of_process_loads(tmp_path, command, process, module, reaction, runs):
    project = Project(tmp_path)
    project.add_corpus()
    if "pipes.worker" in process:
        project.corpus()  # so that the run goes straight to training
    options = ["--port", str(free_port())] if command == "ui" else []
    status = interrupted(project, [command, *options], process, module, reaction)
    assert status == (130 if reaction == "swallow" else -signal.SIGINT)
    assert not runs or statuses(project) == runs


@pytest.mark.slow
def test_while_workers_train(tmp_path):
    project = Project(tmp_path)
    project.add_benchmark()
    finetuning = {"epochs": 100_000, "seeds": [0, 1]}
    project.configure("profiles/test", corpus=[], rows="brainpro-scratch", finetuning=finetuning)
    project.windows("exam")
    with project.start("all", LOKY_MAX_CPU_COUNT=2) as run:
        run.wait_for("are apart")
        top = psutil.Process(run.process.pid)
        wait_for(lambda: len(list(project.workspace.home.glob("finetuned/*/.*.partial"))) == 2)
        below = top.children(recursive=True)
        os.killpg(run.process.pid, signal.SIGINT)
        assert "Interrupted." in run.finish(-signal.SIGINT)
        assert_quiet_end(run)
        wait_for(lambda: not still_alive(below), 30)
    assert statuses(project) == ["FAILURE"]
