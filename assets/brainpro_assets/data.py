"""The four assets of each dataset: raw, montage, filtered and windows."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro_assets.references import Made
from brainpro_assets.steps import output, plain_errors

STAGES: dict[str, tuple[Callable[..., Made], str]] = {
    "raw": (stages.raw, "The recordings as published, checked by their content."),
    "montage": (stages.montage, "Each recording's electrodes, mapped to the 60 template sites."),
    "filtered": (stages.filtered, "The mapped electrodes, band-passed and at 200 Hz."),
    "windows": (stages.windows, "Windows in Zarr shards, with a Parquet index."),
}


def dataset_assets(workspace: Workspace, plan: Plan, name: str) -> list[dg.AssetsDefinition]:
    def stage_asset(stage: str, before: str | None) -> dg.AssetsDefinition:
        function, description = STAGES[stage]

        @dg.asset(
            key=[stage, name],
            ins={before: dg.AssetIn([before, name])} if before else None,
            group_name=stage,
            description=f"{description} {plan.datasets[name].description}",
        )
        def asset(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
            with plain_errors():
                made = function(workspace, plan, name, **upstream, report=context.log.info)
            return output(context, made)

        return asset

    return list(map(stage_asset, STAGES, [None, *STAGES]))
