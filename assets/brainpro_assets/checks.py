"""Asset checks. They block what is downstream."""

from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.ledger.accounts import LEDGER
from brainpro.ledger.report import losses
from brainpro.store.index import read_table
from brainpro_assets.steps import plain_errors


def loss_check(workspace: Workspace, plan: Plan, name: str) -> dg.AssetChecksDefinition:
    most, file = plan.datasets[name].max_loss, stages.ledger_file(workspace, plan, name)

    @dg.asset_check(asset=dg.AssetKey(["windows", name]), blocking=True)
    def little_is_lost(context: dg.AssetCheckExecutionContext, windows: Any) -> dg.AssetCheckResult:
        """No use of the dataset loses more than its `max_loss`."""
        use = max(windows, key=lambda each: windows[each].summary.get("lost_share", 0))
        with plain_errors():
            ledger = read_table(windows[use].path / LEDGER)
        share = windows[use].summary["lost_share"]
        verdict = f"{share:.1%} of what {use} wanted is lost, and max_loss is {most:.0%}."
        if share > most:
            verdict += (
                f"{losses(ledger)}\nMend or `exclude` the files, or raise `max_loss` in "
                f"{plan.file('datasets', name)}."
            )
        context.log.info(f"the ledger is {file}")
        return dg.AssetCheckResult(
            passed=share <= most,
            description=verdict,
            metadata={"lost_share": share, "max_loss": most, "ledger": dg.MetadataValue.path(file)},
        )

    return little_is_lost
