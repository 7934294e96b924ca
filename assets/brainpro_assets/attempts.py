"""The runs that the sensor and the schedule ask for, and when they must not ask again."""

import os
import time
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.artifacts.locks import is_running
from brainpro.config import Plan, load_plan
from brainpro.errors import BrainProError

TRIGGER, TARGET, INPUTS = "brainpro/trigger", "brainpro/target", "brainpro/inputs"
KILLED = "brainpro/killed"  # its training process was, which Dagster takes for a failed step
MOST_ATTEMPTS = 3
SILENCE_OF_THE_DEAD_SECONDS = 120  # a run takes its lock only once its process has loaded
_OWN_FAULTS = ("STEP_FAILURE", "RUN_EXCEPTION")


def is_automatic(run: dg.DagsterRun) -> bool:
    return TRIGGER in run.tags


def starts_running() -> bool:
    return os.environ.get("BRAINPRO_AUTOMATE") == "1"


def trigger_name(plan: Plan, kind: str) -> str:
    """Name a trigger after its profile, so that turning it on starts no other profile's work."""
    return f"{plan.name.replace('-', '_')}_{kind}"


def why_outdated(declared: Plan) -> str | None:
    """Return why the loaded graph no longer fits the settings, or None if it does."""
    try:
        if load_plan(declared.name, declared.project, whole_project=True) == declared:
            return None
    except BrainProError as error:
        return str(error)
    return "The settings have changed. `brainpro ui` reloads them; elsewhere, reload definitions."


@dataclass(frozen=True)
class Attempts:
    """The runs that tried to build one target, such as a dataset's windows, from these inputs."""

    instance: dg.DagsterInstance
    workspace: Workspace
    target: str
    inputs: str

    def objection(self) -> str | None:
        """Say why not to try now. A failure stands until inputs change; a killed run does not."""
        runs = self.instance.get_runs(
            dg.RunsFilter(tags={TARGET: self.target}), limit=MOST_ATTEMPTS
        )
        if runs and not runs[0].is_finished and not self.fail_if_dead(runs[0]):
            return f"run {runs[0].run_id[:8]} is under way"
        alike = list(takewhile(lambda run: run.tags[INPUTS] == self.inputs, runs))
        if not alike:
            return None
        last, advice = alike[0], "It waits for a change, or for you to launch it"
        if last.status == dg.DagsterRunStatus.CANCELED:
            return f"run {last.run_id[:8]} was cancelled. {advice}"
        if last.tags.get("dagster/failure_reason") in _OWN_FAULTS and KILLED not in last.tags:
            return f"run {last.run_id[:8]} failed. {advice}"
        if len(alike) == MOST_ATTEMPTS:
            return f"{MOST_ATTEMPTS} runs did not finish it. {advice}"
        return None

    def request(self, trigger: str, **options: Any) -> dg.RunRequest:
        tags = {TRIGGER: trigger, TARGET: self.target, INPUTS: self.inputs}
        return dg.RunRequest(tags=tags, **options)

    def fail_if_dead(self, run: dg.DagsterRun) -> bool:
        """Fail a run whose process has gone, which Dagster would count as started for ever."""
        if run.status == dg.DagsterRunStatus.QUEUED or is_running(self.workspace, run.run_id):
            return False
        last = self.instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        if last and time.time() - last[0].timestamp < SILENCE_OF_THE_DEAD_SECONDS:
            return False
        self.instance.report_run_failed(run, "Its process has gone, as after a restart.")
        return True
