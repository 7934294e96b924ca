"""The sensor, which prepares datasets whose files or settings have changed."""

import json
import time
from typing import Any

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.artifacts.latest import read_note
from brainpro.config import Plan
from brainpro.datasets.watching import sources_of
from brainpro.errors import BrainProError
from brainpro_assets.assets.broken import failed_run
from brainpro_assets.assets.prepare import STAGES, keys_of
from brainpro_assets.attempts import Attempts, starts_running, trigger_name, why_outdated
from brainpro_assets.logger import AS_LOGGER


def arrivals_sensor(workspace: Workspace, plan: Plan, declared: Plan) -> dg.SensorDefinition:
    settings = plan.profile.automation
    status = dg.DefaultSensorStatus

    @dg.sensor(
        name=trigger_name(plan, "arrivals"),
        asset_selection=dg.AssetSelection.groups(*STAGES),
        minimum_interval_seconds=settings.look_seconds,
        default_status=status.RUNNING if starts_running() else status.STOPPED,
        description="Prepares a dataset once its new, changed or removed files have settled.",
    )
    def arrivals(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        if reason := why_outdated(declared):
            return dg.SensorResult(skip_reason=reason)
        earlier, seen, requests = json.loads(context.cursor or "{}"), dict[str, Any](), []
        remarks = list(plan.broken.datasets.values())
        for name in [*plan.datasets, *plan.spare]:
            try:
                found = sources_of(workspace, plan.preparing(name), name).require_there()
                note = read_note(workspace, plan.name, f"windows/{name}")
            except (BrainProError, OSError) as error:
                remarks.append(f"{name}: {error}")
                continue
            # A fault that was undone leaves the windows as they were, and their asset red.
            is_red = failed_run(context.instance, keys_of(name)[-1]) is not None
            if note and note.sources == found.stamp and not is_red:
                continue
            # By this clock and not the files' times, which copying can keep.
            stamp, since = earlier.get(name, (None, None))
            seen[name] = found.stamp, since if stamp == found.stamp else time.time()
            attempts = Attempts(context.instance, workspace, f"{plan.name}/{name}", found.stamp)
            if time.time() - seen[name][1] < settings.settle_seconds:
                newest = f", the last being {found.newest}" if found.newest else ""
                remarks.append(f"{name}: waiting for changes to stop{newest}.")
            elif objection := attempts.objection():
                remarks.append(f"{name}: {objection}.")
            else:
                requests.append(
                    attempts.request("sensor", asset_selection=keys_of(name), run_config=AS_LOGGER)
                )
        reason = None if requests else "\n".join(remarks) or "No dataset has changed."
        return dg.SensorResult(requests, reason, json.dumps(seen))

    return arrivals
