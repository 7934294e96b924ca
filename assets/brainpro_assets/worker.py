"""The far end of `own_process`: runs one stage and sends its progress back to Dagster."""

import os
import signal
import threading
import time
from pathlib import Path

from dagster_pipes import open_dagster_pipes

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro_assets.references import reopen


def _stop_with(parent: int) -> None:
    """If the run is killed outright, do not train on unseen while holding its lock."""
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    threading.Thread(target=_stop_with, args=[os.getppid()], daemon=True).start()
    with open_dagster_pipes() as pipes:
        task = pipes.extras
        workspace, plan = Workspace(Path(task["home"])), Plan.model_validate(task["plan"])
        try:
            upstream = {key: reopen(workspace, names) for key, names in task["upstream"].items()}
            stage = getattr(stages, task["stage"])
            artifact = stage(
                workspace, plan, **upstream, **task["arguments"], report=pipes.log.info
            )
        except KeyboardInterrupt:
            pipes.report_custom_message({"error": "Interrupted."})
        except (BrainProError, OSError) as error:
            pipes.report_custom_message({"error": str(error)})
        else:
            pipes.report_custom_message({"artifact": artifact.name})


if __name__ == "__main__":
    main()
