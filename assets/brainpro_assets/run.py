"""What `brainpro run` starts: one job in this process, with no server."""

import os
import sys
from pathlib import Path

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.config import load_plan
from brainpro.errors import BrainProError
from brainpro_assets.graph import build_definitions


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    """Record the run where the UI of this project will look for it."""
    if os.environ.get("DAGSTER_HOME"):
        return dg.DagsterInstance.get()
    if Path(".dagster/dagster.yaml").exists():
        return dg.DagsterInstance.from_config(str(Path(".dagster").resolve()))
    home = workspace.home / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    return dg.DagsterInstance.local_temp(str(home), {"telemetry": {"enabled": False}})


def main(job: str) -> int | str:
    workspace = Workspace.from_environment()
    try:
        definitions = build_definitions(workspace, load_plan())
        instance = open_instance(workspace)
    except (BrainProError, OSError) as error:
        return f"Error: {error}"
    with instance:
        result = definitions.resolve_job_def(job).execute_in_process(
            instance=instance, raise_on_error=False
        )
    return 0 if result.success else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
