"""The corpus and the pretrained models."""

from base64 import b64encode
from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.evaluation.curves import text_curves
from brainpro.stages.pretraining import CURVES
from brainpro.store.index import HISTORY, read_table
from brainpro_assets.own_process import in_own_process
from brainpro_assets.steps import numbered_inputs, output, plain_errors, taken

ABLATED = "ablated_model"


def pretraining_assets(workspace: Workspace, plan: Plan) -> list[dg.AssetsDefinition]:
    inputs = numbered_inputs("windows", plan.profile.corpus)

    @dg.asset(ins=inputs, group_name="pretraining")
    def corpus(context: dg.AssetExecutionContext, **windows: Any) -> dg.Output[Any]:
        """The windows of all pretraining datasets, with some recordings held out."""
        by_dataset = taken(windows, "windows", plan.profile.corpus)
        with plain_errors():
            return output(context, stages.corpus(workspace, plan, by_dataset, check_leaks=False))

    about = "BrainPro after masked reconstruction on the corpus, with its loss curves."
    ablated = [
        _model_asset(workspace, plan.ablated(each), [ABLATED, each], f"The ablation {each}.")
        for each in plan.ablations
    ]
    return [corpus, _model_asset(workspace, plan, ["pretrained_model"], about), *ablated]


def _model_asset(
    workspace: Workspace, plan: Plan, key: list[str], description: str
) -> dg.AssetsDefinition:
    @dg.asset(key=key, group_name="pretraining", kinds={"pytorch"}, description=description)
    def pretrained_model(context: dg.AssetExecutionContext, corpus: Any) -> dg.Output[Any]:
        with plain_errors():
            model = in_own_process(context, workspace, plan, "pretrained_model", {"corpus": corpus})
        for line in text_curves(read_table(model.path / HISTORY)):
            context.log.info(line)
        context.log.info(f"the model is in {model.path}")
        picture = b64encode((model.path / CURVES).read_bytes()).decode()
        curves = dg.MetadataValue.md(f"![Loss curves](data:image/png;base64,{picture})")
        return output(context, model, loss_curves=curves)

    return pretrained_model
