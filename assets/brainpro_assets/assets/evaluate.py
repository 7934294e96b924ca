"""Each benchmark's predictions, and the tables and the report over all of them."""

from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.artifacts.results import decoder_folder, results_folder
from brainpro.config import Plan
from brainpro.evaluation.notes import MARKDOWN
from brainpro.report.upstream import Upstream
from brainpro.stages.evaluate.tables import REPORT
from brainpro.text import escaped
from brainpro_assets.assets.metadata import RESOURCES, numbered_inputs, output, step, taken
from brainpro_assets.assets.pretrain import ABLATED
from brainpro_assets.pipes.client import in_own_process


def benchmark_asset(workspace: Workspace, plan: Plan, name: str) -> dg.AssetsDefinition:
    benchmark = plan.benchmarks[name]
    ablations = plan.studies(name).pretrained
    about = "Fine-tuned models, baselines and test predictions."

    @dg.asset(
        key=["predictions", name],
        ins={
            "windows": dg.AssetIn(["windows", benchmark.dataset]),
            "pretrained": dg.AssetIn("pretrained_model"),
            **numbered_inputs(ABLATED, ablations),
        },
        group_name="evaluation",
        kinds={"pytorch"},
        description=f"{about} {escaped(benchmark.description)}".strip(),
        required_resource_keys=RESOURCES,
    )
    def predictions(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        upstream["ablated"] = taken(upstream, ABLATED, ablations)
        with step(context, plan.broken.corpus) as own:
            made = in_own_process(context, workspace, own, "predictions", upstream, name=name)
            return output(context, workspace, made, {})

    return predictions


def tables_asset(workspace: Workspace, plan: Plan) -> dg.AssetsDefinition:
    inputs = numbered_inputs("predictions", plan.benchmarks)

    @dg.asset(
        ins=inputs | {"pretrained": dg.AssetIn("pretrained_model")},
        deps=[["predictions", name] for name in plan.broken.benchmarks],
        group_name="evaluation",
        required_resource_keys=RESOURCES,
    )
    def tables(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        """Scores from the saved predictions, as Parquet, CSV, Markdown and LaTeX."""
        predictions = [*taken(upstream, "predictions", plan.benchmarks).values()]
        with step(context, plan.broken.in_profile) as own:
            made = stages.tables(
                workspace, own, predictions, upstream["pretrained"], context.log.info
            )
            text = (made.path / MARKDOWN).read_text(encoding="utf-8")
            folder = results_folder(workspace, own.name)
            extra = {"table": dg.MetadataValue.md(text), "results": folder}
            decoders = {name: decoder_folder(workspace, own.name, name) for name in own.benchmarks}
            decoders = {f"decoder for {k}": v for k, v in decoders.items() if v.exists()}
            result = output(context, workspace, made, extra | decoders)
        lines = "".join(f"\nThe {title} is {path}" for title, path in decoders.items())
        context.log.info(f"\n\n{text}\nThe results are in {folder}{lines}")
        return result

    return tables


def report_asset(workspace: Workspace, plan: Plan) -> dg.AssetsDefinition:
    inputs = numbered_inputs("montage", plan.datasets) | numbered_inputs("windows", plan.datasets)
    singles = ["tables", "pretrained_model", *(["corpus"] if plan.pretrains else [])]
    inputs |= {key: dg.AssetIn(key) for key in singles}

    @dg.asset(ins=inputs, group_name="evaluation", required_resource_keys=RESOURCES)
    def report(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        """One HTML file with the verdicts, scores, figures and all that lies behind them."""
        upstream |= {key: taken(upstream, key, plan.datasets) for key in ("montage", "windows")}
        with step(context, plan.broken.in_profile) as own:
            made = stages.report(
                workspace,
                own,
                Upstream(upstream.pop("tables"), upstream.pop("corpus", None), **upstream),
                context.log.info,
            )
            file = results_folder(workspace, own.name) / REPORT
            result = output(context, workspace, made, {"report": file})
        context.log.info(f"open {file}")
        return result

    return report
