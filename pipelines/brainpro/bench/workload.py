"""How much training a profile asks for: as last prepared, or else as its YAML says."""

from dataclasses import dataclass, replace

from brainpro.artifacts import Artifact, Workspace
from brainpro.artifacts.latest import read_note
from brainpro.config import Plan
from brainpro.config.plan import CORPUS
from brainpro.config.profile import BRAINPRO
from brainpro.config.rows import Row
from brainpro.evaluation.protocols import folds_for
from brainpro.store.index import INDEX, read_in_parts, read_index
from brainpro.store.shards import WindowReader
from brainpro.training.sampler import windows_per_epoch
from brainpro_core import SITES


@dataclass(frozen=True)
class Workload:
    """The windows of one epoch, over all folds."""

    train: int
    validation: int
    electrodes: int
    prepared: bool


def of_corpus_dataset(workspace: Workspace, plan: Plan, name: str) -> Workload | None:
    entry, settings = plan.profile.corpus[name], plan.profile.preprocessing
    if prepared := _prepared(workspace, plan, name, CORPUS):
        windows = prepared.summary["windows"]
    elif (hours := plan.datasets[name].hours) and not entry.select:
        windows = round(3600 * hours / settings.windows.seconds)
    else:
        return None
    train = windows_per_epoch(round(windows * (1 - settings.held_out)), entry.weight)
    return Workload(train, 0, _electrodes(workspace, prepared), bool(prepared))


def of_protocol(workspace: Workspace, plan: Plan, name: str, protocol: str) -> Workload | None:
    own, recipe = _by_split(workspace, plan, name, protocol), plan.benchmarks[name].finetuning
    if own and not Row(BRAINPRO, "brainpro", recipe=recipe).validates(protocol):
        return replace(own, train=own.train + own.validation, validation=0)
    return own


def _by_split(workspace: Workspace, plan: Plan, name: str, protocol: str) -> Workload | None:
    benchmark = plan.benchmarks[name]
    split = benchmark.protocols[protocol]
    if prepared := _prepared(workspace, plan, benchmark.dataset, plan.uses(name)[protocol]):
        index, folds = read_index(prepared), folds_for(benchmark, split, prepared)
        train = sum(len(fold.windows(index, "train")) for fold in folds)
        validation = sum(len(fold.windows(index, "validation")) for fold in folds)
        return Workload(train, validation, _electrodes(workspace, prepared), prepared=True)
    if split.expect and (windows := split.expect.train or split.expect.windows):
        # Of n folds, one tests and one validates.
        folds_trained = split.folds - 2 if split.folds else 1
        validation = windows if split.folds else split.expect.validation or 0
        return Workload(windows * folds_trained, validation, len(SITES), prepared=False)
    return None


def of_decoder(workspace: Workspace, plan: Plan, name: str, protocol: str) -> Workload | None:
    benchmark = plan.benchmarks[name]
    if prepared := _prepared(workspace, plan, benchmark.dataset, plan.uses(name)[protocol]):
        return Workload(prepared.summary["windows"], 0, _electrodes(workspace, prepared), True)
    counts = benchmark.protocols[protocol].expect
    if counts and (windows := counts.windows or counts.train):
        return Workload(windows, 0, len(SITES), prepared=False)
    return None


def _prepared(workspace: Workspace, plan: Plan, dataset: str, use: str) -> Artifact | None:
    note = read_note(workspace, plan.name, f"windows/{dataset}")
    name = note.by_use.get(use) if note else None
    return workspace.find(name) if name else None


def _electrodes(workspace: Workspace, prepared: Artifact | None) -> int:
    """Count the electrodes of the first window, or return the most that there can be."""
    if prepared is None:
        return len(SITES)
    first = next(read_in_parts(prepared.path / INDEX, ["shard", "row"])).row(0)
    return len(WindowReader(workspace.home).locate(*first).cap)
