"""What is handed to sbatch. Settings are single arguments or quoted words, and never script."""

import math
import shlex

from brainpro.config.launcher import minutes_in
from brainpro.launch.node import python
from brainpro.launch.relay import message
from brainpro.launch.task import TASK, Task

# Variables that name two files. Slurm's signal reaches only the script, and torchrun would not
# pass it on, so the script and the ranks signal to each other through the shared folder.
WARNED, PAUSED = "BRAINPRO_WARNED", "BRAINPRO_PAUSED"

_SCRIPT = """\
#!/bin/bash
attempt={folder}/$SLURM_JOB_ID-${{SLURM_RESTART_COUNT:-0}}
export {warned}=$attempt.warned {paused}=$attempt.paused
trap 'touch "${warned}"' USR1
export OMP_NUM_THREADS={cpus}

failure={failure}
trap 'echo "failed: $BASH_COMMAND"; echo "$failure"' EXIT
set -e
cd {project}
{setup}
set +e
trap - EXIT

{srun} &
step=$!
# The warning ends a wait early.
while wait $step; status=$?; kill -0 $step 2>/dev/null; do :; done
if [ -e "${paused}" ]; then
    echo "requeueing"
    # One run of an array has the array's own id, which would requeue them all.
    own=${{SLURM_ARRAY_JOB_ID:+${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID}}
    exec scontrol requeue "${{own:-$SLURM_JOB_ID}}"
fi
exit $status
"""


def script_of(task: Task) -> str:
    launcher = task.launcher
    # srun does not take the CPUs over from sbatch in every release.
    cpus = f"--cpus-per-task={launcher.cpus_per_node}"
    node = python("brainpro.launch.node", task.folder / TASK)
    return _SCRIPT.format(
        folder=shlex.quote(str(task.folder)),
        project=shlex.quote(task.plan.project),
        failure=shlex.quote(message(error="A line of launcher.setup failed, as above.")),
        warned=WARNED,
        paused=PAUSED,
        cpus=launcher.cpus,
        setup="\n".join(f"eval {shlex.quote(line)}" for line in launcher.setup),
        srun=shlex.join(["srun", "--kill-on-bad-exit=1", "--export=ALL", cpus, *node]),
    )


def options_of(task: Task) -> list[str]:
    launcher = task.launcher
    gpus, memory = launcher.required_gpus, launcher.memory_gb
    folder = str(task.folder).replace("%", "%%")  # Slurm gives % a meaning in a log's name
    options: dict[str, object] = {
        "job-name": task.name,
        "output": f"{folder}/%A_%a.log" if task.benchmark else f"{folder}/%j.log",
        "open-mode": "append",
        "requeue": True,
        "signal": f"B:USR1@{launcher.warning_seconds}",
        "time": minutes_in(launcher.time),
        "partition": launcher.partition,
        "account": launcher.account,
        "nodes": launcher.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": launcher.cpus_per_node,
        "gres": gpus and ":".join(filter(None, ["gpu", launcher.gpu_type, str(gpus)])),
        "mem": memory and f"{math.ceil(1024 * memory * launcher.ranks_per_node)}M",
        **launcher.options,
    }
    if task.benchmark:
        options["array"] = f"{','.join(map(str, task.missing()))}%{launcher.runs_at_once}"
    return [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items() if v]
