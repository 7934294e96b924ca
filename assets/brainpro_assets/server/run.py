"""What `brainpro run` starts: one job in this process, with no server."""

import sys

from brainpro.errors import BrainProError
from brainpro.interrupts import end_quietly_on_ctrl_c, raise_if_interrupted

GRACE_SECONDS = 60  # for the training process to stop, and for Dagster to record that


def main(job: str) -> int | str:
    from brainpro.artifacts import Workspace
    from brainpro.config import load_plan
    from brainpro_assets.graph import build_definitions
    from brainpro_assets.server.instance import dagster_home, open_instance

    workspace = Workspace.from_environment()
    try:
        definitions = build_definitions(workspace, load_plan())
        instance = open_instance(dagster_home(workspace))
    except (BrainProError, OSError) as error:
        return f"Error: {error}"
    with instance:
        job_def = definitions.resolve_job_def(job)
        raise_if_interrupted()
        result = job_def.execute_in_process(instance=instance, raise_on_error=False)
    return 0 if result.success else 1


if __name__ == "__main__":
    end_quietly_on_ctrl_c(GRACE_SECONDS)  # before the imports, which take seconds
    sys.exit(main(sys.argv[1]))
