"""Each profile's pretrained models that reached the tables, and which replaced which."""

import json
from dataclasses import dataclass

from pydantic_core import to_json

from brainpro.artifacts import FORMAT_VERSION, Workspace, require_readable, write_atomically
from brainpro.artifacts.latest import read_note
from brainpro.errors import BrainProError


@dataclass(frozen=True)
class Evaluated:
    model: str
    tables: str  # its latest


@dataclass(frozen=True)
class _History:
    models: list[Evaluated]
    line: list[str]  # each replaced the one before it. Those that were abandoned are not in it


def _read(workspace: Workspace, profile: str) -> _History:
    file = workspace.home / "history" / f"{profile}.json"
    if not file.exists():  # the line then starts with the tables that are there
        models = _in_the_tables(workspace, profile)
        return _History(models, [each.model for each in models])
    try:
        history = json.loads(file.read_bytes())
    except ValueError:
        raise BrainProError(f"{file} is damaged. Delete it, which loses no model.") from None
    require_readable(file, history["format_version"])
    models = [Evaluated(**each) for each in history["models"]]
    if (line := history.get("line")) is None:  # from before 0.7.0
        line = [each.model for each in models]
        for each in _in_the_tables(workspace, profile):
            line = _ending_with(line, each.model)
    return _History(models, line)


def _in_the_tables(workspace: Workspace, profile: str) -> list[Evaluated]:
    note = read_note(workspace, profile, "tables")
    manifest = note and workspace.manifest(note.by_use[""])
    model = manifest and manifest["inputs"].get("pretrained")
    return [Evaluated(model, note.by_use[""])] if note and model else []


def _ending_with(line: list[str], model: str) -> list[str]:
    """Append a model to the line or, if it is in it, drop the models that came after it."""
    return line[: line.index(model) + 1] if model in line else [*line, model]


def history_of(workspace: Workspace, profile: str) -> list[Evaluated]:
    return _read(workspace, profile).models


def record_model(workspace: Workspace, profile: str, newest: Evaluated) -> None:
    before = _read(workspace, profile)
    history = {
        "format_version": FORMAT_VERSION,
        "models": [*{each.model: each for each in (*before.models, newest)}.values()],
        "line": _ending_with(before.line, newest.model),
    }
    write_atomically(workspace.home / "history" / f"{profile}.json", to_json(history, indent=1))


def model_before(workspace: Workspace, profile: str, model: str) -> Evaluated | None:
    """Return the model that this one replaced, or the last before it that is still stored."""
    history = _read(workspace, profile)
    line = history.line[: history.line.index(model)] if model in history.line else []
    by_name = {each.model: each for each in history.models}
    earlier = (by_name[name] for name in reversed(line) if name in by_name)
    return next((e for e in earlier if workspace.find(e.model) and workspace.find(e.tables)), None)
