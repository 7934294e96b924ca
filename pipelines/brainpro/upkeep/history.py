"""Each profile's pretrained models, in the order in which they first reached the tables."""

import json
from dataclasses import dataclass

from pydantic_core import to_json

from brainpro.artifacts import FORMAT_VERSION, Workspace, require_readable, write_atomically
from brainpro.errors import BrainProError
from brainpro.upkeep.latest import read_note


@dataclass(frozen=True)
class Evaluated:
    model: str
    tables: str  # its latest


def history_of(workspace: Workspace, profile: str) -> list[Evaluated]:
    file = workspace.home / "history" / f"{profile}.json"
    if not file.exists():  # the line then starts with the tables that are there
        note = read_note(workspace, profile, "tables")
        manifest = note and workspace.manifest(note.by_use[""])
        model = manifest and manifest["inputs"].get("pretrained")
        return [Evaluated(model, note.by_use[""])] if note and model else []
    try:
        history = json.loads(file.read_bytes())
    except ValueError:
        raise BrainProError(f"{file} is damaged. Delete it, which loses no model.") from None
    require_readable(file, history["format_version"])
    return [Evaluated(**each) for each in history["models"]]


def record_model(workspace: Workspace, profile: str, newest: Evaluated) -> None:
    """A model that returns keeps its place, so that its report is what it was."""
    models = {each.model: each for each in (*history_of(workspace, profile), newest)}
    history = {"format_version": FORMAT_VERSION, "models": [*models.values()]}
    write_atomically(workspace.home / "history" / f"{profile}.json", to_json(history, indent=1))


def model_before(workspace: Workspace, profile: str, model: str) -> Evaluated | None:
    """The last one before it that has not been removed."""
    history = history_of(workspace, profile)
    place = next((n for n, each in enumerate(history) if each.model == model), 0)
    earlier = reversed(history[:place])
    return next((e for e in earlier if workspace.find(e.model) and workspace.find(e.tables)), None)
