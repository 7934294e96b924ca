"""Code versions that follow the settings, so that the UI shows what an edit has outdated.

Dagster does not pass a new code version downstream, so each includes those of its parents.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dagster as dg

from brainpro.artifacts import fingerprint
from brainpro.config import Plan
from brainpro.config.base import Settings
from brainpro.config.dataset import Dataset
from brainpro.config.headset import own_headsets
from brainpro.config.paths import ANY_FORMAT, NAME_THEIR_HEADSET, ending_of
from brainpro.config.preprocessing import WindowSelection
from brainpro.config.reading import Reading
from brainpro_assets.dagster_private import CODE_VERSION_TAG

_RELEASE = version("brainpro")
# The stage at which a dataset's or a cut's setting first counts. Any other counts from `raw` on.
_FIRST_USED_BY: dict[str, str | None] = {
    **dict.fromkeys([*Reading.model_fields, "overrides"], "montage"),
    **dict.fromkeys(["mains", "filter", "average_reference", "ica_eog", "keep_faults"], "filtered"),
    **dict.fromkeys(["windows", "keep_copies", "process", "process_rules", "max_loss"], "windows"),
    **dict.fromkeys(["description", "citation", "licence"], "report"),
    **dict.fromkeys(["access", "apply", "gigabytes", "hours"], None),
}


def with_code_versions(
    plan: Plan, assets: Sequence[dg.AssetsDefinition]
) -> list[dg.AssetsDefinition]:
    parents = {spec.key: spec.deps for each in assets for spec in each.specs}

    @cache
    def version_of(key: dg.AssetKey) -> str | None:
        if key not in parents:  # of a dataset whose name can be no asset's
            return None
        return _version(plan, key, {d.asset_key: version_of(d.asset_key) for d in parents[key]})

    return [
        each.map_asset_specs(
            lambda spec: spec.replace_attributes(code_version=version_of(spec.key))
        )
        for each in assets
    ]


def code_version_tag(context: dg.AssetExecutionContext, plan: Plan) -> dict[str, str]:
    """Return the tag with the code version of what a step has really made.

    It is not the graph's after a change in the launchpad, or on a parent that is out of date.
    """
    keys = context.assets_def.asset_deps[context.asset_key]
    events = context.instance.get_latest_materialization_events(keys)
    tags = {key: event.tags or {} for key, event in events.items() if event}
    parents = {key: tags.get(key, {}).get(CODE_VERSION_TAG) for key in keys}
    return {CODE_VERSION_TAG: _version(plan, context.asset_key, parents)}


def _version(plan: Plan, key: dg.AssetKey, parents: Mapping[dg.AssetKey, str | None]) -> str:
    upstream = sorted((each.to_user_string(), found) for each, found in parents.items())
    return fingerprint([_RELEASE, _settings_of(plan, *key.path), upstream])


def _settings_of(plan: Plan, stage: str, name: str = "") -> Any:
    """Return the settings that this asset is the first to use."""
    profile, pretraining = plan.profile, plan.profile.pretraining
    match stage:
        case "corpus":
            earlier = pretraining.start_from, pretraining.imported
            return profile.preprocessing.held_out, earlier, plan.left_out_of_corpus
        case "pretrained_model" | "ablated_model":
            model = plan.model.core_architecture(), plan.model.core_processes()
            if not plan.pretrains:
                return model, profile.pretrained, pretraining.imported, pretraining.standardise
            return model, profile.weights, pretraining.in_use()
        case "predictions" if name in plan.benchmarks:
            # Each row has its fine-tuning recipe.
            own = plan.benchmarks[name].model_dump(exclude={"description", "finetuning", "recipes"})
            networks = [profile.networks.get(row) for row in profile.table_rows]
            decoder = plan.decoder_protocol(name), profile.decoder_row
            return own, plan.rows(name), networks, plan.studies(name), decoder
        case "tables":
            return plan.name, list(plan.benchmarks), plan.benchmarks_left_out
        case "report":
            described = [profile, *plan.benchmarks.values(), *plan.datasets.values()]
            return [_used_by(stage, each) for each in described]
        case _ if stage != "predictions" and name in plan.datasets | plan.spare:
            return _data_settings(plan.preparing(name), stage, name)
    return "broken"


def _data_settings(plan: Plan, stage: str, name: str) -> list[Any]:
    dataset, cuts = plan.datasets[name], plan.cuts(name)
    # A benchmark is a cut, and more.
    own: list[Any] = [
        _used_by(stage, dataset),
        {k: _used_by(stage, v, WindowSelection.model_fields) for k, v in cuts.items()},
    ]
    match stage:
        case "raw" if dataset.simulate:
            own.append(dataset.mains)
        case "montage" if _may_use_headsets(dataset):
            own.append(own_headsets(Path(plan.project)))
        case "filtered":
            own.append([cut.windows.seconds for cut in cuts.values()])
        case "windows":
            own.append(list(plan.model.processes))
    return own


def _used_by(stage: str, settings: Settings, among: Iterable[str] = ()) -> dict[str, Any]:
    keys = among or type(settings).model_fields
    return settings.model_dump(include={k for k in keys if _FIRST_USED_BY.get(k, "raw") == stage})


def _may_use_headsets(dataset: Dataset) -> bool:
    named = any(each.headset for each in (dataset, *dataset.overrides))
    endings = {ending_of(pattern) for pattern in dataset.files}
    return named or dataset.is_bids or bool(endings & {*NAME_THEIR_HEADSET, ANY_FORMAT})
