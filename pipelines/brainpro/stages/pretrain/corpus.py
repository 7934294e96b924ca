"""The stage that joins the datasets' windows into a corpus.

Its decisions are about recordings. Windows only pass through, so memory does not grow with them.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, BuildSpec, Summary, Workspace
from brainpro.artifacts.kinds import KINDS
from brainpro.artifacts.latest import read_note
from brainpro.artifacts.upstream import for_use
from brainpro.config import Plan
from brainpro.config.plan import ALLOW_PARTIAL, CORPUS
from brainpro.datasets.places import is_fetched
from brainpro.datasets.watching import sources_of
from brainpro.errors import BrainProError, abbreviate
from brainpro.stages.checks.folds import checked_folds
from brainpro.stages.checks.windows import Uses, require_passed
from brainpro.stages.pretrain.start_from import earlier_model, seen_by
from brainpro.store.index import (
    INDEX,
    index_of,
    read_in_parts,
    write_in_parts,
)
from brainpro.store.seen import CONTENT, SIGNATURES, as_seen, read_signatures

# A dataset with this many recordings of a process can spare one, whatever its share comes to.
ENOUGH_TO_SPARE_ONE = 4
_FILE = ["dataset", "recording"]
_DAMAGE = ("truncated", "unreadable")


def corpus(workspace: Workspace, plan: Plan, windows: Mapping[str, Uses]) -> Artifact:
    """Join the datasets' windows into a corpus, and raise if a benchmark on them would leak.

    `predictions` checks every benchmark again, but this comes before the hours of pretraining.
    """
    artifact = join_windows(workspace, plan, windows)
    tested = {k: v.dataset for k, v in plan.benchmarks.items() if v.dataset in plan.profile.corpus}
    _require_no_leak(workspace, plan, artifact, {k: windows[v] for k, v in tested.items()})
    return artifact


def join_windows(workspace: Workspace, plan: Plan, windows: Mapping[str, Uses]) -> Artifact:
    """Check each dataset's windows, join them, and hold some recordings out."""
    for name in plan.profile.corpus:
        require_passed(workspace, plan, name, windows[name])
    parts = [for_use(windows[name], CORPUS) for name in sorted(plan.profile.corpus)]
    share, lacks = plan.profile.preprocessing.held_out, _lacks(workspace, plan, windows)
    earlier = earlier_model(workspace, plan)

    def make(folder: Path) -> Summary:
        found = _recordings_of(parts, "process")
        seen = seen_by(earlier).filter(held_out=False)
        kept = _hold_out(_without_copies(found), share, set(seen["samples_digest"]))
        write_in_parts(folder / INDEX, _windows_of(parts, kept))
        signatures = (read_signatures(p.path).join(kept, _FILE, how="semi") for p in parts)
        write_in_parts(folder / SIGNATURES, signatures)
        train = kept.filter(held_out=False)

        def count_by(column: str) -> dict[str, int]:
            return dict(train.group_by(column, maintain_order=True).agg(pl.sum("windows")).rows())

        return {
            "windows": train["windows"].sum(),
            "held_out_windows": kept.filter("held_out")["windows"].sum(),
            "copied_windows_dropped": int(found["windows"].sum()) - int(kept["windows"].sum()),
            "by_process": count_by("process"),
            "by_dataset": count_by("dataset"),
            **lacks,
        }

    inputs = {
        "version": KINDS["corpus"].version,
        "windows": [part.identity for part in parts],
        "held_out": share,
        "earlier": earlier and earlier.identity,
        **lacks,
    }
    artifact = workspace.build(BuildSpec("corpus", inputs, make))
    before = earlier.summary["trained_branches"] if earlier else []
    plan.require_trained_branches({*artifact.summary["by_process"], *before})
    return artifact


def recordings_behind(corpus: Artifact, earlier: Artifact | None) -> pl.DataFrame:
    """List what a model will have seen. A recording is `held_out` if no ancestor trained on it."""
    content = read_signatures(corpus.path).select(*_FILE, *CONTENT)
    own = _recordings_of([corpus], "held_out").join(content, _FILE, "left", maintain_order="left")
    joined = pl.concat([as_seen(own.with_columns(origin=pl.lit(corpus.name))), seen_by(earlier)])
    columns = [*_FILE, "subject", "samples_digest"]
    # An earlier dataset that has a recording of this corpus, under the same names, is this one.
    is_own = pl.col("origin").eq_missing(corpus.name).any().over(columns)
    joined = joined.with_columns(is_own=is_own).with_columns(
        origin=pl.when(pl.col("is_own").any().over("origin", "dataset"))
        .then(pl.lit(corpus.name))
        .otherwise("origin")
    )
    facts = pl.col("held_out").all(), pl.col("origin", *CONTENT).first()
    return joined.group_by(columns, maintain_order=True).agg(facts)


