"""Running a training stage in a process of its own, through Dagster Pipes."""

import sys
from dataclasses import replace
from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Artifact, NotBuiltError, Workspace
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro_assets.references import Made, names_of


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
    finished = dg.PipesSubprocessClient().run(
        context=context,
        command=[sys.executable, "-P", "-m", "brainpro_assets.worker"],
        extras={
            "stage": stage,
            "home": str(workspace.home),
            "plan": plan.model_dump(mode="json"),
            "upstream": {key: names_of(made) for key, made in upstream.items()},
            "arguments": arguments,
        },
    )
    (outcome,) = finished.get_custom_messages()
    if "error" in outcome:
        raise BrainProError(outcome["error"])
    return replace(workspace.open(outcome["artifact"]), reused=False)
