"""The first stage: a dataset's files are downloaded, simulated or found, and then listed."""

import json
from pathlib import Path, PurePosixPath

from pydantic_core import to_json

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace, write_atomically
from brainpro.config import Plan
from brainpro.config.dataset import SUFFIXES, Dataset, Simulation
from brainpro.config.files import find
from brainpro.datasets.download import download_folder, fetch, read_checksums
from brainpro.datasets.recordings import Recording, choose, content_digest, write_listing
from brainpro.errors import BrainProError, some

VERSIONS = {"simulation": 1, "raw": 1}


def raw(workspace: Workspace, plan: Plan, name: str, report: Report = print) -> Artifact:
    """List the recordings of dataset `name` that the plan uses, with a digest of each."""
    dataset = plan.datasets[name]
    memory = workspace.home / "digests" / f"{name}.json"
    known = json.loads(memory.read_bytes()) if memory.exists() else {}
    if dataset.simulate:
        workspace.build(_simulation(name, dataset.simulate, dataset.mains))
    root = root_of(workspace, plan, name)

    if dataset.download:
        listing = dataset.download.checksums.removesuffix(".sha256")
        checksums = read_checksums(find(Path(plan.project), "checksums", listing, (".sha256",)))
        paths = list(checksums)
    else:
        paths = _walk(root)
    chosen, classless = choose(dataset, paths, plan.cuts(name))
    if dataset.download:
        stems = {PurePosixPath(path).with_suffix("") for path in chosen}
        wanted = {p: checksums[p] for p in paths if PurePosixPath(p).with_suffix("") in stems}
        fetch(workspace, dataset.download.url, wanted, known, report)
    else:
        _require_all_accounted_for(name, dataset, paths)

    recordings = [
        Recording(path, fields, content_digest(root / path, known))
        for path, fields in chosen.items()
    ]
    write_atomically(memory, to_json(known))

    def make(folder: Path) -> Summary:
        write_listing(folder, recordings)
        return {
            "recordings": len(recordings),
            "subjects": len({recording.subject for recording in recordings}),
            "files_in_no_class": classless,
        }

    inputs = {"version": VERSIONS["raw"], "recordings": recordings, "classless": classless}
    return workspace.build(Recipe(f"raw/{name}", inputs, make))


def root_of(workspace: Workspace, plan: Plan, name: str) -> Path:
    """The folder that a dataset's recording names are relative to."""
    dataset = plan.datasets[name]
    if dataset.simulate:
        return workspace.home / _simulation(name, dataset.simulate, dataset.mains).name
    if dataset.download:
        return download_folder(workspace, dataset.download.url)
    return plan.project / Path(dataset.folder or "").expanduser()


def _simulation(name: str, settings: Simulation, mains: int | None) -> Recipe:
    def make(folder: Path) -> Summary:
        from brainpro.datasets.simulator import simulate

        simulate(folder, settings, mains)
        return {"simulated": True}

    inputs = {"version": VERSIONS["simulation"], "settings": settings, "mains": mains}
    return Recipe(f"simulated/{name}", inputs, make)


def _walk(root: Path) -> list[str]:
    """Files below `root`, through links too, without hidden ones such as macOS's `._` twins."""
    if not root.is_dir():
        raise BrainProError(f"The dataset's folder {root} does not exist.")
    paths = []
    for entry in root.iterdir():
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            paths += [f"{entry.name}/{path}" for path in _walk(entry)]
        else:
            paths.append(entry.name)
    return paths


def _require_all_accounted_for(name: str, dataset: Dataset, paths: list[str]) -> None:
    """A misspelt file name must not lose a recording without a word."""
    strays = [
        path
        for path in sorted(paths)
        if path.lower().endswith(SUFFIXES)
        and not (dataset.fields_of(path) or dataset.excludes(path))
    ]
    if strays:
        raise BrainProError(
            f"These recordings do not fit `files: {dataset.files}`: {some(strays)}. Rename them, "
            f"or list them under `exclude` in configs/datasets/{name}.yaml."
        )
