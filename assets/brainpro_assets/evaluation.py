"""Each benchmark's predictions, and the tables over all of them."""

from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.stages.results import MARKDOWN
from brainpro_assets.own_process import in_own_process
from brainpro_assets.steps import numbered_inputs, output, plain_errors


def benchmark_asset(workspace: Workspace, plan: Plan, name: str) -> dg.AssetsDefinition:
    benchmark = plan.benchmarks[name]

    @dg.asset(
        key=["predictions", name],
        ins={
            "windows": dg.AssetIn(["windows", benchmark.dataset]),
            "pretrained": dg.AssetIn("pretrained_model"),
        },
        group_name="evaluation",
        kinds={"pytorch"},
        description=f"Fine-tuned models, baselines and test predictions. {benchmark.description}",
    )
    def predictions(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        with plain_errors():
            made = in_own_process(context, workspace, plan, "predictions", upstream, name=name)
        return output(context, made)

    return predictions


def tables_asset(workspace: Workspace, plan: Plan) -> dg.AssetsDefinition:
    inputs = numbered_inputs("predictions", plan.benchmarks)

    @dg.asset(ins=inputs | {"pretrained": dg.AssetIn("pretrained_model")}, group_name="evaluation")
    def tables(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        """Scores from the saved predictions, as results.parquet and results.md."""
        predictions = [upstream[key] for key in inputs]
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
