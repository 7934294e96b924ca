"""In which datasets an id means the same person as in a benchmark's."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.dataset import Dataset
from brainpro.config.files import load
from brainpro.errors import BrainProError
from brainpro.stages.sources import root_of


def sharing_ids(
    workspace: Workspace, plan: Plan, tested: str, seen: pl.DataFrame
) -> tuple[list[str], list[str]]:
    """Of the datasets that a model has `seen`: those that do, and those that nothing defines.

    A model may have seen datasets that the profile no longer names, through `start_from`.
    """
    datasets, names = dict(plan.datasets), seen["dataset"].unique().sort().to_list()
    for name in set(names) - datasets.keys():
        with suppress(BrainProError):
            datasets[name] = load(Dataset, Path(plan.project), "datasets", name)
    plan = plan.model_copy(update={"datasets": datasets})
    tested_root = root_of(workspace, plan, tested).resolve()

    def shares(name: str) -> bool:
        root = root_of(workspace, plan, name).resolve()
        if root.is_relative_to(tested_root) or tested_root.is_relative_to(root):
            return not _are_two_releases(datasets[name], datasets[tested])
        # It may have been in the tested folder when the model saw it.
        files = seen.filter(dataset=name)["recording"].drop_nulls()
        return any((tested_root / file).exists() and not (root / file).exists() for file in files)

    undefined = [name for name in names if name not in datasets]
    return [name for name in names if name in datasets and shares(name)], undefined


def _are_two_releases(one: Dataset, other: Dataset) -> bool:
    differ = one.files != other.files and one.citation != other.citation
    return bool(one.expect and other.expect and differ)
