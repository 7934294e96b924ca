"""A protocol's windows against the counts that its benchmark declares."""

from dataclasses import dataclass

import polars as pl

from brainpro.artifacts import Artifact
from brainpro.config.benchmark import ROLES, Benchmark
from brainpro.errors import BrainProError
from brainpro.evaluation.protocols import folds_for
from brainpro.store.index import read_index


@dataclass(frozen=True)
class Difference:
    text: str
    is_confirmed: bool = True

    def __str__(self) -> str:
        return self.text + ("" if self.is_confirmed else " (an unconfirmed figure)")


def counts_of(benchmark: Benchmark, protocol: str, windows: Artifact) -> dict[str, int]:
    """Count what is in any split. Under cross-validation the splits are the first fold's."""
    index = read_index(windows)
    fold = folds_for(benchmark, benchmark.protocols[protocol], windows)[0]
    splits = {role: fold.windows(index, role) for role in ROLES}
    used = pl.concat(splits.values())
    return {role: len(each) for role, each in splits.items()} | {
        "windows": len(used),
        "recordings": used["recording"].n_unique(),
        "subjects": used["subject"].n_unique(),
    }


def compare_counts(benchmark: Benchmark, protocol: str, windows: Artifact) -> list[Difference]:
    if not (expect := benchmark.protocols[protocol].expect):
        return []
    try:
        built = counts_of(benchmark, protocol, windows)
    except BrainProError as error:
        return [Difference(str(error))]
    return [
        Difference(
            f"{built[kind]:,} {kind}{' windows' if kind in ROLES else ''}, not {stated:,}",
            kind not in expect.unconfirmed,
        )
        for kind, stated in expect.stated.items()
        if built[kind] != stated
    ]
