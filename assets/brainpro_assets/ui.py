"""What `brainpro ui` starts: `dagster dev` on loopback, reloaded whenever the settings change."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests
from dagster._cli import cli
from filelock import FileLock, Timeout

from brainpro.artifacts import Workspace
from brainpro.commands.init import PROJECT_FILES
from brainpro.config import load_plan
from brainpro.datasets.availability import availability_in, with_what_is_there
from brainpro.errors import BrainProError
from brainpro_assets.graph import build_definitions
from brainpro_assets.instance import dagster_home, open_instance

HOST = "127.0.0.1"
POLL_SECONDS = 2
STOPPING_SECONDS = 30
SLOWEST_TICK_SECONDS = 600  # for a large folder on a network's disk


class _Follower:
    """Runs read the settings as they start, but the servers keep the graph that they loaded."""

    def __init__(self, workspace: Workspace, port: int) -> None:
        self._workspace, self._address = workspace, f"http://{HOST}:{port}"
        self._session = requests.Session()
        self._session.trust_env = False  # or a proxy would be asked for our loopback
        self._files = _config_files()
        self._load()

    def _load(self) -> None:
        self._absent: list[str] = []
        self._plan = load_plan(whole_project=True)
        there = with_what_is_there(self._workspace, self._plan)
        self._absent = [name for name in self._plan.datasets if name not in there.datasets]
        build_definitions(self._workspace, self._plan)
        for problem in there.broken.datasets.values():
            print(f"Broken, and left out with all that needs it: {problem}", flush=True)

    def _ask(self, query: str) -> bool:
        with suppress(requests.RequestException):
            return self._session.post(f"{self._address}/graphql", json={"query": query}).ok
        return False

    def _has_arrived(self) -> bool:
        """Whether a dataset that `allow_partial` left out is there now."""
        try:
            found = [availability_in(self._workspace, self._plan, name) for name in self._absent]
        except (BrainProError, OSError):
            return True
        return any(each.state != "missing" for each in found)

    def follow(self) -> None:
        while not self._ask("{version}"):
            time.sleep(0.5)
        print(f"Profile {self._plan.name} is at {self._address}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(POLL_SECONDS)
            if (files := _config_files()) == self._files and not self._has_arrived():
                continue
            try:
                self._load()
            except (BrainProError, OSError) as error:
                print(f"Error: {error}\nThe UI keeps the graph that it has.", flush=True)
            else:
                if not self._ask("mutation {reloadWorkspace {__typename}}"):
                    continue
                print("The settings have changed, and are reloaded.", flush=True)
            self._files = files


def _config_files() -> dict[Path, tuple[int, int]]:
    found = {}
    for file in Path("configs").glob("*/[!.]*"):
        with suppress(OSError):
            found[file] = (status := file.stat()).st_size, status.st_ctime_ns
    return found


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise BrainProError(
            f"Port {port} cannot be used ({why}). Give another with --port."
        ) from None


@contextmanager
def _stopping_its_runs() -> Iterator[None]:
    """Ctrl-C reaches the runs by itself. After a `kill` they would train on unseen."""
    below: list[psutil.Process] = []

    def stop(number: int, _frame: object) -> None:
        below.extend(psutil.Process().children(recursive=True))
        for each in below if number == signal.SIGTERM else ():
            with suppress(psutil.Error):
                each.send_signal(signal.SIGINT)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)  # Dagster uses it for SIGTERM too
    try:
        yield
    finally:
        # A service manager kills what outlives us, before a run could record its end.
        deadline = time.monotonic() + STOPPING_SECONDS
        with suppress(KeyboardInterrupt):
            while any(map(_is_alive, below)) and time.monotonic() < deadline:
                time.sleep(0.2)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def main(port: int) -> str | None:
    workspace = Workspace.from_environment()
    try:
        follower, home = _Follower(workspace, port), dagster_home(workspace)
        # Two daemons would each launch the same runs.
        only_one = FileLock(home / "ui.lock", blocking=False).acquire()
        _require_free(port)
        open_instance(home).dispose()
    except Timeout:
        return "Error: `brainpro ui` is already running for this project."
    except (BrainProError, OSError) as error:
        return f"Error: {error}"
    # `.env` builds on PWD, which a service manager does not set.
    os.environ |= {
        "DAGSTER_HOME": str(home),
        "PWD": str(Path.cwd()),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    for kind in ("SENSOR", "SCHEDULE"):
        os.environ.setdefault(f"DAGSTER_{kind}_GRPC_TIMEOUT_SECONDS", str(SLOWEST_TICK_SECONDS))
    threading.Thread(target=follower.follow, daemon=True).start()
    options = [f"--host={HOST}", f"--port={port}", "--log-level=warning"]
    with only_one, _stopping_its_runs():
        return cli(["dev", f"--workspace={PROJECT_FILES / 'workspace.yaml'}", *options])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
