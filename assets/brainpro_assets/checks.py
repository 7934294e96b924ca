"""Asset checks. Those that protect results block what is downstream."""

from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.plan import ALLOW_PARTIAL
from brainpro.errors import BrainProError, some
from brainpro.evaluation.counts import compare_counts
from brainpro.evaluation.leakage import about_import
from brainpro.ledger.accounts import LEDGER
from brainpro.ledger.report import losses
from brainpro.stages.earlier import earlier_model
from brainpro.stages.folds import checked_folds
from brainpro.stages.joining import recordings_behind
from brainpro.stages.per_recording import for_use
from brainpro.store.index import read_table
from brainpro.text import printable
from brainpro_assets.steps import plain_errors

_NEXT_LINE = "\n  "


def _check_name(kind: str, benchmark: str) -> str:
    return f"{kind}_{benchmark.replace('_', '__').replace('-', '_')}"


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
        name=_check_name("counts_of", name),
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


def leak_check(workspace: Workspace, plan: Plan, name: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=dg.AssetKey("corpus"),
        name=_check_name("no_leak_in", name),
        additional_ins={"windows": dg.AssetIn(["windows", plan.benchmarks[name].dataset])},
        blocking=True,
    )
    def no_leak(
        context: dg.AssetCheckExecutionContext, corpus: Any, windows: Any
    ) -> dg.AssetCheckResult:
        """The splits are apart, and neither the corpus nor an earlier model holds test data."""
        with plain_errors():
            earlier = earlier_model(workspace, plan)
            try:
                checked_folds(workspace, plan, name, windows, recordings_behind(corpus, earlier))
            except BrainProError as error:
                return dg.AssetCheckResult(passed=False, description=str(error))
        verdict = f"No test person or recording of {name} is found in the corpus."
        if earlier and (imported := earlier.summary.get("imported")):
            verdict += f" {about_import(imported)}"
        context.log.info(printable(verdict))
        return dg.AssetCheckResult(passed=True, description=verdict)

    return no_leak


def runs_check(name: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=dg.AssetKey(["predictions", name]))
    def every_run_finished(predictions: Any) -> dg.AssetCheckResult:
        """It only warns, since the tables mark the cells that lack a run."""
        failed = predictions.summary["failed_runs"]
        verdict = f"{len(failed)} of {predictions.summary['runs']} runs failed."
        if failed:
            verdict += f" The next launch tries them again.\n  {some(failed, _NEXT_LINE, most=3)}"
        severity = dg.AssetCheckSeverity.WARN
        return dg.AssetCheckResult(passed=not failed, severity=severity, description=verdict)

    return every_run_finished
