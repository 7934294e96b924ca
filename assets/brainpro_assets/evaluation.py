"""Each benchmark's predictions, and the tables and the report over all of them."""

from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.evaluation.notes import MARKDOWN
from brainpro.stages.reporting import REPORT, Upstream
from brainpro_assets.own_process import in_own_process
from brainpro_assets.pretraining import ABLATED
from brainpro_assets.steps import numbered_inputs, output, plain_errors, taken


def benchmark_asset(workspace: Workspace, plan: Plan, name: str) -> dg.AssetsDefinition:
    benchmark = plan.benchmarks[name]
    ablations = plan.studies(name).pretrained

    @dg.asset(
        key=["predictions", name],
        ins={
            "windows": dg.AssetIn(["windows", benchmark.dataset]),
            "pretrained": dg.AssetIn("pretrained_model"),
            **numbered_inputs(ABLATED, ablations),
        },
        group_name="evaluation",
        kinds={"pytorch"},
        description=f"Fine-tuned models, baselines and test predictions. {benchmark.description}",
    )
    def predictions(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        upstream["ablated"] = taken(upstream, ABLATED, ablations)
        with plain_errors():
            made = in_own_process(context, workspace, plan, "predictions", upstream, name=name)
        return output(context, made)

    return predictions


def tables_asset(workspace: Workspace, plan: Plan) -> dg.AssetsDefinition:
    inputs = numbered_inputs("predictions", plan.benchmarks)

    @dg.asset(ins=inputs | {"pretrained": dg.AssetIn("pretrained_model")}, group_name="evaluation")
    def tables(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        """Scores from the saved predictions, as Parquet, CSV, Markdown and LaTeX."""
        predictions = [*taken(upstream, "predictions", plan.benchmarks).values()]
        with plain_errors():
            made = stages.tables(workspace, plan, predictions, upstream["pretrained"])
        text = (made.path / MARKDOWN).read_text(encoding="utf-8")
        folder = stages.results_folder(workspace, plan)
        result = output(
            context, made, table=dg.MetadataValue.md(text), results=dg.MetadataValue.path(folder)
        )
        context.log.info(f"\n\n{text}\nThe results are in {folder}")
        return result

    return tables


def report_asset(workspace: Workspace, plan: Plan) -> dg.AssetsDefinition:
    inputs = numbered_inputs("montage", plan.datasets) | numbered_inputs("windows", plan.datasets)
    inputs |= {key: dg.AssetIn(key) for key in ("tables", "corpus", "pretrained_model")}

    @dg.asset(ins=inputs, group_name="evaluation")
    def report(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        """One HTML file with the verdicts, scores, figures and all that lies behind them."""
        upstream |= {key: taken(upstream, key, plan.datasets) for key in ("montage", "windows")}
        with plain_errors():
            made = stages.report(workspace, plan, Upstream(**upstream))
        file = stages.results_folder(workspace, plan) / REPORT
        result = output(context, made, report=dg.MetadataValue.path(file))
        context.log.info(f"open {file}")
        return result

    return report
