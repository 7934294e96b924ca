"""The stages from listed recordings to mapped, filtered signals."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_json

from brainpro.artifacts import Artifact, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.cut import Cut, Filter
from brainpro.config.dataset import Dataset
from brainpro.datasets.recordings import Recording, content_digest, read_listing, write_listing
from brainpro.errors import BrainProError
from brainpro.stages.per_recording import Work, each_recording, gather
from brainpro.stages.sources import root_of

if TYPE_CHECKING:
    import mne

CHANNELS = "channels.json"


def montage(
    workspace: Workspace, plan: Plan, name: str, raw: Artifact, report: Report = print
) -> Artifact:
    """Map each recording's electrodes to the template."""
    dataset, root = plan.datasets[name], root_of(workspace, plan, name)

    def work(recording: Recording) -> Work:
        inputs = {"content": recording.digest, "cap": dataset.cap, "unit": dataset.unit}
        return inputs, partial(_map, root, recording, dataset)

    done = each_recording(workspace, "montage", name, read_listing(raw), work, report)

    def make(folder: Path) -> Summary:
        write_listing(folder, [recording for recording, _ in done])
        caps = Counter(" ".join(artifact.summary["sites"]) for _, artifact in done)
        left_out = Counter(each for _, artifact in done for each in artifact.summary["left_out"])
        return {
            "fewest_sites": min(len(cap.split()) for cap in caps),
            "most_sites": max(len(cap.split()) for cap in caps),
            "recordings_by_cap": caps,
            "channels_left_out": left_out,
        }

    return gather(workspace, "montage", name, done, make)


def filtered(
    workspace: Workspace, plan: Plan, name: str, montage: Artifact, report: Report = print
) -> dict[str, Artifact]:
    """Filter and resample the mapped electrodes, for each use of the dataset."""
    dataset, root = plan.datasets[name], root_of(workspace, plan, name)

    def for_cut(cut: Cut) -> Artifact:
        def work(recording: Recording) -> Work:
            inputs = {"montage": recording.artifact, "filter": cut.filter, "mains": dataset.mains}
            return inputs, partial(_filter, workspace, root, recording, dataset, cut.filter)

        used = [recording for recording in read_listing(montage) if cut.uses(recording.fields)]
        done = each_recording(workspace, "filtered", name, used, work, report)

        def make(folder: Path) -> Summary:
            write_listing(folder, [recording for recording, _ in done])
            return {
                "recordings": len(done),
                "hours": sum(artifact.summary["seconds"] for _, artifact in done) / 3600,
                "dead_electrodes": {
                    recording.name: artifact.summary["dead_sites"]
                    for recording, artifact in done
                    if artifact.summary["dead_sites"]
                },
            }

        return gather(workspace, "filtered", name, done, make)

    return {use: for_cut(cut) for use, cut in plan.cuts(name).items()}


def _open(root: Path, recording: Recording, dataset: Dataset) -> "mne.io.BaseRaw":
    from brainpro.datasets.readers import open_recording

    # Otherwise the new content would be stored under the old one's fingerprint.
    if content_digest(root / recording.name, {}) != recording.digest:
        raise BrainProError("it has changed since it was listed. Run `brainpro run` again.")
    return open_recording(root / recording.name, dataset.unit)


def _map(root: Path, recording: Recording, dataset: Dataset, folder: Path) -> Summary:
    from brainpro.preprocess.montage import map_recording

    channels = map_recording(_open(root, recording, dataset).info, dataset.cap)
    (folder / CHANNELS).write_bytes(to_json(channels, indent=1))
    return {
        "sites": sorted(channel.site for channel in channels if channel.site),
        "left_out": [f"{each.name}: {each.reason}" for each in channels if not each.site],
    }


def _filter(
    workspace: Workspace,
    root: Path,
    recording: Recording,
    dataset: Dataset,
    band: Filter,
    folder: Path,
) -> Summary:
    from brainpro.preprocess.continuous import prepare
    from brainpro.preprocess.filtering import low_pass_for
    from brainpro.preprocess.montage import Channel

    mapping = json.loads((workspace.open(recording.artifact).path / CHANNELS).read_bytes())
    raw = _open(root, recording, dataset)
    continuous = prepare(raw, [Channel(**channel) for channel in mapping], band, dataset.mains)
    continuous.save(folder)
    return {
        "seconds": raw.duration,
        "source_sfreq": raw.info["sfreq"],
        "low_pass": low_pass_for(band, raw.info["sfreq"]),
        "dead_sites": continuous.dead_sites,
    }
