"""How artifacts pass from one step to the next, and to later runs."""

from typing import Any

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.artifacts.latest import Note, path_to, read_note, write_note
from brainpro.artifacts.locks import running
from brainpro.artifacts.parallel import dismiss_workers
from brainpro.config import Plan
from brainpro.errors import BrainProError
from brainpro_assets.failures import plain_errors
from brainpro_assets.resources.references import Made, names_of, reopen


class LatestArtifacts(dg.IOManager):
    """An I/O manager that notes each asset's newest artifact in `latest/PROFILE/ASSET.json`.

    What this run has made is handed on directly, since another run may rewrite the note.
    """

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace, self._profile = workspace, plan.name
        self._project = path_to(plan.project, workspace)
        self.made: dict[dg.AssetKey, Made] = {}
        self.sources: dict[dg.AssetKey, str] = {}  # stamps, to be noted with those assets

    def note(self, key: dg.AssetKey) -> Note | None:
        return read_note(self._workspace, self._profile, key.to_user_string())

    def handle_output(self, context: dg.OutputContext, obj: Made) -> None:
        key = context.asset_key
        with plain_errors():
            names, before = names_of(obj), self.note(key)
            kept = before.sources if before and before.artifact == names else None
            note = Note(names, self.sources.get(key, kept), self._project)
            write_note(self._workspace, self._profile, key.to_user_string(), note)
        self.made[key] = obj

    def load_input(self, context: dg.InputContext) -> Made:
        if (key := context.asset_key) in self.made:
            return self.made[key]
        with plain_errors():
            if not (note := self.note(key)):
                raise BrainProError(
                    f"{key.to_user_string()} has not been built for this profile. Materialise it "
                    "first, or launch a job."
                )
            return reopen(self._workspace, note.artifact)


def latest_artifacts(workspace: Workspace, plan: Plan) -> dg.IOManagerDefinition:
    def for_one_run(context: dg.InitResourceContext) -> Any:
        with running(workspace, context.run.run_id if context.run else ""):
            try:
                yield LatestArtifacts(workspace, plan)
            finally:
                dismiss_workers()

    return dg.IOManagerDefinition(for_one_run, description=LatestArtifacts.__doc__)
