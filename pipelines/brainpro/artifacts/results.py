"""The folder `results/PROFILE`, which holds copies of a profile's newest results."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from brainpro.artifacts import Log, Workspace
from brainpro.artifacts.publishing import KEPT, Shelter, adopt, update_folder


def results_folder(workspace: Workspace, profile: str) -> Path:
    return workspace.home / "results" / profile


def decoder_folder(workspace: Workspace, profile: str, benchmark: str) -> Path:
    return results_folder(workspace, profile) / "decoders" / benchmark


def shelter_of(workspace: Workspace, profile: str, report: Log, within: str = "") -> Shelter:
    return Shelter(results_folder(workspace, profile) / KEPT / within, report)


def adopt_results(workspace: Workspace, folder: Path) -> None:
    adopt(workspace, folder, ["pretrained", "tables", "report"])


def publish(files: Iterable[Path], folder: Path) -> None:
    """Copy tables into any folder. If that would cost a file of the user's, none is copied."""
    if (results := folder.resolve().parent).name == "results":
        adopt_results(Workspace(results.parent), folder)
    update_folder({each.name: each.read_bytes() for each in sorted(files)}, folder)


def publishing(workspace: Workspace, profile: str) -> AbstractContextManager[object]:
    return workspace.lock(f"results-{profile}", str(results_folder(workspace, profile)))


def publish_ledger(workspace: Workspace, profile: str, file: Path, page: str, report: Log) -> None:
    with publishing(workspace, profile):
        shelter = shelter_of(workspace, profile, report, "ledgers")
        update_folder({file.name: page.encode()}, file.parent, shelter)


def ledger_file(workspace: Workspace, profile: str, name: str) -> Path:
    return results_folder(workspace, profile) / "ledgers" / f"{name}.md"
