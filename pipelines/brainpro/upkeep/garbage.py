"""What nothing refers to any more, and removing it."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from filecmp import cmp
from pathlib import Path
from typing import Any

from brainpro.artifacts import Workspace
from brainpro.config import load_plan
from brainpro.errors import BrainProError
from brainpro.store.index import INDEX
from brainpro.store.integrity import shards_of
from brainpro.upkeep.activity import is_held
from brainpro.upkeep.history import history_of
from brainpro.upkeep.latest import all_notes
from brainpro.upkeep.stock import Item, windows_by_identity
from brainpro.using.usage import WEIGHTS


@dataclass(frozen=True)
class Garbage:
    items: list[Item]  # the named models too
    notes: list[Path]  # of assets that their profile has lost, or of those models
    unused_models: list[Item]  # which stay
    users: dict[str, list[str]]  # the profiles that use each named model
    unread_profiles: list[str]  # of which everything stays

    def remove(self) -> None:
        for note in self.notes:
            note.unlink()
        for item in self.items:
            for copy in _published_copies(item):
                shutil.rmtree(copy)
            doomed = item.path
            if not item.is_left_over:  # renamed first, so that no part is ever taken for the whole
                doomed = item.path.with_name(f".{item.fingerprint}.removed")
                shutil.rmtree(doomed, ignore_errors=True)
                item.path.rename(doomed)
            shutil.rmtree(doomed)
            if item.kind == "pretrained" and not item.is_left_over:
                board = item.workspace.home / "tensorboard" / item.fingerprint
                shutil.rmtree(board, ignore_errors=True)


def _published_copies(item: Item) -> list[Path]:
    weights = item.path / WEIGHTS
    if item.kind != "decoders" or not weights.exists():
        return []
    copies = item.workspace.home.glob(f"results/*/decoders/*/{WEIGHTS}")
    return [each.parent for each in copies if cmp(each, weights, shallow=False)]


def garbage_of(
    workspace: Workspace, project: Path, stock: dict[str, Item], named: Iterable[Item] = ()
) -> Garbage:
    doomed = {each.name for each in named}
    for item in stock.values():
        item.inputs  # noqa: B018 (a newer format is refused, since its references are unknown)
        if item.path.suffix == ".partial" and _is_being_built(item):
            raise BrainProError(f"A job is building {item.path}. Try again when it ends.")
    models = [each for each in stock.values() if each.is_model and each.name not in doomed]
    kept, lost_notes, unread, used_by = {each.name for each in models}, [], [], {}
    for profile, notes in all_notes(workspace).items():
        subjects = _names_in(profile, project)
        unread += [profile] * (subjects is None)
        roots: list[str] = []
        for asset, note in notes.items():
            is_lost = subjects is not None and "/" in asset and asset.split("/")[1] not in subjects
            if is_lost or doomed & {*note.by_use.values()}:
                lost_notes.append(workspace.latest(profile, asset))
            if not is_lost:
                roots += note.by_use.values()
        used_by[profile] = _reached(stock, roots)
        scored = [each.tables for each in history_of(workspace, profile) if each.model in kept]
        kept |= _reached(stock, scored)
    in_use = set().union(*used_by.values())
    kept |= in_use | {*_behind_models(stock, models, in_use)}
    kept |= {
        k for k, v in stock.items() if v.kind == "figures" and kept >= {*v.inputs.get("of", [k])}
    }
    return Garbage(
        items=[item for name, item in stock.items() if name in doomed or name not in kept],
        notes=lost_notes,
        unused_models=[each for each in models if each.name not in in_use],
        users={name: [k for k, used in used_by.items() if name in used] for name in doomed},
        unread_profiles=unread,
    )


def _is_being_built(item: Item) -> bool:
    """As by a Slurm job that has outlived its run."""
    return is_held(item.workspace.home / "locks" / f"{item.fingerprint}.lock")


def _names_in(profile: str, project: Path) -> set[str] | None:
    try:
        plan = load_plan(profile, project, whole_project=True)
    except BrainProError:
        return None
    datasets = {*plan.datasets, *plan.spare, *plan.broken.datasets}
    return {*datasets, *plan.profile.benchmarks, *plan.ablations}


def _reached(stock: dict[str, Item], roots: Iterable[str]) -> set[str]:
    """Through the names in their inputs. A report holds all that it shows, and needs none."""
    reached, waiting = set(), list(roots)
    while waiting:
        name = waiting.pop()
        if name in stock and name not in reached:
            reached.add(name)
            waiting += [] if stock[name].kind == "report" else _texts(stock[name].inputs)
    return reached


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _behind_models(stock: dict[str, Item], models: list[Item], in_use: set[str]) -> Iterator[str]:
    """The indexes that say whom they saw, and their corpus's windows, unless the file has gone."""
    listed = {
        (name.split("/")[1], recording["name"])
        for name in in_use
        if stock[name].kind == "raw"
        for recording in stock[name].inputs.get("recordings", [])
        if recording["digest"]
    }
    by_identity = windows_by_identity(stock)
    tested = (each.inputs.get("windows") for each in models)
    yield from (by_identity[each].name for each in tested if each in by_identity)
    for name in {each.inputs.get("corpus") for each in models} & stock.keys():
        yield (corpus := stock[str(name)]).name
        if (corpus.path / INDEX).exists():
            yield from (k for k, own in shards_of(corpus.artifact).items() if own in listed)
