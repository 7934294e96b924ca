"""In which datasets an id means the same person as in a benchmark's."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from brainpro.artifacts import Workspace
from brainpro.config import Plan
from brainpro.config.dataset import Dataset
from brainpro.config.files import load
from brainpro.datasets.downloads.listing import pinned_checksums
from brainpro.datasets.recordings import remembered_sha256
from brainpro.errors import BrainProError
from brainpro.stages.sources import remembered_digests, root_of


def sharing_ids(
    workspace: Workspace, plan: Plan, tested: str, recordings: set[str], seen: pl.DataFrame
) -> tuple[list[str], list[str]]:
    """Of the datasets that a model has `seen`: those that do, and those that nothing defines.

    A model may have seen datasets that the profile no longer names, through `start_from`.
    """
    datasets, names = dict(plan.datasets), seen["dataset"].unique().sort().to_list()
    for name in set(names) - datasets.keys():
        with suppress(BrainProError):
            datasets[name] = load(Dataset, Path(plan.project), "datasets", name)
    plan = plan.model_copy(update={"datasets": datasets})
    unresolved = root_of(workspace, plan, tested)
    tested_root = unresolved.resolve()
    known = remembered_digests(workspace, tested)

    def holds_published_files(dataset: Dataset) -> bool:
        """As when someone adds their own copy of a public dataset, under another name."""
        if not (
            dataset.download and (pinned := pinned_checksums(Path(plan.project), dataset.download))
        ):
            return False
        files = (file for each in recordings if (file := unresolved / each).is_file())
        published = set(pinned.values())
        return any(f"sha256:{remembered_sha256(file, known)}" in published for file in files)

    def shares(name: str) -> bool:
        root = root_of(workspace, plan, name).resolve()
        if root.is_relative_to(tested_root) or tested_root.is_relative_to(root):
            return not _are_two_releases(datasets[name], datasets[tested])
        if holds_published_files(datasets[name]):
            return True
        # It may have been in the tested folder when the model saw it.
        files = seen.filter(dataset=name)["recording"].drop_nulls()
        return any((tested_root / file).exists() and not (root / file).exists() for file in files)

    undefined = [name for name in names if name not in datasets]
    return [name for name in names if name in datasets and shares(name)], undefined


def _are_two_releases(one: Dataset, other: Dataset) -> bool:
    differ = one.files != other.files and one.citation != other.citation
    return bool(one.expect and other.expect and differ)
