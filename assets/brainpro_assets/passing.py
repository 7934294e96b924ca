"""How artifacts pass from one step to the next, and to later runs."""

from typing import Any

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.errors import BrainProError
from brainpro.upkeep.activity import running
from brainpro.upkeep.latest import Note, read_note, write_note
from brainpro_assets.failures import plain_errors
from brainpro_assets.references import Made, names_of, reopen


class LatestArtifacts(dg.IOManager):
    """Notes each asset's newest artifact in `latest/PROFILE/ASSET.json`.

    What this run has made is handed on directly, since another run may rewrite the note.
    """

    def __init__(self, workspace: Workspace, profile: str) -> None:
        self._workspace, self._profile = workspace, profile
        self.made: dict[dg.AssetKey, Made] = {}
        self.sources: dict[dg.AssetKey, str] = {}  # stamps, to be noted with those assets

    def note(self, key: dg.AssetKey) -> Note | None:
        return read_note(self._workspace, self._profile, key.to_user_string())

    def handle_output(self, context: dg.OutputContext, obj: Made) -> None:
        key = context.asset_key
        with plain_errors():
            note = Note(names_of(obj), self.sources.get(key))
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


def latest_artifacts(workspace: Workspace, profile: str) -> dg.IOManagerDefinition:
    def for_one_run(context: dg.InitResourceContext) -> Any:
        with running(workspace, context.run_id or ""):
            yield LatestArtifacts(workspace, profile)

    return dg.IOManagerDefinition(for_one_run, description=LatestArtifacts.__doc__)
