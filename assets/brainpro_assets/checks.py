"""Asset checks. Those that protect results block what is downstream."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.errors import BrainProError, abbreviate
from brainpro.evaluation.leakage import about_import, about_signatures
from brainpro.stages.checks.folds import checked_folds
from brainpro.stages.checks.windows import Verdict, check_name, dataset_checks, shards_verdict
from brainpro.stages.pretrain.corpus import recordings_behind
from brainpro.stages.pretrain.start_from import earlier_model, seen_by
from brainpro.text import printable
from brainpro_assets.assets.metadata import passing
from brainpro_assets.failures import plain_errors

_NEXT_LINE = "\n  "


def _result(verdict: Verdict) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=verdict.passed,
        severity=dg.AssetCheckSeverity.ERROR if verdict.blocks else dg.AssetCheckSeverity.WARN,
        description=verdict.text,
        metadata=verdict.figures,
    )


def dataset_asset_checks(
    workspace: Workspace, plan: Plan, name: str
) -> Iterator[dg.AssetChecksDefinition]:
    key = dg.AssetKey(["windows", name])

    def check(title: str, judge: partial[Verdict]) -> dg.AssetChecksDefinition:
        @dg.asset_check(asset=key, name=title, description=judge.func.__doc__, blocking=True)
        def judged(context: dg.AssetCheckExecutionContext, windows: Any) -> dg.AssetCheckResult:
            with plain_errors():
                verdict = judge(windows)
            if verdict.passed and title.startswith("counts_of"):
                context.log.info(verdict.text)
            return _result(verdict)

        return judged

    @dg.asset_check(asset=key, blocking=True, required_resource_keys={"io_manager"})
    def shards_are_whole(
        context: dg.AssetCheckExecutionContext, windows: Any
    ) -> dg.AssetCheckResult:
        """Check every shard's checksum. Executed by itself, this reads every byte again."""
        with plain_errors():
            return _result(shards_verdict(workspace, windows, key not in passing(context).made))

    yield shards_are_whole
    yield from (
        check(*each) for each in dataset_checks(workspace, plan.preparing(name), name).items()
    )


def leak_check(workspace: Workspace, plan: Plan, name: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=dg.AssetKey("corpus" if plan.pretrains else "pretrained_model"),
        name=check_name("no_leak_in", name),
        additional_ins={"windows": dg.AssetIn(["windows", plan.benchmarks[name].dataset])},
        blocking=True,
    )
    def no_leak(
        context: dg.AssetCheckExecutionContext, checked: Any, windows: Any
    ) -> dg.AssetCheckResult:
        """Check that the splits are apart, and that no corpus or earlier model holds test data."""
        with plain_errors():
            earlier = earlier_model(workspace, plan) if plan.pretrains else checked
            seen = recordings_behind(checked, earlier) if plan.pretrains else seen_by(earlier)
            try:
                checked_folds(workspace, plan, name, windows, seen)
            except BrainProError as error:
                return _result(Verdict(False, str(error)))
        text = f"The splits of {name} are apart."
        if not seen.is_empty():
            text += " No test person or recording is found among those of pretraining."
        if unsigned := about_signatures(seen):
            text += f" {unsigned}"
        if earlier and (imported := earlier.summary.get("imported")):
            text += f" {about_import(imported)}"
        context.log.info(printable(text))
        return _result(Verdict(True, text))

    return no_leak


def runs_check(name: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=dg.AssetKey(["predictions", name]))
    def every_run_finished(predictions: Any) -> dg.AssetCheckResult:
        """Warn if a run failed. The tables mark the cells that lack one."""
        failed = predictions.summary["failed_runs"]
        text = f"{len(failed)} of {predictions.summary['runs']} runs failed."
        if failed:
            text += (
                f" The next launch tries them again.\n  {abbreviate(failed, _NEXT_LINE, most=3)}"
            )
        return _result(Verdict(not failed, text, blocks=False))

    return every_run_finished
