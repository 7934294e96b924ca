"""The far end of `own_process`: runs one stage and sends its progress back to Dagster."""

from pathlib import Path

from dagster_pipes import open_dagster_pipes

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro_assets.references import reopen


def main() -> None:
    with open_dagster_pipes() as pipes:
        task = pipes.extras
        workspace, plan = Workspace(Path(task["home"])), Plan.model_validate(task["plan"])
        try:
            upstream = {key: reopen(workspace, names) for key, names in task["upstream"].items()}
            stage = getattr(stages, task["stage"])
            artifact = stage(
                workspace, plan, **upstream, **task["arguments"], report=pipes.log.info
            )
        except BrainProError as error:
            pipes.report_custom_message({"error": str(error)})
        else:
            pipes.report_custom_message({"artifact": artifact.name})


if __name__ == "__main__":
    main()
