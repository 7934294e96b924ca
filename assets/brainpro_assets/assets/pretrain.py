"""The corpus and the pretrained models."""

from typing import Any

import dagster as dg

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.plan import CORPUS
from brainpro.report.curves import text_curves
from brainpro.stages.pretrain.corpus import join_windows, require_no_known_leak
from brainpro.stages.pretrain.pretrained_model import CURVES
from brainpro.store.index import HISTORY, read_table
from brainpro.text import escaped
from brainpro_assets.assets.metadata import (
    RESOURCES,
    numbered_inputs,
    output,
    passing,
    picture,
    step,
    taken,
)
from brainpro_assets.pipes.client import in_own_process

ABLATED = "ablated_model"


def pretraining_assets(workspace: Workspace, plan: Plan) -> list[dg.AssetsDefinition]:
    if not plan.pretrains:
        return [_given_asset(workspace, plan)]

    @dg.asset(
        ins=numbered_inputs("windows", plan.profile.corpus),
        deps=[["windows", name] for name in plan.broken.corpus],
        group_name="pretraining",
        required_resource_keys=RESOURCES,
    )
    def corpus(context: dg.AssetExecutionContext, **upstream: Any) -> dg.Output[Any]:
        """The windows of all pretraining datasets, with some recordings held out."""
        with step(context, plan.broken.corpus) as own:
            windows = taken(upstream, "windows", own.profile.corpus)
            # The rest of `stages.corpus` is the leak check, which is an asset check here.
            made = join_windows(workspace, own, windows)
            extent = {
                "hours": made.summary["windows"] * own.profile.preprocessing.windows.seconds / 3600,
                "subjects": sum(uses[CORPUS].summary["subjects"] for uses in windows.values()),
            }
            return output(context, workspace, made, extent)

    return [corpus, *(_model_asset(workspace, plan, each) for each in [None, *plan.ablations])]


def _given_asset(workspace: Workspace, plan: Plan) -> dg.AssetsDefinition:
    about = "No model, since the profile only trains from scratch."
    if plan.profile.pretrained:
        about = f"The model {escaped(plan.profile.pretrained)}, in place of pretraining."

    @dg.asset(group_name="pretraining", description=about, required_resource_keys=RESOURCES)
    def pretrained_model(context: dg.AssetExecutionContext) -> dg.Output[Any]:
        with step(context) as own:
            made = output(context, workspace, stages.given_model(workspace, own), {})
            context.log.info(about)
            return made

    return pretrained_model


def _model_asset(workspace: Workspace, plan: Plan, ablation: str | None) -> dg.AssetsDefinition:
    about = "BrainPro after masked reconstruction on the corpus, with its loss curves."

    @dg.asset(
        key=[ABLATED, ablation] if ablation else "pretrained_model",
        group_name="pretraining",
        kinds={"pytorch"},
        description=f"The pretrained model with the ablation {ablation}." if ablation else about,
        required_resource_keys=RESOURCES,
    )
    def pretrained_model(context: dg.AssetExecutionContext, corpus: Any) -> dg.Output[Any]:
        with step(context, plan.broken.corpus) as own:
            own = own.ablated(ablation) if ablation else own
            # The leak checks have run only if this run has made all that they look at.
            made = {key.to_user_string() for key in passing(context).made}
            unchecked = [
                name
                for name, each in own.benchmarks.items()
                if not made >= {"corpus", f"windows/{each.dataset}"}
            ]
            require_no_known_leak(workspace, own, corpus, unchecked)
            model = in_own_process(context, workspace, own, "pretrained_model", {"corpus": corpus})
            for line in text_curves(read_table(model.path / HISTORY)):
                context.log.info(line)
            context.log.info(f"the model is in {model.path}")
            curves = picture((model.path / CURVES).read_bytes(), "Loss curves")
            return output(context, workspace, model, {"loss_curves": curves})

    return pretrained_model
