"""A benchmark's folds, and the checks that they pass before anything is trained."""

from collections.abc import Mapping

import polars as pl

from brainpro.artifacts import Artifact, Workspace
from brainpro.config import Plan
from brainpro.config.benchmark import ROLES
from brainpro.errors import BrainProError
from brainpro.evaluation.leakage import require_apart, require_no_test_copies, require_unseen
from brainpro.evaluation.protocols import Fold, folds_for, require_usable, with_targets
from brainpro.evaluation.retests import require_enough_trials, without_electrodes
from brainpro.stages.people import sharing_ids
from brainpro.stages.per_recording import for_use
from brainpro.store.index import read_index


def checked_folds(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    corpus: pl.DataFrame,
) -> dict[str, list[Fold]]:
    """Each protocol's folds, once it is sure that nothing tested was trained on."""
    dataset = plan.benchmarks[name].dataset
    used = (read_index(for_use(windows, use)) for use in plan.uses(name).values())
    recordings = {each for index in used for each in index["recording"].unique()}
    same_ids, undefined = sharing_ids(workspace, plan, dataset, recordings, corpus)
    folds: dict[str, list[Fold]] = {}
    for protocol, use in plan.uses(name).items():
        benchmark, data = plan.benchmarks[name].under(protocol), for_use(windows, use)
        split, index = benchmark.protocols[protocol], read_index(data)
        try:
            folds[protocol] = folds_for(benchmark, split, data)
            require_usable(benchmark, folds[protocol], index)
            index = with_targets(benchmark, index)
            tested = pl.concat(fold.windows(index, "test") for fold in folds[protocol])
            require_unseen(tested, corpus, same_ids, undefined)
            for fold in folds[protocol]:
                splits = {role: fold.windows(index, role) for role in ROLES}
                require_apart(splits, benchmark.windows.seconds, split.within_subject)
                require_no_test_copies(splits.pop("test"), pl.concat(splits.values()))
            for share in plan.studies(name).dropped_electrodes:
                without_electrodes(workspace.home, tested, share)
            if (trials := plan.studies(name).calibration) and not split.within_subject:
                require_enough_trials(benchmark, tested, max(trials))
        except BrainProError as error:
            raise BrainProError(f"Benchmark {name}, {protocol} protocol: {error}") from None
    return folds
