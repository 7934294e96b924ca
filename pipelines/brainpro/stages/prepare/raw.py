"""The first stage: a dataset's files are downloaded, simulated or found, and then listed."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from brainpro.artifacts import Artifact, BuildSpec, Log, Summary, Workspace, write_atomically
from brainpro.artifacts.kinds import KINDS
from brainpro.artifacts.parallel import default_workers
from brainpro.config import Plan
from brainpro.config.dataset import Simulation
from brainpro.config.reading import AUTO, Mains
from brainpro.datasets.availability import availability_in
from brainpro.datasets.choice import choose
from brainpro.datasets.downloads import Remote, fetch
from brainpro.datasets.layout import tables_of
from brainpro.datasets.ledger import NO_CLASS
from brainpro.datasets.places import folder_of, is_fetched
from brainpro.datasets.recordings import Recording, content_digest, write_listing
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.stages.prepare.per_recording import report_notes, report_set_aside


def raw(workspace: Workspace, plan: Plan, name: str, report: Log = print) -> Artifact:
    """List the recordings of dataset `name` that the plan uses, with a digest of each."""
    dataset, known = plan.datasets[name], remembered_digests(workspace, name)
    if dataset.simulate:
        workspace.build(_simulation(name, dataset.simulate, dataset.mains))
    root = root_of(workspace, plan, name)

    if is_fetched(workspace, name, dataset):
        try:
            chosen = _fetched(workspace, plan, name, known, report)
        finally:  # so that finished files need not be read again
            remember_digests(workspace, name, known)
    else:
        found = availability_in(workspace, plan, name)
        if found.state == "missing":
            raise BrainProError(f"Dataset {name} is missing. {found.advice}")
        chosen = choose(plan, name, found.listed or Folder(root, walk(root)))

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
    remember_digests(workspace, name, known)
    set_aside = [each for each in recordings if each.reason not in ("", NO_CLASS)]
    report_set_aside(set_aside, report)
    report_notes([each for each in recordings if each.reason != NO_CLASS], report)

    def make(folder: Path) -> Summary:
        write_listing(folder, recordings)
        used = [recording for recording in recordings if not recording.reason]
        return {
            "recordings": len(used),
            "subjects": len({recording.subject for recording in used}),
            "set_aside": Counter(recording.reason for recording in set_aside),
            "files_in_no_class": [each.name for each in recordings if each.reason == NO_CLASS],
        }

    inputs = {"version": KINDS["raw"].version, "recordings": recordings}
    return workspace.build(BuildSpec(f"raw/{name}", inputs, make))


def _fetched(
    workspace: Workspace, plan: Plan, name: str, known: dict[str, Any], report: Log
) -> list[Recording]:
    dataset = plan.datasets[name]
    remote = Remote(workspace, Path(plan.project), dataset)
    remote.list_online()
    if remote.settings.archives:
        if not (archives := remote.archives(plan.cuts(name).values())):
            raise BrainProError(
                f"{plan.file('datasets', name)}: no file that is selected fits `archives`. The "
                f"publisher lists {abbreviate(remote.files)}."
            )
        fetch(remote, archives, known, report)
        return choose(plan, name, remote.unpacked(archives))
    folder = remote.listed()
    fetch(remote, tables_of(dataset, folder), known, report)
    chosen = choose(plan, name, folder)
    fetch(remote, (f for each in chosen if not each.reason for f in each.files), known, report)
    return chosen


def _digests(workspace: Workspace, name: str) -> Path:
    return workspace.home / "digests" / f"{name}.json"


def remember_digests(workspace: Workspace, name: str, known: dict[str, Any]) -> None:
    write_atomically(_digests(workspace, name), to_json(known))


def remembered_digests(workspace: Workspace, name: str) -> dict[str, Any]:
    try:
        return json.loads(_digests(workspace, name).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def root_of(workspace: Workspace, plan: Plan, name: str) -> Path:
    """Return the folder that a dataset's recording names are relative to."""
    dataset = plan.datasets[name]
    if dataset.simulate:
        return workspace.home / _simulation(name, dataset.simulate, dataset.mains).name
    return folder_of(workspace, Path(plan.project), name, dataset)


def _simulation(name: str, settings: Simulation, given: Mains) -> BuildSpec:
    mains = None if given == AUTO else given

    def make(folder: Path) -> Summary:
        from brainpro.datasets.simulator import simulate

        simulate(folder, settings, mains)
        return {"simulated": True}

    inputs = {"version": KINDS["simulated"].version, "settings": settings, "mains": mains}
    return BuildSpec(f"simulated/{name}", inputs, make)
