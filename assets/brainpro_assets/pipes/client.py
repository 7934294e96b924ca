"""Running a training stage in a process of its own, through Dagster Pipes."""

import os
import subprocess
import time
from dataclasses import replace
from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Artifact, NotBuiltError, Workspace
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro.launch.node import python
from brainpro_assets.attempts import KILLED
from brainpro_assets.resources.references import Made, names_of

POLL_SECONDS = 0.2


def in_own_process(
    context: dg.AssetExecutionContext,
    workspace: Workspace,
    plan: Plan,
    stage: str,
    upstream: dict[str, Made],
    **arguments: Any,
) -> Artifact:
    """Call the function `stage` of `brainpro.stages`. No process starts if all can be reused."""
    try:
        reusing = replace(workspace, reuse_only=True)
        return getattr(stages, stage)(reusing, plan, **upstream, **arguments)
    except NotBuiltError:
        pass
    extras = {
        "stage": stage,
        "home": str(workspace.home),
        "plan": plan.model_dump(mode="json"),
        "upstream": {key: names_of(made) for key, made in upstream.items()},
        "arguments": arguments,
    }
    channels = dg.PipesTempFileContextInjector(), dg.PipesTempFileMessageReader()
    observed = 0

    def observe() -> None:
        nonlocal observed
        epochs = [each["figures"] for each in pipes.get_custom_messages() if "figures" in each]
        for figures in epochs[observed:]:
            context.log_event(dg.AssetObservation(context.asset_key, metadata=figures))
        observed = len(epochs)

    with dg.open_pipes_session(context, *channels, extras) as pipes:
        worker = subprocess.Popen(
            python("brainpro_assets.pipes.worker"),
            env=os.environ | pipes.get_bootstrap_env_vars(),
        )
        try:
            while worker.poll() is None:
                time.sleep(POLL_SECONDS)
                observe()
        finally:
            worker.terminate()  # if it still runs, which also cancels its Slurm job
            worker.wait()
    observe()
    outcome = (pipes.get_custom_messages() or [{}])[-1]
    if "artifact" in outcome:
        return replace(workspace.open(outcome["artifact"]), reused=False)
    if "error" not in outcome and worker.returncode < 0:
        context.instance.add_run_tags(context.run.run_id, {KILLED: str(worker.returncode)})
    raise BrainProError(
        outcome.get("error")
        or f"The training process ended with status {worker.returncode}. -9 often means too little "
        "memory. Running again resumes from the last checkpoint."
    )
