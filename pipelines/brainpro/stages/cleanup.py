"""Finding the artifacts that nothing refers to any more, and removing them."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brainpro.artifacts import MANIFEST, VERIFIED, Workspace, describe_file, write_together
from brainpro.artifacts.history import history_of
from brainpro.artifacts.inventory import Item, windows_by_identity
from brainpro.artifacts.latest import Note, all_notes, path_to
from brainpro.artifacts.locks import is_held
from brainpro.artifacts.publishing import KEPT, adopt, free_place, remove_written, users_files
from brainpro.config import Plan, load_plan
from brainpro.datasets.places import folder_of, is_fetched
from brainpro.errors import BrainProError
from brainpro.models.metadata import WEIGHTS
from brainpro.store.index import INDEX
from brainpro.store.integrity import shards_of

_DOCUMENTS = (".md", ".tex", ".csv", ".html")  # which change by editing, and seldom by damage


@dataclass(frozen=True)
class Garbage:
    items: list[Item]  # the named models too
    notes: list[Path]  # of assets that their profile has lost, or of those models
    unused_models: list[Item]  # which stay
    users: dict[str, list[str]]  # the profiles that use each named model
    unread_profiles: list[str]  # of which everything stays
    gone: dict[str, set[str]]  # by dataset, the recordings whose files are no longer there

    def remove(self) -> list[Path]:
        """Remove it, and return the folders in which users' own or edited files were kept."""
        kept = []
        for note in self.notes:
            note.unlink()
        for item in self.items:
            for copy in _published_copies(item):
                remove_written(copy)
                kept += [copy] if users_files(copy) else []
            if own := _users_files(item):
                kept.append(_sheltered(item, own))
            doomed = item.path
            if not item.is_left_over:  # renamed first, so that no part is ever taken for the whole
                doomed = item.path.with_name(f".{item.fingerprint}.removed")
                shutil.rmtree(doomed, ignore_errors=True)
                item.path.rename(doomed)
            shutil.rmtree(doomed)
            if item.kind == "pretrained" and not item.is_left_over:
                board = item.workspace.home / "tensorboard" / item.fingerprint
                shutil.rmtree(board, ignore_errors=True)
        return kept


def _published_copies(item: Item) -> list[Path]:
    if item.kind != "decoders" or not (item.path / WEIGHTS).exists():
        return []
    home, own = item.workspace.home, describe_file(item.path / WEIGHTS)["sha256"]
    places = (f"results/*/{each}/{WEIGHTS}" for each in ("decoders/*", f"{KEPT}/decoders/*/*"))
    copies = [f.parent for p in places for f in home.glob(p) if describe_file(f)["sha256"] == own]
    for copy in copies:
        adopt(item.workspace, copy, [item.name.rpartition("/")[0]])
    return copies


def _users_files(item: Item) -> list[Path]:
    """List the files that a user put into an artifact's folder, and its edited documents."""
    if not item.files or item.path.suffix == ".removed":
        return []

    def is_ours(file: Path) -> bool:
        name = file.relative_to(item.path).as_posix()
        if name in item.files and file.suffix in _DOCUMENTS:
            return describe_file(file)["sha256"] == item.files[name]["sha256"]
        return name in item.files or name in (MANIFEST, VERIFIED)

    return [each for each in item.path.rglob("*") if each.is_file() and not is_ours(each)]


def _sheltered(item: Item, files: list[Path]) -> Path:
    place = free_place(item.workspace.home / KEPT / item.kind / item.fingerprint)
    moves = {file: place / file.relative_to(item.path) for file in files}
    write_together({}, moves=moves)
    return place


