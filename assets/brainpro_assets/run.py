"""What `brainpro run` starts: one job in this process, with no server."""

import sys

from brainpro.artifacts import Workspace
from brainpro.config import load_plan
from brainpro.errors import BrainProError
from brainpro_assets.graph import build_definitions
from brainpro_assets.instance import dagster_home, open_instance


def main(job: str) -> int | str:
    workspace = Workspace.from_environment()
    try:
        definitions = build_definitions(workspace, load_plan())
        instance = open_instance(dagster_home(workspace))
    except (BrainProError, OSError) as error:
        return f"Error: {error}"
    with instance:
        result = definitions.resolve_job_def(job).execute_in_process(
            instance=instance, raise_on_error=False
        )
    return 0 if result.success else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
