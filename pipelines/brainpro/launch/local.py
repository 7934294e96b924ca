"""Running a task with several ranks on this machine."""

import os
import subprocess

from joblib import cpu_count

from brainpro.artifacts import Workspace
from brainpro.errors import BrainProError
from brainpro.launch.node import python
from brainpro.launch.relay import Relay
from brainpro.launch.task import Task
from brainpro.progress import Callbacks


def run_here(task: Task, callbacks: Callbacks) -> None:
    relay = Relay(callbacks)
    threads = max(1, cpu_count(only_physical_cores=True) // task.launcher.ranks)
    # A second run waits here, where no rank can time out.
    with (
        Workspace(task.home).lock(task.name, task.name),
        subprocess.Popen(
            python("brainpro.launch.node", task.write()),
            env={"OMP_NUM_THREADS": str(threads), **os.environ},
            stdin=subprocess.PIPE,  # the ranks end when it closes
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # or each would answer Ctrl-C with a traceback
        ) as torchrun,
    ):
        assert torchrun.stdout
        for line in torchrun.stdout:
            relay.take(line)
    if task.missing():
        advice = "A rank failed, as above. Running again resumes from the last checkpoint."
        raise BrainProError(relay.error or advice)
