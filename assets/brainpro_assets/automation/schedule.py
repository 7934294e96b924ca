"""The schedule, which brings the models and tables up to date with the data."""

import dagster as dg

from brainpro.artifacts import Workspace, fingerprint
from brainpro.artifacts.latest import read_note
from brainpro.config import Plan
from brainpro.datasets.watching import sources_of
from brainpro.errors import BrainProError
from brainpro_assets.attempts import Attempts, starts_running, trigger_name, why_outdated


def retraining_schedule(workspace: Workspace, plan: Plan, declared: Plan) -> dg.ScheduleDefinition:
    settings, status = plan.profile.automation, dg.DefaultScheduleStatus

    def retraining(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if reason := why_outdated(declared):
            return dg.SkipReason(reason)
        try:
            plan.broken.require_none(plan.broken.in_profile)
            stamps = {
                name: sources_of(workspace, plan, name).require_there().stamp
                for name in plan.datasets
            }
            if _is_reported(workspace, plan, stamps):
                return dg.SkipReason("The corpus and the benchmarks have not changed.")
        except (BrainProError, OSError) as error:
            return dg.SkipReason(str(error))
        attempts = Attempts(context.instance, workspace, plan.name, fingerprint([stamps, plan]))
        if objection := attempts.objection():
            return dg.SkipReason(f"The data have changed, but {objection}.")
        return attempts.request("schedule")

    try:
        return dg.ScheduleDefinition(
            name=trigger_name(plan, "retraining"),
            job_name="all",
            cron_schedule=settings.cron,
            execution_timezone=settings.timezone,
            execution_fn=retraining,
            default_status=status.RUNNING if starts_running() else status.STOPPED,
            description="Pretrains, fine-tunes and writes the tables if the data have changed.",
        )
    except dg.DagsterInvalidDefinitionError:
        raise BrainProError(
            f"{plan.file('profiles', plan.name)}: automation.cron: {settings.cron!r} is not a cron "
            'line. Give minute, hour, day, month and weekday, as in "0 2 * * *".'
        ) from None


def _is_reported(workspace: Workspace, plan: Plan, stamps: dict[str, str]) -> bool:
    """Tell whether these files are prepared, and the latest report rests on their windows."""
    windows: set[str] = set()
    for name, stamp in stamps.items():
        note = read_note(workspace, plan.name, f"windows/{name}")
        if not note or note.sources != stamp:
            return False
        windows.update(note.by_use.values())
    note = read_note(workspace, plan.name, "report")
    report = workspace.manifest(note.by_use[""]) if note else None
    upstream = report["inputs"]["upstream"] if report else []
    return windows == {each for each in upstream if each.startswith("windows/")}
