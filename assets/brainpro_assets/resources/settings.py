"""The settings that can be changed for one run, in the launchpad or with `--config`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg

from brainpro.config import Plan
from brainpro.config.loading import with_changes

SETTINGS = "settings"
# Numbers with a point are untyped, since Dagster's YAML takes 1e-3 for text. So are
# fine-tuning's epochs, which may be `auto`.
_SHARED: dict[str, Any] = {"epochs": int, "batch_size": int, "learning_rate": dg.Any}
_KINDS: dict[str, dict[str, Any]] = {
    "pretraining": _SHARED | {"mask_ratio": dg.Any, "seed": int},
    "finetuning": _SHARED
    | {"epochs": dg.Any, "dropout": dg.Any, "seeds": [int], "linear_probe": bool},
}


def filled_in(plan: Plan) -> dict[str, Any]:
    """Return the profile's values, listing one that differs between benchmarks under each."""
    own = {
        name: each.finetuning.model_dump(include=set(_KINDS["finetuning"]))
        for name, each in plan.benchmarks.items()
    }
    first = next(iter(own.values()), {})
    shared = {k: v for k, v in first.items() if all(each[k] == v for each in own.values())}
    values = {
        "pretraining": plan.profile.pretraining.model_dump(include=set(_KINDS["pretraining"])),
        "finetuning": shared,
        "benchmarks": {
            name: {key: value for key, value in each.items() if key not in shared}
            for name, each in own.items()
            if each != shared
        },
        "rows": plan.profile.table_rows,
    }
    if not plan.pretrains:
        del values["pretraining"]
    return {part: each for part, each in values.items() if each}


def launchpad(plan: Plan) -> dg.ResourceDefinition:
    """Define the resource that gives each asset the plan of its run."""
    shown = filled_in(plan)
    kinds = _KINDS | {
        "benchmarks": dict.fromkeys(plan.benchmarks, _KINDS["finetuning"]),
        "rows": [str],
    }

    @dg.resource(config_schema=_fields(kinds, shown))
    def settings(context: dg.InitResourceContext) -> Callable[[], Plan]:
        """The profile's settings. A change holds for this run only."""
        changes = _changes(context.resource_config, shown)
        # Not called here, since Dagster would bury the message of a resource's error.
        return partial(with_changes, plan, changes, "The run's settings")

    return settings


def _fields(kinds: dict[str, Any], shown: dict[str, Any]) -> dict[str, dg.Field]:
    fields = {}
    for key, kind in kinds.items():
        schema = _fields(kind, shown.get(key, {})) if isinstance(kind, dict) else dg.Noneable(kind)
        if key in shown:
            fields[key] = dg.Field(schema, default_value=shown[key])
        else:
            fields[key] = dg.Field(schema, is_required=False)
    return fields


def _changes(given: dict[str, Any], shown: dict[str, Any]) -> dict[str, Any]:
    """Return the given values that are neither null nor as they were shown."""
    changes = {}
    for key, value in given.items():
        if isinstance(value, dict) and isinstance(before := shown.get(key, {}), dict):
            changes[key] = _changes(value, before)
        elif (value := _as_number(value)) not in (None, shown.get(key)):
            changes[key] = value
    return changes


def _as_number(value: Any) -> Any:
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value
