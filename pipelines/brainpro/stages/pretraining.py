"""The stages from the datasets' windows to a pretrained model."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.plan import ALLOW_PARTIAL, CORPUS
from brainpro.datasets.places import is_fetched
from brainpro.errors import BrainProError, some
from brainpro.evaluation.curves import plot_curves
from brainpro.stages.benchmark import checked_folds
from brainpro.stages.per_recording import for_use
from brainpro.store.index import HISTORY, INDEX, SEEN, read_index, write_table

VERSIONS = {"corpus": 1, "pretrained": 1}
CURVES = "loss.png"
_DAMAGE = ("truncated", "unreadable")


def corpus(
    workspace: Workspace, plan: Plan, windows: Mapping[str, Mapping[str, Artifact]]
) -> Artifact:
    """Join the corpus's datasets, given by name, and hold some recordings out."""
    parts = [for_use(windows[name], CORPUS) for name in sorted(plan.profile.corpus)]
    share, lacks = plan.profile.preprocessing.held_out, _lacks(workspace, plan, windows)

    def make(folder: Path) -> Summary:
        joined = pl.concat([read_index(part) for part in parts], how="diagonal")
        index = _hold_out(_without_copies(joined), share)
        write_table(folder / INDEX, index)
        train = index.filter(~pl.col("held_out"))
        return {
            "windows": len(train),
            "held_out_windows": len(index) - len(train),
            "copied_windows_dropped": len(joined) - len(index),
            "by_process": Counter(train["process"]),
            "by_dataset": Counter(train["dataset"]),
            **lacks,
        }

    identities = [part.identity for part in parts]
    inputs = {"version": VERSIONS["corpus"], "windows": identities, "held_out": share, **lacks}
    artifact = workspace.build(Recipe("corpus", inputs, make))

    # Fine-tuning checks both again, but this is before the hours of pretraining.
    plan.require_trained_branches(artifact.summary["by_process"])
    for name, benchmark in plan.benchmarks.items():
        if benchmark.dataset in plan.profile.corpus:
            checked_folds(workspace, plan, name, windows[benchmark.dataset], read_index(artifact))
    return artifact


def _lacks(
    workspace: Workspace, plan: Plan, windows: Mapping[str, Mapping[str, Artifact]]
) -> Summary:
    """What the corpus is short of, which the model then carries with it."""
    lacks = [f"all of {name}" for name in plan.left_out_of_corpus]
    for name in sorted(plan.profile.corpus):
        summary, dataset = windows[name][CORPUS].summary, plan.datasets[name]
        missing = [*summary.get("missing", [])]
        # A download was checked, so what is wrong with it is the publisher's, and no gap.
        if dataset.expect and not is_fetched(workspace, name, dataset):
            missing += [f"{n} {why}" for why, n in summary["set_aside"].items() if why in _DAMAGE]
        if missing:
            lacks.append(f"{name} ({some(missing, '; ', most=3)})")
    if lacks and not plan.profile.allow_partial:
        raise BrainProError(f"The corpus lacks {some(lacks)}. {ALLOW_PARTIAL}")
    return {"lacks": lacks} if lacks else {}


def _without_copies(index: pl.DataFrame) -> pl.DataFrame:
    file = pl.concat_str("dataset", "recording", separator="/")
    return index.filter(file == file.min().over("samples_digest"))


def _hold_out(index: pl.DataFrame, share: float) -> pl.DataFrame:
    """Hold out a share of each dataset's recordings of each process, chosen by their digests.

    The share is rounded down, so a process keeps its training data, but the largest group gives
    one recording at least.
    """
    groups = index.group_by("dataset", "process").agg(pl.col("samples_digest").unique().sort())
    largest_first = sorted(groups["samples_digest"].to_list(), key=lambda each: (-len(each), each))
    held = [digest for group in largest_first for digest in group[: int(share * len(group))]]
    if share and not held and len(largest_first[0]) > 1:
        held = largest_first[0][:1]
    return index.with_columns(held_out=pl.col("samples_digest").is_in(held))


def pretrained_model(
    workspace: Workspace, plan: Plan, corpus: Artifact, report: Report = print
) -> Artifact:
    """Pretrain on the corpus. The result is a model folder for `BrainPro.load`."""
    recipe = plan.profile.pretraining

    def make(folder: Path) -> Summary:
        from brainpro.training.pretrain import pretrain

        index = read_index(corpus)
        train, held_out = index.filter(~pl.col("held_out")), index.filter("held_out")
        model, history = pretrain(workspace.home, train, held_out, plan.model, recipe, report)
        model.save(folder)
        simulated = any(plan.datasets[name].simulate for name in plan.profile.corpus)
        write_table(folder / HISTORY, history)
        seen = index.select("dataset", "recording", "subject", "samples_digest", "held_out")
        write_table(folder / SEEN, seen.unique(maintain_order=True))
        plot_curves(history, folder / CURVES, simulated)
        last = history.row(-1, named=True)
        last_epoch = history.filter(epoch=recipe.epochs).select("reconstruction", "separation")
        return {
            "steps": last["step"],
            "epochs": recipe.epochs,
            **last_epoch.mean().row(0, named=True),
            "held_out_masked_error": last["held_out_masked_error"],
            "held_out_zero_fill_error": last["held_out_zero_fill_error"],
            "windows": len(train),
            "datasets": list(corpus.summary["by_dataset"]),
            "trained_branches": sorted(corpus.summary["by_process"]),
            "simulated": simulated,
            "corpus_lacks": corpus.summary.get("lacks", []),
        }

    inputs = {
        "version": VERSIONS["pretrained"],
        "corpus": corpus.name,
        "architecture": plan.model.core_architecture(),
        "processes": plan.model.core_processes(),
        "recipe": recipe,
    }
    return workspace.build(Recipe("pretrained", inputs, make))
