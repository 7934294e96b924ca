"""Keeping the UI's graph in step with the project's settings."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import dagster as dg
import requests

from brainpro.artifacts import Workspace
from brainpro.config import load_plan
from brainpro.datasets.availability import availability_in, with_what_is_there
from brainpro.errors import BrainProError
from brainpro_assets.assets.broken import problems_of, show_problems
from brainpro_assets.graph import build_definitions
from brainpro_assets.server.services import HOST

POLL_SECONDS = 2


class Follower:
    """A watcher that reloads the servers' graph when the settings change."""

    def __init__(self, workspace: Workspace, instance: dg.DagsterInstance, port: int) -> None:
        self._workspace, self._instance = workspace, instance
        self._address = f"http://{HOST}:{port}"
        self._session = requests.Session()
        self._session.trust_env = False  # or a proxy would be asked for our loopback
        self._files = _config_files()
        self._problems: dict[str, str] | None = None
        self._load()
        self._show_problems()

    def _load(self) -> None:
        self._absent: list[str] = []
        plan = load_plan(whole_project=True)
        there = with_what_is_there(self._workspace, plan)
        build_definitions(self._workspace, plan)
        self._plan, self._there = plan, there
        self._absent = [name for name in plan.datasets if name not in there.datasets]
        for problem in there.broken.datasets.values():
            print(f"Broken, and left out with all that needs it: {problem}", flush=True)

    def _show_problems(self) -> None:
        if (problems := problems_of(self._there)) != self._problems:
            show_problems(self._instance, self._there, problems, self._problems or {})
            self._problems = problems

    def _ask(self, query: str) -> bool:
        with suppress(requests.RequestException):
            return self._session.post(f"{self._address}/graphql", json={"query": query}).ok
        return False

    def _has_arrived(self) -> bool:
        """Tell whether a dataset that `allow_partial` left out is there now."""
        try:
            found = [availability_in(self._workspace, self._plan, name) for name in self._absent]
        except (BrainProError, OSError):
            return True
        return any(each.state != "missing" for each in found)

    def follow(self, server: "subprocess.Popen[bytes]") -> None:
        """Reload the graph whenever the settings change, until the server ends."""
        while not self._ask("{version}"):
            if server.poll() is not None:
                return
            time.sleep(0.5)
        print(f"Profile {self._plan.name} is at {self._address}. Ctrl-C stops it.", flush=True)
        while server.poll() is None:
            time.sleep(POLL_SECONDS)
            if (files := _config_files()) != self._files or self._has_arrived():
                self._reload(files)
            self._show_problems()

    def _reload(self, files: dict[Path, tuple[int, int]]) -> None:
        try:
            self._load()
        except (BrainProError, OSError) as error:
            print(f"Error: {error}\nThe UI keeps the graph that it has.", flush=True)
        else:
            if not self._ask("mutation {reloadWorkspace {__typename}}"):
                return
            print("The settings have changed, and are reloaded.", flush=True)
        self._files = files


def _config_files() -> dict[Path, tuple[int, int]]:
    found = {}
    for file in Path("configs").glob("*/[!.]*"):
        with suppress(OSError):
            found[file] = (status := file.stat()).st_size, status.st_ctime_ns
    return found
