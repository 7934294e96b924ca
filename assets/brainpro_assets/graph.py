"""The assets and jobs of one profile."""

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.datasets.availability import with_what_is_there
from brainpro_assets.checks import counts_check, leak_check, loss_check, runs_check
from brainpro_assets.data import STAGES, dataset_assets
from brainpro_assets.evaluation import benchmark_asset, report_asset, tables_asset
from brainpro_assets.pretraining import pretraining_assets
from brainpro_assets.steps import LatestArtifacts
from brainpro_assets.terminal import terminal


def _jobs(
    plan: Plan, leak_checks: dict[str, dg.AssetChecksDefinition]
) -> dict[str, tuple[dg.AssetSelection, str]]:
    pretrain: dg.AssetSelection = dg.AssetSelection.assets("pretrained_model").upstream()
    for name, check in leak_checks.items():
        if plan.benchmarks[name].dataset not in plan.profile.corpus:  # so it is not prepared
            pretrain -= dg.AssetSelection.checks(check)
    return {
        "prepare": (dg.AssetSelection.groups(*STAGES), "Windows of every dataset."),
        "pretrain": (pretrain, "The pretrained model."),
        "evaluate": (
            dg.AssetSelection.assets("report").upstream(),
            "Predictions, tables and report.",
        ),
        "all": (dg.AssetSelection.all(), "Every asset."),
    }


def build_definitions(workspace: Workspace, plan: Plan) -> dg.Definitions:
    plan = with_what_is_there(workspace, plan)
    counted = [k for k, v in plan.benchmarks.items() if any(p.expect for p in v.protocols.values())]
    leak_checks = {name: leak_check(workspace, plan, name) for name in plan.benchmarks}
    return dg.Definitions(
        assets=[
            *(asset for name in plan.datasets for asset in dataset_assets(workspace, plan, name)),
            *pretraining_assets(workspace, plan),
            *(benchmark_asset(workspace, plan, name) for name in plan.benchmarks),
            tables_asset(workspace, plan),
            report_asset(workspace, plan),
        ],
        asset_checks=[
            *(loss_check(workspace, plan, name) for name in plan.datasets),
            *(counts_check(plan, name) for name in counted),
            *leak_checks.values(),
            *map(runs_check, plan.benchmarks),
        ],
        jobs=[
            dg.define_asset_job(
                name,
                selection,
                description=f"{description} Builds whatever it lacks upstream.",
                config={"loggers": {"console": {}}},  # or Dagster uses its own logger
                tags={"brainpro/profile": plan.name},
            )
            for name, (selection, description) in _jobs(plan, leak_checks).items()
        ],
        resources={"io_manager": LatestArtifacts(workspace, plan.name)},
        # Stages work in parallel themselves, and a process for each step would cost seconds.
        executor=dg.in_process_executor,
        loggers={"console": terminal},
    )
