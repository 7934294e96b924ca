"""Where a dataset's files lie: in the user's folder, among those supplied, or in the downloads."""

from pathlib import Path

from brainpro.artifacts import Workspace
from brainpro.config.dataset import Dataset
from brainpro.datasets.downloads.web import download_folder


def supplied_folder(workspace: Workspace, name: str) -> Path:
    return workspace.home / "supplied" / name


def is_fetched(workspace: Workspace, name: str, dataset: Dataset) -> bool:
    """Return whether a dataset is downloaded. A supplied copy, or a link to one, prevents it."""
    own = supplied_folder(workspace, name)
    return bool(dataset.download) and not (own.is_symlink() or any(own.glob("[!.]*")))


def folder_of(workspace: Workspace, project: Path, name: str, dataset: Dataset) -> Path:
    if dataset.folder is not None:
        return dataset.folder_from(project)
    if dataset.download and is_fetched(workspace, name, dataset):
        return download_folder(workspace, dataset.download.url)
    return supplied_folder(workspace, name)
