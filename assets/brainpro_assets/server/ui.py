"""What `brainpro ui` starts: `dagster dev` on loopback, reloaded whenever the settings change."""

import signal
import sys

from brainpro.errors import BrainProError
from brainpro.interrupts import end_quietly_on_ctrl_c

GRACE_SECONDS = 90  # for the runs and then the servers to stop


def main(port: int) -> str:
    from brainpro.artifacts import Workspace
    from brainpro_assets.server.follower import Follower
    from brainpro_assets.server.instance import dagster_home, open_instance
    from brainpro_assets.server.services import dagster_dev, fail_abandoned_runs, only_ui

    workspace = Workspace.from_environment()
    try:
        home = dagster_home(workspace)
        with only_ui(home), open_instance(home) as instance:
            follower = Follower(workspace, instance, port)
            fail_abandoned_runs(workspace, instance)
            with dagster_dev(home, port) as server:
                follower.follow(server)
    except (BrainProError, OSError) as error:
        return f"Error: {error}"
    return "Error: Dagster has stopped, as above."


if __name__ == "__main__":
    end_quietly_on_ctrl_c(GRACE_SECONDS)  # before the imports, which take seconds
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    sys.exit(main(int(sys.argv[1])))
