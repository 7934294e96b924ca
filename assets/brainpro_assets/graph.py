"""The assets, jobs, sensor and schedule of one profile."""

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.datasets.availability import with_what_is_there
from brainpro_assets.assets.broken import broken_assets
from brainpro_assets.assets.code_versions import with_code_versions
from brainpro_assets.assets.evaluate import benchmark_asset, report_asset, tables_asset
from brainpro_assets.assets.prepare import STAGES, dataset_assets, keys_of
from brainpro_assets.assets.pretrain import pretraining_assets
from brainpro_assets.automation.schedule import retraining_schedule
from brainpro_assets.automation.sensor import arrivals_sensor
from brainpro_assets.checks import dataset_asset_checks, leak_check, runs_check
from brainpro_assets.logger import AS_LOGGER, terminal
from brainpro_assets.resources.io_manager import latest_artifacts
from brainpro_assets.resources.settings import SETTINGS, filled_in, launchpad


def _jobs(
    plan: Plan, leak_checks: dict[str, dg.AssetChecksDefinition]
) -> dict[str, tuple[dg.AssetSelection, str]]:
    pretrain: dg.AssetSelection = dg.AssetSelection.assets("pretrained_model").upstream()
    for name, check in leak_checks.items():
        if plan.benchmarks[name].dataset not in plan.profile.corpus:  # so it is not prepared
            pretrain -= dg.AssetSelection.checks(check)
    unused = {*plan.spare, *plan.broken.with_assets} - {*plan.broken.in_profile}
    spare = dg.AssetSelection.assets(*(key for name in sorted(unused) for key in keys_of(name)))
    return {
        "prepare": (
            dg.AssetSelection.groups(*STAGES) - spare,
            "Windows of the profile's datasets.",
        ),
        "pretrain": (pretrain, "The pretrained model."),
        "evaluate": (
            dg.AssetSelection.assets("report").upstream(),
            "Predictions, tables and report.",
        ),
        "all": (dg.AssetSelection.all() - spare, "Every asset of the profile."),
    }


def build_definitions(workspace: Workspace, declared: Plan) -> dg.Definitions:
    plan = with_what_is_there(workspace, declared)
    datasets = [*plan.datasets, *plan.spare]
    leak_checks = {name: leak_check(workspace, plan, name) for name in plan.benchmarks}
    config = AS_LOGGER | {"resources": {SETTINGS: {"config": filled_in(plan)}}}
    assets = [
        *(asset for name in datasets for asset in dataset_assets(workspace, plan, name)),
        *broken_assets(plan),
        *pretraining_assets(workspace, plan),
        *(benchmark_asset(workspace, plan, name) for name in plan.benchmarks),
        tables_asset(workspace, plan),
        report_asset(workspace, plan),
    ]
    return dg.Definitions(
        assets=with_code_versions(plan, assets),
        asset_checks=[
            *(check for name in datasets for check in dataset_asset_checks(workspace, plan, name)),
            *leak_checks.values(),
            *map(runs_check, plan.benchmarks),
        ],
        jobs=[
            dg.define_asset_job(
                name,
                selection,
                description=f"{description} Builds whatever it lacks upstream.",
                config=config,
                tags={"brainpro/profile": plan.name},
            )
            for name, (selection, description) in _jobs(plan, leak_checks).items()
        ],
        sensors=[arrivals_sensor(workspace, plan, declared)],
        schedules=[retraining_schedule(workspace, plan, declared)],
        resources={"io_manager": latest_artifacts(workspace, plan), SETTINGS: launchpad(plan)},
        # Stages work in parallel themselves, and a process for each step would cost seconds.
        executor=dg.in_process_executor,
        loggers={"console": terminal},
    )
