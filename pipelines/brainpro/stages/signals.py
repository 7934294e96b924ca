"""The stages from listed recordings to mapped, filtered signals."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from brainpro.artifacts import Artifact, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.cut import Cut
from brainpro.config.headset import headset_named, own_headsets
from brainpro.config.paths import NAME_THEIR_HEADSET, ending_of
from brainpro.config.reading import AUTO, Reading
from brainpro.config.selection import canonical
from brainpro.datasets.choice import for_cut
from brainpro.datasets.recordings import (
    Event,
    Recording,
    content_digest,
    largest_file,
    read_listing,
    within,
    write_listing,
)
from brainpro.errors import BrainProError, some
from brainpro.stages.per_recording import Done, Work, each_recording, gather
from brainpro.stages.sources import remembered_digests, root_of

if TYPE_CHECKING:
    from brainpro.datasets.readers import Source

CHANNELS = "channels.json"
_SHAPES_THE_SIGNAL = {"keep_faults", "average_reference", "ica_eog"}


@dataclass(frozen=True)
class _Files:
    """All that a worker needs to open one recording."""

    recording: Recording
    paths: list[Path]
    reading: Reading
    known: dict[str, Any]
    project: Path

    def open(self) -> "Source":
        from brainpro.datasets.readers import open_source

        # Otherwise the new content would be stored under the old one's fingerprint.
        if content_digest(self.paths, self.known) != self.recording.digest:
            raise BrainProError("it has changed since it was listed. Run `brainpro run` again.")
        events, fields = self.recording.events, self.recording.fields
        return open_source(self.paths, self.reading, events, fields, self.project)


class DatasetFiles:
    def __init__(self, workspace: Workspace, plan: Plan, name: str) -> None:
        self._settings, self._root = plan.datasets[name], root_of(workspace, plan, name)
        self._known, self._project = remembered_digests(workspace, name), Path(plan.project)

    def files(self, recording: Recording) -> _Files:
        paths = [self._root / file for file in recording.files]
        known = {key: self._known[key] for key in map(str, within(paths)) if key in self._known}
        reading = self._settings.reading_of(recording.name, recording.fields)
        return _Files(recording, paths, reading, known, self._project)


def montage(
    workspace: Workspace, plan: Plan, name: str, raw: Artifact, report: Report = print
) -> Artifact:
    """Open each recording, check its unit, and map its working electrodes to the template."""
    dataset = DatasetFiles(workspace, plan, name)
    _require_known_names(plan, name)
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


def filtered(
    workspace: Workspace, plan: Plan, name: str, montage: Artifact, report: Report = print
) -> dict[str, Artifact]:
    """Filter and resample the mapped electrodes, for each use of the dataset."""
    dataset, listing = DatasetFiles(workspace, plan, name), read_listing(montage)

    def for_one(cut: Cut) -> Artifact:
        asked = [Event(0, 0, canonical(text)) for text in cut.events]
        markers = sorted({each.text for each in asked if each.is_break or each.is_bad})

        def work(recording: Recording) -> Work:
            files = dataset.files(recording)
            inputs = {
                "montage": recording.artifact,
                "filter": cut.filter,
                "mains": files.reading.mains,
                "window_seconds": cut.windows.seconds,
                "triggers": bool(cut.events),
                "classes_named_as_markers": markers,
                **cut.model_dump(include=_SHAPES_THE_SIGNAL, exclude_defaults=True),
            }
            return inputs, partial(_filter, workspace, files, cut)

        wanted = for_cut(plan.datasets[name], cut, listing)
        done = each_recording(workspace, "filtered", name, wanted, work, report)

        def make(folder: Path) -> Summary:
            write_listing(folder, done.recordings)
            return {
                "recordings": len(done.artifacts),
                "hours": sum(done.summaries("seconds").values()) / 3600,
                "dead_electrodes": {k: v for k, v in done.summaries("dead_sites").items() if v},
            }

        return gather(workspace, "filtered", name, done, make)

    return {use: for_one(cut) for use, cut in plan.cuts(name).items()}


def _require_known_names(plan: Plan, name: str) -> None:
    """Of caps and headsets."""
    dataset = plan.datasets[name]
    try:
        for each in (dataset, *dataset.overrides):
            if each.headset:
                headset_named(Path(plan.project), each.headset)
            if each.cap:
                from brainpro.preprocess.positions import cap_positions

                cap_positions(each.cap)
    except BrainProError as error:
        raise BrainProError(f"{plan.file('datasets', name)}: {error}") from None


def _require_renamed(plan: Plan, name: str, done: Done) -> None:
    """A misspelt label would leave the channel that was meant as it is."""
    wanted, present = plan.datasets[name].channels, done.summaries("names").values()
    if isinstance(wanted, dict) and present:
        labels = {canonical(label): label for names in present for label in names}
        if absent := [label for label in wanted if canonical(label) not in labels]:
            raise BrainProError(
                f"{plan.file('datasets', name)}: channels: no recording has {some(absent)}. "
                f"Choose from: {some(labels.values(), most=80)}."
            )


def _map(files: _Files, folder: Path) -> Summary:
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


def _filter(workspace: Workspace, files: _Files, cut: Cut, folder: Path) -> Summary:
    from brainpro.datasets.readers.bids import stated_mains
    from brainpro.datasets.readers.triggers import with_triggers
    from brainpro.preprocess.band import present_band
    from brainpro.preprocess.filtering import low_pass_for
    from brainpro.preprocess.montage import Channel
    from brainpro.preprocess.screening import screen
    from brainpro.preprocess.shaping import shape_into

    mapped = workspace.open(files.recording.artifact)
    channels = [Channel(**each) for each in json.loads((mapped.path / CHANNELS).read_bytes())]
    source = files.open()
    if cut.events:
        source.events = with_triggers(source, files.reading)
    if files.reading.mains == AUTO:
        mains = stated_mains(files.paths) or screen(source, files.reading).hum
    else:
        mains = files.reading.mains
    continuous = shape_into(folder, source, channels, cut, mains, cut.events)
    continuous.save(folder)
    return {
        "seconds": source.seconds,
        "notes": source.notes,
        "file": largest_file(files.paths, files.known),
        "source_sfreq": source.sfreq,
        "band": present_band(source),
        "mains": mains,
        "low_pass": low_pass_for(cut.filter, source.sfreq),
        "dead_sites": [
            each.site for each in channels if each.site not in (None, *continuous.sites)
        ],
    }
