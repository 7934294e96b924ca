"""Dagster's web server, daemon and runs, as processes that never outlive `brainpro ui`."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import psutil
from filelock import FileLock, Timeout

from brainpro.artifacts import Workspace
from brainpro.artifacts.locks import is_held, is_running
from brainpro.errors import BrainProError
from brainpro.interrupts import raise_if_interrupted
from brainpro.launch.node import python
from brainpro.project import PROJECT_FILES
from brainpro_assets.coordinator import DAEMON_LOCK, SECOND_DAEMON
from brainpro_assets.dagster_private import GRPC_INFO_TAG, IN_PROGRESS_RUN_STATUSES

HOST = "127.0.0.1"
RUNS_STOP_SECONDS, SERVERS_STOP_SECONDS = 50, 10
SLOWEST_TICK_SECONDS = 600  # for a large folder on a network's disk
# Kills its process group once its stdin closes, which happens however this process ends.
_WATCHDOG = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]


@contextmanager
def only_ui(home: Path) -> Iterator[None]:
    """Raise if the project has a UI or daemon already, since two would launch each run twice."""
    try:
        lock = FileLock(home / "ui.lock", blocking=False).acquire()
    except Timeout:
        raise BrainProError("`brainpro ui` is already running for this project.") from None
    with lock:
        if is_held(home / DAEMON_LOCK):
            raise BrainProError(SECOND_DAEMON)
        yield


def fail_abandoned_runs(workspace: Workspace, instance: dg.DagsterInstance) -> None:
    """Fail the runs of a killed server, which Dagster would show as in progress for ever."""
    for run in instance.get_runs(dg.RunsFilter(statuses=IN_PROGRESS_RUN_STATUSES)):
        if GRPC_INFO_TAG in run.tags and not is_running(workspace, run.run_id):
            instance.report_run_failed(run, "It ended with the server that had started it.")


@contextmanager
def dagster_dev(home: Path, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Start `dagster dev` in a process group of its own, which Ctrl-C does not reach."""
    _require_free(port)
    raise_if_interrupted()
    options = [f"--host={HOST}", f"--port={port}", "--log-level=warning"]
    muted = threading.Event()
    with subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0) as watchdog:
        server = subprocess.Popen(
            python("dagster", "dev", f"--workspace={PROJECT_FILES / 'workspace.yaml'}", *options),
            env=_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=watchdog.pid,
            preexec_fn=_restore_sigint,
        )
        threading.Thread(target=_relay, args=[server, muted], daemon=True).start()
        try:
            yield server
        finally:
            _stop_runs(server)
            muted.set()  # servers that are stopped as they load answer with tracebacks
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(SERVERS_STOP_SECONDS)


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise BrainProError(
            f"Port {port} cannot be used ({why}). Give another with --port."
        ) from None


def _environment(home: Path) -> dict[str, str]:
    defaults = {
        f"DAGSTER_{kind}_GRPC_TIMEOUT_SECONDS": str(SLOWEST_TICK_SECONDS)
        for kind in ("SENSOR", "SCHEDULE")
    }
    defaults["PYTHONWARNINGS"] = "ignore:Function `dev_command` is superseded"
    return {
        **defaults,
        **os.environ,
        "DAGSTER_HOME": str(home),
        "PWD": str(Path.cwd()),  # `.env` builds on it, and a service manager does not set it
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }


def _restore_sigint() -> None:
    """Unblock SIGINT in the child, since Dagster stops its servers and runs with it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def _relay(server: "subprocess.Popen[bytes]", muted: threading.Event) -> None:
    assert server.stdout
    while output := os.read(server.stdout.fileno(), 65536):
        with suppress(OSError):  # a closed terminal must not stall the runs
            while output and not muted.is_set():
                output = output[os.write(sys.stdout.fileno(), output) :]


def _stop_runs(server: "subprocess.Popen[bytes]") -> None:
    """Terminate the runs, so that each records its end and cancels its Slurm job."""
    runs = []
    for each in psutil.Process(server.pid).children(True) if server.poll() is None else []:
        with suppress(psutil.Error):
            if "--multiprocessing-fork" in each.cmdline():
                each.terminate()
                runs.append(each)
    psutil.wait_procs(runs, RUNS_STOP_SECONDS)
