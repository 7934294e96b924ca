"""A benchmark's folds, and the checks that they pass before anything is trained."""

from collections.abc import Mapping

import polars as pl

from brainpro.artifacts import Artifact, Workspace
from brainpro.artifacts.upstream import for_use
from brainpro.config import Plan
from brainpro.config.benchmark import ROLES
from brainpro.errors import BrainProError
from brainpro.evaluation.confounds import require_alike_bands
from brainpro.evaluation.leakage import (
    copies_among,
    require_apart,
    require_no_copies,
    require_unseen,
)
from brainpro.evaluation.protocols import (
    Fold,
    folds_for,
    require_usable,
    with_few_people,
    with_targets,
)
from brainpro.evaluation.retests import require_enough_trials, without_electrodes
from brainpro.stages.checks.subjects import traced
from brainpro.store.index import read_index
from brainpro.store.integrity import bands_in
from brainpro.store.seen import read_signatures


def checked_folds(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    corpus: pl.DataFrame,
) -> dict[str, list[Fold]]:
    """Return each protocol's folds, and raise if anything that is tested was trained on."""
    dataset = plan.benchmarks[name].dataset
    prepared = {use: _recordings_of(for_use(windows, use)) for use in plan.uses(name).values()}
    everyone = pl.concat(prepared.values()).unique(["recording", "subject"], maintain_order=True)
    seen, copies = traced(workspace, plan, dataset, everyone, corpus), copies_among(everyone)
    folds: dict[str, list[Fold]] = {}
    for protocol, use in plan.uses(name).items():
        benchmark, data = plan.benchmarks[name].under(protocol), for_use(windows, use)
        split, index = benchmark.protocols[protocol], read_index(data)
        try:
            folds[protocol] = folds_for(benchmark, split, data)
            require_usable(benchmark, folds[protocol], index)
            if not plan.datasets[dataset].expect:  # a published task is taken as it is
                require_alike_bands(index, bands_in(workspace, index), benchmark.filter)
            index = with_targets(benchmark, index, folds[protocol])
            tested = pl.concat(fold.windows(index, "test") for fold in folds[protocol])
            require_unseen(tested, seen)
            for fold in folds[protocol]:
                splits = {role: fold.windows(index, role) for role in ROLES}
                require_apart(splits, benchmark.windows.seconds, split.within_subject)
                require_no_copies(splits, copies, benchmark.keep_copies)
            for share in plan.studies(name).dropped_electrodes:
                without_electrodes(workspace.home, tested, share)
            if (trials := plan.studies(name).calibration) and not split.within_subject:
                require_enough_trials(benchmark, tested, max(trials))
            for count in [] if split.within_subject else plan.studies(name).training_people:
                for fold in folds[protocol]:
                    with_few_people(fold, index, count, plan.validates(name, protocol))
        except BrainProError as error:
            raise BrainProError(f"Benchmark {name}, {protocol} protocol: {error}") from None
    return folds


def _recordings_of(windows: Artifact) -> pl.DataFrame:
    """List the recordings with their signatures, which windows from before 0.7.0 lack."""
    names = ["recording", "subject", "samples_digest"]
    if len(signatures := read_signatures(windows.path)):
        return signatures.select(*names, "signature")
    recordings = read_index(windows).select(names).unique(maintain_order=True)
    return recordings.with_columns(signature=pl.lit(None, pl.Binary))
