"""The `montage` stage, which maps each recording's electrodes to the template's sites."""

from collections import Counter
from functools import partial
from pathlib import Path

from pydantic_core import to_json

from brainpro.artifacts import Artifact, Log, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.headset import headset_named, own_headsets
from brainpro.config.paths import NAME_THEIR_HEADSET, ending_of
from brainpro.config.selection import canonical
from brainpro.datasets.recordings import Recording, read_listing, write_listing
from brainpro.errors import BrainProError, abbreviate
from brainpro.stages.prepare.dataset_files import DatasetFiles, RecordingFiles
from brainpro.stages.prepare.per_recording import StageResult, Work, each_recording, gather
from brainpro.store.index import CHANNELS


def montage(
    workspace: Workspace, plan: Plan, name: str, raw: Artifact, report: Log = print
) -> Artifact:
    """Open each recording, check its unit, and map its working electrodes to the template."""
    dataset = DatasetFiles(workspace, plan, name)
    _require_known_caps_and_headsets(plan, name)
    headsets = own_headsets(Path(plan.project))

    def work(recording: Recording) -> Work:
        files = dataset.files(recording)
        inputs: Summary = {
            "content": recording.digest,
            "events": recording.events,  # which may not fit it
            "endings": [ending_of(file) for file in recording.files],
            "reading": files.reading.model_dump(exclude={"mains"}, exclude_none=True),
        }
        if headsets and (files.reading.headset or inputs["endings"][0] in NAME_THEIR_HEADSET):
            inputs["headsets"] = headsets
        if files.reading.reader:  # which may take labels from them
            inputs["fields"] = recording.fields
        return inputs, partial(_map, files)

    done = each_recording(workspace, "montage", name, read_listing(raw), work, report)

    def make(folder: Path) -> Summary:
        _require_renamed(plan, name, done)
        write_listing(folder, done.recordings)
        caps = Counter(" ".join(sites) for sites in done.summaries("sites").values())
        left_out = done.summaries("left_out").values()
        return {
            "recordings": len(done.artifacts),
            "fewest_sites": min((len(cap.split()) for cap in caps), default=0),
            "most_sites": max((len(cap.split()) for cap in caps), default=0),
            "recordings_by_cap": caps,
            "channels_left_out": Counter(f"{k}: {v}" for each in left_out for k, v in each.items()),
        }

    return gather(workspace, "montage", name, done, make)


def _require_known_caps_and_headsets(plan: Plan, name: str) -> None:
    dataset = plan.datasets[name]
    try:
        for each in (dataset, *dataset.overrides):
            if each.headset:
                headset_named(Path(plan.project), each.headset)
            if each.cap:
                from brainpro.datasets.positions import cap_positions

                cap_positions(each.cap)
    except BrainProError as error:
        raise BrainProError(f"{plan.file('datasets', name)}: {error}") from None


def _require_renamed(plan: Plan, name: str, done: StageResult) -> None:
    """Refuse a label under `channels` that no recording has, as it is probably misspelt."""
    wanted, present = plan.datasets[name].channels, done.summaries("names").values()
    if isinstance(wanted, dict) and present:
        labels = {canonical(label): label for names in present for label in names}
        if absent := [label for label in wanted if canonical(label) not in labels]:
            raise BrainProError(
                f"{plan.file('datasets', name)}: channels: no recording has {abbreviate(absent)}. "
                f"Choose from: {abbreviate(labels.values(), most=80)}."
            )


def _map(files: RecordingFiles, folder: Path) -> Summary:
    from brainpro.preprocess.screening import screen

    source = files.open()
    found = screen(source, files.reading)
    if found.problem:
        found.problem.seconds = source.seconds
        raise found.problem
    (folder / CHANNELS).write_bytes(to_json(found.channels, indent=1))
    return {
        "seconds": source.seconds,
        "names": source.names,
        "notes": source.notes,
        "sites": sorted(channel.site for channel in found.channels if channel.site),
        "left_out": {each.name: each.reason for each in found.channels if not each.site},
    }
