"""One process of a job: a rank of pretraining, or one fine-tuning run."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from brainpro.artifacts import Workspace
from brainpro.errors import BrainProError
from brainpro.launch.relay import message, say
from brainpro.launch.script import PAUSED, WARNED
from brainpro.launch.task import Task
from brainpro.progress import Callbacks, PausedError
from brainpro.stages.evaluate.planning import runs_of
from brainpro.stages.evaluate.scheduling import outcome_of, spec_of
from brainpro.stages.pretrain.pretrained_model import PretrainingRun
from brainpro.training.distributed import joined


def _end_with_the_driver() -> None:
    """Exit when the driver closes stdin, rather than keep a lock and the GPUs unseen."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _is_warned() -> bool:
    return WARNED in os.environ and Path(os.environ[WARNED]).exists()


def _require_same(task: Task, name: str) -> None:
    if name not in task.outputs.values():
        raise BrainProError("brainpro or its inputs changed while the job waited. Run it again.")


@contextmanager
def _pausing() -> Iterator[None]:
    try:
        yield
    except PausedError as why:
        if os.environ.get("RANK", "0") == "0":
            say(str(why))
        Path(os.environ[PAUSED]).touch()


def _pretrain(task: Task, workspace: Workspace) -> None:
    run = PretrainingRun(workspace, task.plan, workspace.open(task.upstream))
    _require_same(task, run.name)
    with joined(task.launcher.required_gpus, task.launcher.ranks) as ranks, _pausing():
        if ranks.is_main:
            callbacks = Callbacks(say, lambda figures: say(message(figures=figures)), _is_warned)
            run.lead(callbacks, ranks)
        else:
            run.follow(Callbacks(warned=_is_warned), ranks)


def _finetune(task: Task, workspace: Workspace, benchmark: str) -> None:
    label = list(task.outputs)[int(os.environ["SLURM_ARRAY_TASK_ID"])]
    windows, ablated = (
        {key: workspace.open(name) for key, name in names.items()}
        for names in (task.windows, task.ablated)
    )
    pretrained = workspace.open(task.upstream)
    run = runs_of(workspace, task.plan, benchmark, windows, pretrained, ablated)[label]
    _require_same(task, run.name)
    with _pausing():
        say(f"{label}: {outcome_of(workspace.build(spec_of(run, _is_warned)))}")


def main(file: Path) -> int:
    task = Task.read(file)
    if task.launcher.kind == "local":
        threading.Thread(target=_end_with_the_driver, daemon=True).start()
    try:
        if task.benchmark:
            _finetune(task, Workspace(task.home), task.benchmark)
        else:
            _pretrain(task, Workspace(task.home))
    except (BrainProError, OSError) as error:
        say(message(error=str(error)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
