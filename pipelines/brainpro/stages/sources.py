"""The first stage: a dataset's files are downloaded, simulated or found, and then listed."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace, write_atomically
from brainpro.config import Plan
from brainpro.config.dataset import Simulation
from brainpro.config.files import find
from brainpro.datasets.choice import choose
from brainpro.datasets.companions import Folder, walk
from brainpro.datasets.download import download_folder, fetch, read_checksums
from brainpro.datasets.inventory import tables_of
from brainpro.datasets.recordings import Recording, content_digest, write_listing
from brainpro.errors import SetAsideError
from brainpro.ledger.accounts import NO_CLASS
from brainpro.parallel import default_workers
from brainpro.stages.per_recording import report_set_aside

VERSIONS = {"simulation": 1, "raw": 2}


def raw(workspace: Workspace, plan: Plan, name: str, report: Report = print) -> Artifact:
    """List the recordings of dataset `name` that the plan uses, with a digest of each."""
    dataset, known = plan.datasets[name], remembered_digests(workspace, name)
    if dataset.simulate:
        workspace.build(_simulation(name, dataset.simulate, dataset.mains))
    root = root_of(workspace, plan, name)

    if dataset.download:
        listing = dataset.download.checksums.removesuffix(".sha256")
        checksums = read_checksums(find(Path(plan.project), "checksums", listing, (".sha256",)))
        url, folder = dataset.download.url, Folder(root, checksums)
        if tables := tables_of(dataset, folder):
            fetch(workspace, url, {path: checksums[path] for path in tables}, known, report)
        chosen = choose(plan, name, folder)
        files = [file for recording in chosen if not recording.reason for file in recording.files]
        fetch(workspace, url, {path: checksums[path] for path in files}, known, report)
    else:
        chosen = choose(plan, name, Folder(root, walk(root)))

    def with_digest(recording: Recording) -> Recording:
        if recording.reason:
            return recording
        try:
            files = [root / file for file in recording.files]
            return replace(recording, digest=content_digest(files, known))
        except SetAsideError as why:
            return recording.set_aside(why)

    with ThreadPoolExecutor(default_workers()) as threads:
        recordings = list(threads.map(with_digest, chosen))
    write_atomically(_digests(workspace, name), to_json(known))
    set_aside = [each for each in recordings if each.reason not in ("", NO_CLASS)]
    report_set_aside(set_aside, report)

    def make(folder: Path) -> Summary:
        write_listing(folder, recordings)
        used = [recording for recording in recordings if not recording.reason]
        return {
            "recordings": len(used),
            "subjects": len({recording.subject for recording in used}),
            "set_aside": Counter(recording.reason for recording in set_aside),
            "files_in_no_class": [each.name for each in recordings if each.reason == NO_CLASS],
        }

    inputs = {"version": VERSIONS["raw"], "recordings": recordings}
    return workspace.build(Recipe(f"raw/{name}", inputs, make))


def _digests(workspace: Workspace, name: str) -> Path:
    return workspace.home / "digests" / f"{name}.json"


def remembered_digests(workspace: Workspace, name: str) -> dict[str, Any]:
    file = _digests(workspace, name)
    return json.loads(file.read_bytes()) if file.exists() else {}


def root_of(workspace: Workspace, plan: Plan, name: str) -> Path:
    """The folder that a dataset's recording names are relative to."""
    dataset = plan.datasets[name]
    if dataset.simulate:
        return workspace.home / _simulation(name, dataset.simulate, dataset.mains).name
    if dataset.download:
        return download_folder(workspace, dataset.download.url)
    return dataset.folder_from(Path(plan.project))


def _simulation(name: str, settings: Simulation, mains: int | None) -> Recipe:
    def make(folder: Path) -> Summary:
        from brainpro.datasets.simulator import simulate

        simulate(folder, settings, mains)
        return {"simulated": True}

    inputs = {"version": VERSIONS["simulation"], "settings": settings, "mains": mains}
    return Recipe(f"simulated/{name}", inputs, make)
