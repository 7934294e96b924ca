"""Where Dagster records a project's runs, so that the UI shows those of `brainpro run` too."""

import os
from pathlib import Path

import dagster as dg
from filelock import FileLock

from brainpro.artifacts import Workspace, write_atomically
from brainpro.errors import BrainProError
from brainpro.project import PROJECT_FILES

SETTINGS = "dagster.yaml"


def dagster_home(workspace: Workspace) -> Path:
    if given := os.environ.get("DAGSTER_HOME"):
        if not (home := Path(given).expanduser().resolve()).is_dir():
            raise BrainProError(f"DAGSTER_HOME is {given}, and there is no such folder.")
        return home
    if Path(".dagster", SETTINGS).exists():
        return Path(".dagster").resolve()
    home = workspace.home / "dagster"
    if not (home / SETTINGS).exists():
        write_atomically(home / SETTINGS, (PROJECT_FILES / SETTINGS).read_bytes())
    return home


def open_instance(home: Path) -> dg.DagsterInstance:
    """Open the instance under a lock, as Dagster fails if two processes create its tables."""
    with FileLock(home / "opening.lock"):
        return dg.DagsterInstance.from_config(str(home))