def _recordings_of(parts: Sequence[Artifact], also: str) -> pl.DataFrame:
    columns = [*_FILE, "subject", "samples_digest", also]
    counts: Counter[tuple[object, ...]] = Counter()
    # As plain values, since a few rows of a table would keep all its text in memory.
    for part in parts:
        for rows in read_in_parts(part.path / INDEX, columns):
            for *facts, windows in rows.group_by(columns, maintain_order=True).len().iter_rows():
                counts[tuple(facts)] += windows
    found = [(*facts, windows) for facts, windows in counts.items()]
    return pl.DataFrame(found, [*columns, "windows"], orient="row")


def _windows_of(parts: Sequence[Artifact], recordings: pl.DataFrame) -> Iterator[pl.DataFrame]:
    sides = recordings.select(*_FILE, "held_out")
    for part in parts:
        for rows in read_in_parts(part.path / INDEX):
            whole = pl.concat([index_of([]), rows], how="diagonal")  # older ones lack columns
            yield whole.join(sides, _FILE, maintain_order="left")


def _lacks(workspace: Workspace, plan: Plan, windows: Mapping[str, Uses]) -> Summary:
    """List what the corpus is short of, and raise unless `allow_partial` permits that."""
    lacks = [f"all of {name}" for name in plan.left_out_of_corpus]
    for name in sorted(plan.profile.corpus):
        summary, dataset = windows[name][CORPUS].summary, plan.datasets[name]
        missing = [*summary.get("missing", [])]
        # A download was checked, so what is wrong with it is the publisher's, and no gap.
        if dataset.expect and not is_fetched(workspace, name, dataset):
            missing += [f"{n} {why}" for why, n in summary["set_aside"].items() if why in _DAMAGE]
        if missing:
            lacks.append(f"{name} ({abbreviate(missing, '; ', most=3)})")
    if lacks and not plan.profile.allow_partial:
        raise BrainProError(f"The corpus lacks {abbreviate(lacks)}. {ALLOW_PARTIAL}")
    return {"lacks": lacks} if lacks else {}


def _without_copies(index: pl.DataFrame) -> pl.DataFrame:
    file = pl.concat_str("dataset", "recording", separator="/")
    return index.filter(file == file.min().over("samples_digest"))


def _hold_out(recordings: pl.DataFrame, share: float, trained: Collection[str]) -> pl.DataFrame:
    """Hold out a share of each dataset's recordings of each process, chosen by their digests.

    The share is rounded down, so a process keeps its training data. But each dataset that can
    spare one gives one, and failing that the largest group. None of `trained` is chosen.
    """
    groups = recordings.group_by("dataset", "process").agg(pl.col("samples_digest").sort())
    largest_first = sorted(
        groups.select("dataset", "samples_digest").rows(), key=lambda row: (-len(row[1]), row[1])
    )
    held: list[str] = []
    served = set()
    for dataset, digests in largest_first if share else []:
        enough = ENOUGH_TO_SPARE_ONE if held else 2
        at_least = dataset not in served and len(digests) >= enough
        count = max(int(share * len(digests)), at_least)
        if chosen := [each for each in digests if each not in trained][:count]:
            held += chosen
            served.add(dataset)
    return recordings.with_columns(held_out=pl.col("samples_digest").is_in(held))


def require_no_known_leak(
    workspace: Workspace, plan: Plan, corpus: Artifact, benchmarks: Iterable[str]
) -> None:
    """Check those of `benchmarks` for leaks whose windows are prepared and up to date."""
    prepared = {}
    for name in benchmarks:
        dataset = plan.benchmarks[name].dataset
        note = read_note(workspace, plan.name, f"windows/{dataset}")
        if note and note.sources == sources_of(workspace, plan, dataset).stamp:
            windows = {use: found for use, k in note.by_use.items() if (found := workspace.find(k))}
            if len(windows) == len(note.by_use):
                prepared[name] = windows
    _require_no_leak(workspace, plan, corpus, prepared)


def _require_no_leak(
    workspace: Workspace, plan: Plan, corpus: Artifact, by_benchmark: Mapping[str, Uses]
) -> None:
    if by_benchmark:
        seen = recordings_behind(corpus, earlier_model(workspace, plan))
        for name, windows in by_benchmark.items():
            checked_folds(workspace, plan, name, windows, seen)
