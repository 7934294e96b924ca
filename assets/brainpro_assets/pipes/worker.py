"""The Pipes process, which runs one stage and sends its progress back to Dagster."""

import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dagster_pipes import open_dagster_pipes

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro.interrupts import begin_stopping
from brainpro_assets.resources.references import reopen

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
GRACE_SECONDS = 45  # to cancel a Slurm job, whose controller may be slow
_orphaned = threading.Event()


def _stop_with(parent: int) -> None:
    """Stop when the run is killed outright, rather than train on while holding its lock."""
    while os.getppid() == parent:
        time.sleep(1)
    _orphaned.set()
    os.kill(os.getpid(), signal.SIGTERM)


def _stop(*_: object) -> None:
    """Stop training. Only an interruption cancels a Slurm job: a dead run's is found again."""
    for each in STOP_SIGNALS:  # the terminal and the run both send one, and tidying up takes time
        signal.signal(each, signal.SIG_IGN)
    begin_stopping(GRACE_SECONDS)
    raise SystemExit if _orphaned.is_set() else KeyboardInterrupt


def main() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    threading.Thread(target=_stop_with, args=[os.getppid()], daemon=True).start()
    with open_dagster_pipes() as pipes:
        task = pipes.extras
        workspace, plan = Workspace(Path(task["home"])), Plan.model_validate(task["plan"])
        try:
            upstream = {key: reopen(workspace, names) for key, names in task["upstream"].items()}
            stage = getattr(stages, task["stage"])
            listeners: dict[str, Callable[[Any], None]] = {"report": pipes.log.info}
            if stage is stages.pretrained_model:
                listeners["observe"] = lambda each: pipes.report_custom_message({"figures": each})
            artifact = stage(workspace, plan, **upstream, **task["arguments"], **listeners)
        except KeyboardInterrupt:
            pipes.report_custom_message({"error": "Interrupted."})
        except (BrainProError, OSError) as error:
            pipes.report_custom_message({"error": str(error)})
        else:
            pipes.report_custom_message({"artifact": artifact.name})


if __name__ == "__main__":
    main()
