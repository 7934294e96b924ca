"""The datasets that a project can name, and how much of each is there."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from brainpro.artifacts import Workspace
from brainpro.config.base import Settings
from brainpro.config.benchmark import Benchmark
from brainpro.config.dataset import Dataset
from brainpro.config.files import all_names, load
from brainpro.config.profile import Profile
from brainpro.datasets.availability import availability
from brainpro.errors import BrainProError, abbreviate

Entry = dict[str, Any]
_KEYS = ("name", "roles", "process", "access", "licence", "size_bytes", "state", "citation")
_DETAILS = ("description", "folder", "note")


def catalogue(project: Path, names: Sequence[str] = ()) -> list[Entry]:
    """Describe each dataset. A broken file spoils only its entry, unless it is among `names`."""
    workspace = Workspace.from_environment()
    corpora = {name for each in _all(Profile, project, "profiles") for name in each.corpus}
    tested = {each.dataset for each in _all(Benchmark, project, "benchmarks")}
    entries = []
    for name in [each.lower() for each in names] or all_names(project, "datasets"):
        has_role = {"corpus": name in corpora or name not in tested, "benchmark": name in tested}
        entry: Entry = {"name": name, "roles": [role for role in has_role if has_role[role]]}
        try:
            entry |= _facts(workspace, project, name)
        except (BrainProError, OSError) as error:
            if names:
                raise
            entry |= {"state": "invalid", "note": str(error)}
        entries.append(dict.fromkeys(_KEYS + _DETAILS) | entry)
    return entries


def _all[S: Settings](schema: type[S], project: Path, kind: str) -> Iterator[S]:
    for name in all_names(project, kind):
        with suppress(BrainProError):
            yield load(schema, project, kind, name)


def _facts(workspace: Workspace, project: Path, name: str) -> Entry:
    dataset = load(Dataset, project, "datasets", name)
    found = availability(workspace, project, name, dataset)
    access = "simulated" if dataset.simulate else "open" if dataset.download else "local"
    lacks = f"It lacks {abbreviate(found.lacks, '; ')}.\n" if found.lacks else ""
    return {
        "process": dataset.process,
        "access": dataset.access or access,
        "licence": dataset.licence or None,
        "size_bytes": round(1e9 * dataset.gigabytes) if dataset.gigabytes else None,
        "state": found.state,
        "citation": dataset.citation or None,
        "description": dataset.description or None,
        "folder": found.folder and str(found.folder),
        "note": lacks + found.advice or None,
    }
