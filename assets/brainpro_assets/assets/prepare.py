"""The four assets of each dataset: raw, montage, filtered and windows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Artifact, Workspace
from brainpro.artifacts.results import ledger_file
from brainpro.config import Plan
from brainpro.datasets.recordings import read_listing
from brainpro.datasets.watching import settled_sources, sources_of
from brainpro.errors import BrainProError
from brainpro.stages.prepare import figures
from brainpro.text import escaped
from brainpro_assets.assets.metadata import RESOURCES, output, passing, picture, step, titled
from brainpro_assets.attempts import is_automatic
from brainpro_assets.dagster_private import assets_in_run

STAGES = {
    "raw": "The recordings as published, checked by their content.",
    "montage": "Each recording's electrodes, mapped to the 60 template sites.",
    "filtered": "The mapped electrodes, band-passed and at 200 Hz.",
    "windows": "Windows in Zarr shards, with a Parquet index.",
}
SPARE = "The profile does not use it: add it to `corpus`, or set `grow_corpus: true`."


def keys_of(dataset: str) -> list[dg.AssetKey]:
    return [dg.AssetKey([stage, dataset]) for stage in STAGES]


def dataset_assets(workspace: Workspace, whole: Plan, name: str) -> list[dg.AssetsDefinition]:
    plan, keys = whole.preparing(name), keys_of(name)
    about = [escaped(plan.datasets[name].description), SPARE if name in whole.spare else ""]

    def stage_asset(stage: str, before: str | None = None) -> Callable[[Any], dg.AssetsDefinition]:
        return dg.asset(
            key=[stage, name],
            ins={before: dg.AssetIn([before, name])} if before else None,
            group_name=stage,
            description=" ".join(filter(None, [STAGES[stage], *about])),
            required_resource_keys=RESOURCES,
        )

    @stage_asset("raw")
    def raw(context: dg.AssetExecutionContext) -> dg.Output[Any]:
        with step(context):
            # Before the listing, so that a file which arrives during the run counts as new.
            if is_automatic(context.run):
                found = settled_sources(workspace, plan, name, context.log.info)
            else:
                found = sources_of(workspace, plan, name)
            made = stages.raw(workspace, plan, name, context.log.info)
            if assets_in_run(context).issuperset(keys):
                passing(context).sources[keys[-1]] = found.stamp
            return output(context, workspace, made, {})

    @stage_asset("montage", "raw")
    def montage(context: dg.AssetExecutionContext, raw: Any) -> dg.Output[Any]:
        with step(context):
            made = stages.montage(workspace, plan, name, raw, context.log.info)
            extra = _extent(made)
            with _optional(context):
                if png := figures.electrode_map(workspace, made):
                    extra["electrode_map"] = picture(png, "The commonest cap on the template")
            return output(context, workspace, made, extra)

    @stage_asset("filtered", "montage")
    def filtered(context: dg.AssetExecutionContext, montage: Any) -> dg.Output[Any]:
        with step(context):
            made, extra = stages.filtered(workspace, plan, name, montage, context.log.info), {}
            for use, artifact in made.items():
                extra[titled(use, "subjects")] = _extent(artifact)["subjects"]
                with _optional(context):
                    if png := figures.spectrum(workspace, plan, name, artifact):
                        extra[titled(use, "spectrum")] = picture(png, "Before and after filtering")
            return output(context, workspace, made, extra)

    @stage_asset("windows", "filtered")
    def windows(context: dg.AssetExecutionContext, filtered: Any) -> dg.Output[Any]:
        with step(context):
            made = stages.windows(workspace, plan, name, filtered, context.log.info)
            context.log.info(f"the ledger is {(file := ledger_file(workspace, plan.name, name))}")
            return output(context, workspace, made, {"ledger": file})

    return [raw, montage, filtered, windows]


def _extent(listed: Artifact) -> dict[str, Any]:
    used = [each for each in read_listing(listed) if not each.reason]
    hours = sum(each.seconds or 0 for each in used) / 3600
    return {"hours": hours, "subjects": len({each.subject for each in used})}


@contextmanager
def _optional(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Skip a picture if the raw files that it needs have changed since they were listed."""
    try:
        yield
    except BrainProError as error:
        context.log.info(f"no picture, since a recording cannot be opened: {error}")
