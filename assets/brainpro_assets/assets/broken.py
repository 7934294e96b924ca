"""How a broken dataset appears in the graph: its assets stay, and fail with the reason."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from brainpro.config import Plan
from brainpro.text import escaped
from brainpro_assets.assets.prepare import keys_of

JOB = "check_dataset"


def broken_assets(plan: Plan) -> Iterator[dg.AssetsDefinition]:
    problems = plan.broken.datasets
    for name in plan.broken.with_assets:
        keys = keys_of(name)
        for number, key in enumerate(keys):
            yield _failing(key, key.path[0], keys[:number][-1:], problems[name])
    for name, dataset in plan.broken.benchmarks.items():
        upstream = [keys_of(dataset)[-1], dg.AssetKey("pretrained_model")]
        yield _failing(
            dg.AssetKey(["predictions", name]), "evaluation", upstream, problems[dataset]
        )


def _failing(
    key: dg.AssetKey, group: str, upstream: list[dg.AssetKey], problem: str
) -> dg.AssetsDefinition:
    description = f"BROKEN: {escaped(' '.join(problem.split()))}"

    @dg.asset(key=key, deps=upstream, group_name=group, description=description, kinds={"broken"})
    def fail() -> None:
        raise dg.Failure(problem, allow_retries=False)

    return fail


def problems_of(plan: Plan) -> dict[str, str]:
    """Say what is wrong with each dataset that has assets and cannot be prepared."""
    problems = {name: plan.broken.datasets[name] for name in plan.broken.with_assets}
    for name, dataset in (plan.datasets | plan.spare).items():
        folder = dataset.folder_from(Path(plan.project))
        if dataset.folder and not os.path.isdir(folder):  # noqa: PTH112 (Path's can raise)
            problems[name] = f"The folder {folder} of dataset {name} cannot be found."
    return problems


def show_problems(
    instance: dg.DagsterInstance, plan: Plan, problems: Mapping[str, str], before: Collection[str]
) -> None:
    """Turn broken datasets red, and mended ones back, without preparing anything.

    Dagster shows an asset as failed while the last run that planned it has failed. So each gets a
    run that materialises nothing, and fails if there is a problem.
    """
    for name in dict.fromkeys([*problems, *plan.datasets, *plan.spare]):
        failed = failed_run(instance, keys_of(name)[0])
        if name in problems or name in before or (failed and failed.job_name == JOB):
            _record_check(instance, name, problems.get(name))


def failed_run(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.DagsterRun | None:
    """Return the run for which the graph shows this asset in red, if there is one."""
    for record in instance.get_asset_records([key]):
        last, made = record.asset_entry.last_run_id, record.asset_entry.last_materialization
        run = instance.get_run_by_id(last) if last and not (made and made.run_id == last) else None
        if run and run.status == dg.DagsterRunStatus.FAILURE:
            return run
    return None


def _record_check(instance: dg.DagsterInstance, name: str, problem: str | None) -> None:
    @dg.multi_asset(specs=[dg.AssetSpec(key, skippable=True) for key in keys_of(name)])
    def settings() -> Iterator[Any]:
        yield from ()  # never executed, since the outcome is known

    job = dg.Definitions([settings], jobs=[dg.define_asset_job(JOB)]).resolve_job_def(JOB)
    run = instance.create_run_for_job(job, tags={"brainpro/dataset": name})
    if problem:
        instance.report_run_failed(run, problem)
    else:
        kind, text = dg.DagsterEventType.RUN_SUCCESS.value, f"Dataset {name} is mended."
        instance.report_dagster_event(dg.DagsterEvent(kind, JOB, message=text), run.run_id)