def garbage_of(
    workspace: Workspace, project: Path, inventory: dict[str, Item], named: Iterable[Item] = ()
) -> Garbage:
    doomed = {each.name for each in named}
    for item in inventory.values():
        item.inputs  # noqa: B018 (a newer format is refused, since its references are unknown)
        if item.path.suffix == ".partial" and _is_being_built(item):
            raise BrainProError(f"A job is building {item.path}. Try again when it ends.")
    models = [each for each in inventory.values() if each.is_model and each.name not in doomed]
    kept, lost_notes, unread, used_by = {each.name for each in models}, [], [], {}
    gone: dict[str, set[str]] = defaultdict(set)
    for profile, notes in all_notes(workspace).items():
        plan = _plan_behind(workspace, project, profile, notes)
        unread += [] if plan else [profile]
        current = {asset: note for asset, note in notes.items() if not plan or _has(plan, asset)}
        for dataset, names in _without_files(workspace, plan, inventory, current) if plan else ():
            gone[dataset] |= names
        lost_notes += [
            workspace.latest(profile, asset)
            for asset, note in notes.items()
            if asset not in current or doomed & {*note.by_use.values()}
        ]
        roots = [name for note in current.values() for name in note.by_use.values()]
        used_by[profile] = _reached(inventory, roots, gone)
        scored = [each.tables for each in history_of(workspace, profile) if each.model in kept]
        kept |= _reached(inventory, scored, gone)
    in_use = set[str]().union(*used_by.values())
    kept |= in_use | {*_behind_models(inventory, models, in_use)}
    figures = (each for each in inventory.values() if each.kind == "figures")
    kept |= {each.name for each in figures if kept.issuperset(each.inputs.get("of", [""]))}
    return Garbage(
        items=[item for name, item in inventory.items() if name in doomed or name not in kept],
        notes=lost_notes,
        unused_models=[each for each in models if each.name not in in_use],
        users={name: [k for k, used in used_by.items() if name in used] for name in doomed},
        unread_profiles=unread,
        gone={dataset: names for dataset, names in gone.items() if names},
    )


def _is_being_built(item: Item) -> bool:
    """Tell whether its lock is held, as by a Slurm job that has outlived its run."""
    return is_held(item.workspace.home / "locks" / f"{item.fingerprint}.lock")


def _plan_behind(
    workspace: Workspace, project: Path, profile: str, notes: Mapping[str, Note]
) -> Plan | None:
    """Load the profile, unless its last run was of another project with a profile so named."""
    newest = max(notes, key=lambda asset: workspace.latest(profile, asset).stat().st_mtime_ns)
    if notes[newest].project == path_to(project, workspace):
        with suppress(BrainProError):
            return load_plan(profile, project, whole_project=True)
    return None


def _has(plan: Plan, asset: str) -> bool:
    if "/" not in asset:
        return asset != "corpus" or plan.pretrains
    datasets = [*plan.datasets, *plan.spare, *plan.broken.datasets]
    return asset.split("/")[1] in (*datasets, *plan.profile.benchmarks, *plan.ablations)


def _without_files(
    workspace: Workspace, plan: Plan, inventory: dict[str, Item], notes: Mapping[str, Note]
) -> Iterator[tuple[str, set[str]]]:
    """Yield each dataset's deleted recordings. A wholly absent folder may just be unmounted."""
    for name in (*plan.datasets, *plan.spare):
        dataset, note = (plan.datasets | plan.spare)[name], notes.get(f"raw/{name}")
        if dataset.simulate or is_fetched(workspace, name, dataset):  # its files will be back
            continue
        root = folder_of(workspace, Path(plan.project), name, dataset)
        if note and root.is_dir() and (listing := inventory.get(note.by_use[""])):
            read = (each for each in listing.inputs.get("recordings", []) if each["digest"])
            yield name, {each["name"] for each in read if not os.path.lexists(root / each["name"])}


def _reached(
    inventory: dict[str, Item], roots: Iterable[str], gone: Mapping[str, set[str]]
) -> set[str]:
    """Follow the names in artifacts' inputs from `roots`. A report holds all that it needs."""
    reached, waiting = set(), list(roots)
    while waiting:
        if (name := waiting.pop()) not in inventory or name in reached:
            continue
        reached.add(name)
        inputs = {} if inventory[name].kind == "report" else inventory[name].inputs
        absent = gone.get(name.split("/")[1], set())
        recordings = [each for each in inputs.get("recordings", []) if each["name"] not in absent]
        waiting += _texts(inputs | {"recordings": recordings})
    return reached


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _behind_models(
    inventory: dict[str, Item], models: list[Item], in_use: set[str]
) -> Iterator[str]:
    """Yield the indexes that say whom the models saw, and their corpus's windows still in use."""

    def samples_of(name: str) -> str | None:
        return inventory[name].artifact.summary.get("samples_digest") if name in inventory else None

    present = set(map(samples_of, in_use)) - {None}
    by_identity = windows_by_identity(inventory)
    tested = (each.inputs.get("windows") for each in models)
    yield from (by_identity[each].name for each in tested if each in by_identity)
    for name in {each.inputs.get("corpus") for each in models} & inventory.keys():
        yield (corpus := inventory[str(name)]).name
        if (corpus.path / INDEX).exists():
            yield from (each for each in shards_of(corpus.artifact) if samples_of(each) in present)
