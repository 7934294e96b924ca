"""Running commands as a user would, and waiting for them."""

import gc
import multiprocessing
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Loading these takes most of a small run's time, so `Forked` starts from a process that has them.
LIBRARIES = """dagster dagster._core.storage.sqlite_storage joblib matplotlib.figure mne.io
mne.channels polars pyarrow.parquet pytest scipy.signal sklearn.metrics tensorboard.summary.writer
torch torch._dynamo zarr"""
FORK_SERVER = multiprocessing.get_context("forkserver")
FORK_SERVER.set_forkserver_preload(LIBRARIES.split())


def environment(**variables):
    """This environment, activated, without the developer's own settings."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("BRAINPRO_", "DAGSTER_"))}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return kept | {"PATH": path} | {key: str(value) for key, value in variables.items()}


def shell(command, folder, **variables):
    """Run a command as a user would type it. Its stderr is in `stdout` too."""
    return subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=environment(PWD=folder, **variables),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=1800,
    )


def wait_for(condition, seconds=300, every=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def still_alive(processes):
    alive = []
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            if each.is_running() and each.status() != psutil.STATUS_ZOMBIE:
                alive.append(each)
    return alive


class Running:
    """`brainpro` in the background, as the leader of a process group."""

    def __init__(self, project, arguments, **variables):
        self._log = project.folder / f"{time.time_ns()}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                ["brainpro", *arguments, "--profile", "test"],
                cwd=project.folder,
                env=environment(BRAINPRO_HOME=project.workspace.home, **variables),
                stdout=log,
                stderr=log,
                start_new_session=True,
                # Tests that a shell runs in the background would pass on an ignored Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        wait_for(lambda: self.process.poll() is not None or re.search(pattern, self.output))
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    def finish(self, status=0):
        assert self.process.wait(timeout=1800) == status, self.output
        return self.output


class Forked(Running):
    """Python code in a new process and group, as with `python -c`, but with LIBRARIES loaded.

    It skips the interpreter's start and exit, so tests of those and of Ctrl-C use `Running`.
    """

    def __init__(self, project, code, **variables):
        self._log = project.folder / f"{time.time_ns()}.log"
        self._log.touch()
        own = {"BRAINPRO_HOME": project.workspace.home, "BRAINPRO_PROFILE": "test"}
        self.process = _Fork(args=[code, project.folder, environment(**own | variables), self._log])
        self.process.start()
        wait_for(lambda: self.process.poll() is not None or _leads_a_group(self.process.pid))


def _leads_a_group(pid):
    with suppress(ProcessLookupError):
        return os.getpgid(pid) == pid


class _Fork(FORK_SERVER.Process):
    """A child of the fork server, with the methods of `subprocess.Popen` that the tests call."""

    def run(self):
        code, folder, variables, log = self._args
        os.setsid()
        gc.freeze()  # or the collector would copy every page of the libraries
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        with log.open("a") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        exec(code, {})

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        assert self.exitcode is not None, "waited in vain"
        return self.exitcode
