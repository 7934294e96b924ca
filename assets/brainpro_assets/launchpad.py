"""The settings that can be changed for one run, in the launchpad or with `--config`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg

from brainpro.config import Plan
from brainpro.config.loading import with_changes

SETTINGS = "settings"
# Numbers with a point are untyped, since Dagster's YAML takes 1e-3 for text.
_SHARED: dict[str, Any] = {"epochs": int, "batch_size": int, "learning_rate": dg.Any}
_KINDS: dict[str, dict[str, Any]] = {
    "pretraining": _SHARED | {"mask_ratio": dg.Any, "seed": int},
    "finetuning": _SHARED | {"dropout": dg.Any, "seeds": [int], "linear_probe": bool},
}
UNCHANGED = {"rows": None} | {part: dict.fromkeys(kinds) for part, kinds in _KINDS.items()}


def launchpad(plan: Plan) -> dg.ResourceDefinition:
    """Gives each asset the plan of its run."""
    recipes: dict[str, list[object]] = {
        "pretraining": [plan.profile.pretraining],
        "finetuning": [each.finetuning for each in plan.benchmarks.values()],
    }

    def field(kind: Any, values: list[object]) -> dg.Field:
        own = " or ".join(dict.fromkeys(map(str, values))) or "none"
        about = f"null keeps the profile's value, {own}."
        return dg.Field(dg.Noneable(kind), default_value=None, description=about)

    schema = {
        part: {k: field(v, [getattr(each, k) for each in recipes[part]]) for k, v in kinds.items()}
        for part, kinds in _KINDS.items()
    }

    @dg.resource(config_schema=schema | {"rows": field([str], [plan.profile.table_rows])})
    def settings(context: dg.InitResourceContext) -> Callable[[], Plan]:
        """Changes to the profile, for this run only."""
        # Not called here, since Dagster would bury the message of a resource's error.
        return partial(with_changes, plan, _given(context.resource_config), "The run's settings")

    return settings


def _given(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _given(each) for key, each in value.items() if each is not None}
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value
