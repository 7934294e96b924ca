"""Asset checks. They block what is downstream."""

from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.plan import ALLOW_PARTIAL
from brainpro.evaluation.counts import compare_counts
from brainpro.ledger.accounts import LEDGER
from brainpro.ledger.report import losses
from brainpro.stages.per_recording import for_use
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


def counts_check(plan: Plan, name: str) -> dg.AssetChecksDefinition:
    benchmark = plan.benchmarks[name]

    @dg.asset_check(
        asset=dg.AssetKey(["windows", benchmark.dataset]),
        name=f"counts_of_{name.replace('_', '__').replace('-', '_')}",
        blocking=True,
    )
    def counts(context: dg.AssetCheckExecutionContext, windows: Any) -> dg.AssetCheckResult:
        """Each protocol has the windows, recordings and people that the benchmark declares."""
        with plain_errors():
            differences = {
                f"{protocol}: {each}": each.is_confirmed
                for protocol, use in plan.uses(name).items()
                for each in compare_counts(benchmark, protocol, for_use(windows, use))
            }
        verdict = f"{name} has the expected counts."
        if differences:
            verdict = "\n  ".join([f"{name} does not have the expected counts.", *differences])
        else:
            context.log.info(verdict)
        if blocks := any(differences.values()) and not plan.profile.allow_partial:
            verdict += f"\nThe ledger says what was dropped. {ALLOW_PARTIAL}"
        return dg.AssetCheckResult(
            passed=not differences,
            severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
            description=verdict,
        )

    return counts
