"""The artifacts in a workspace. Only folders that we wrote count, wherever raw files lie."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from brainpro.artifacts import MANIFEST, Artifact, Summary, Workspace
from brainpro.artifacts.kinds import KINDS, SIMULATED
from brainpro.errors import BrainProError, abbreviate

_MODELS = [name for name, kind in KINDS.items() if kind.is_model]
_FOLDERS = [
    *(f"{name}/{each}" for name in KINDS if name != SIMULATED for each in KINDS[name].folders),
    *(f"checkpoints/{name}/{each}" for name in _MODELS for each in KINDS[name].folders),
]
_FINISHED = re.compile(r"[0-9a-f]{20}")
_LEFT_OVER = re.compile(r"\.([0-9a-f]{20})\.(partial|removed|damaged-\d+)")
SHORTEST_PREFIX = 6


@dataclass(frozen=True)
class Item:
    workspace: Workspace
    name: str

    @property
    def path(self) -> Path:
        return self.workspace.home / self.name

    @property
    def kind(self) -> str:
        return self.name.partition("/")[0]

    @property
    def fingerprint(self) -> str:
        return self.path.name.strip(".").partition(".")[0]

    @property
    def is_left_over(self) -> bool:
        return self.path.name.startswith(".")

    @property
    def is_model(self) -> bool:
        """Whether it is a model, even a damaged or unfinished one, which may have taken days."""
        is_scrap = self.path.suffix in (".partial", ".removed")
        return self.kind in (*_MODELS, "checkpoints") and not is_scrap

    @cached_property
    def _manifest(self) -> Summary:
        return self.workspace.manifest(self.name) or {"inputs": {}, "summary": {}, "files": {}}

    @property
    def inputs(self) -> Summary:
        return self._manifest["inputs"]

    @property
    def files(self) -> Summary:
        return self._manifest["files"]

    @property
    def artifact(self) -> Artifact:
        """The artifact, without a check of its files."""
        return Artifact(self.path, self.name, self._manifest["summary"])

    @property
    def made(self) -> datetime:
        """The time of building, from the manifest if possible, as copying resets files' times."""
        times = [each["modified_ns"] for each in self.files.values()]
        return datetime.fromtimestamp(max(times or [self.path.stat().st_mtime_ns]) / 1e9)

    def size(self) -> int:
        return sum(file.lstat().st_size for file in self.path.rglob("*") if not file.is_dir())


def inventory_of(workspace: Workspace) -> dict[str, Item]:
    """Find every artifact and leftover in the workspace, by name."""
    names = (path.relative_to(workspace.home).as_posix() for path in _folders(workspace.home))
    return {name: Item(workspace, name) for name in sorted(names)}


def _folders(home: Path) -> Iterator[Path]:
    for place in _FOLDERS:
        for path in home.glob(f"{place}*"):
            is_result = _FINISHED.fullmatch(path.name) and (
                place.startswith("checkpoints") or (path / MANIFEST).is_file()
            )
            is_ours = is_result or _LEFT_OVER.fullmatch(path.name)
            if is_ours and path.is_dir() and not path.is_symlink():
                yield path


def models_named(inventory: dict[str, Item], given: Iterable[str]) -> list[Item]:
    """Find models by folder, by name in the workspace, or by the start of the fingerprint."""
    models, named = [each for each in inventory.values() if each.is_model], []
    for text in given:
        word = text.strip().rstrip("/").lower()
        found = [each for each in models if word == each.name or Path(text).resolve() == each.path]
        if not found and len(word) >= SHORTEST_PREFIX:
            found = [each for each in models if each.fingerprint.startswith(word)]
        if len(found) > 1:
            raise BrainProError(f"{text} fits several models: {abbreviate(e.name for e in found)}.")
        if not found:
            raise BrainProError(f"No model is called {text}. `brainpro models --all` lists them.")
        named += found
    return named


def parents_of(inventory: dict[str, Item], model: Item) -> list[Item]:
    """Return the stored models whose weights a run started from."""
    names = [*model.inputs.get("from", []), f"pretrained/{model.inputs.get('start')}"]
    return [inventory[name] for name in names if name in inventory]


def descends_from(inventory: dict[str, Item], model: Item, names: set[str]) -> bool:
    parents = parents_of(inventory, model)
    return any(each.name in names or descends_from(inventory, each, names) for each in parents)


def windows_by_identity(inventory: dict[str, Item]) -> dict[str, Item]:
    """Return the window indexes by their identity, which is how a run names them."""
    indexes = (e for e in inventory.values() if e.kind == "windows" and e.name.count("/") == 2)
    return {each.artifact.identity: each for each in indexes if not each.is_left_over}
