"""The `filtered` stage, which filters and resamples each recording's mapped electrodes."""

import json
from functools import partial
from pathlib import Path

from brainpro.artifacts import Artifact, Log, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.preprocessing import WindowSelection
from brainpro.config.selection import canonical
from brainpro.datasets.choice import for_cut
from brainpro.datasets.recordings import Event, Recording, largest_file, read_listing, write_listing
from brainpro.stages.prepare.dataset_files import DatasetFiles, RecordingFiles
from brainpro.stages.prepare.per_recording import Work, each_recording, gather
from brainpro.store.index import CHANNELS

_CHANGES_THE_SIGNAL = {"keep_faults", "average_reference", "ica_eog", "detrend"}


def filtered(
    workspace: Workspace, plan: Plan, name: str, montage: Artifact, report: Log = print
) -> dict[str, Artifact]:
    """Filter and resample the mapped electrodes, for each use of the dataset."""
    dataset, listing = DatasetFiles(workspace, plan, name), read_listing(montage)

    def for_one(cut: WindowSelection) -> Artifact:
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
                **cut.model_dump(include=_CHANGES_THE_SIGNAL, exclude_defaults=True),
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


def _filter(
    workspace: Workspace, files: RecordingFiles, cut: WindowSelection, folder: Path
) -> Summary:
    from brainpro.datasets.readers.triggers import with_triggers
    from brainpro.preprocess.band import present_band
    from brainpro.preprocess.filtering import low_pass_for
    from brainpro.preprocess.montage import Channel
    from brainpro.preprocess.pipeline import choose_mains, preprocess_into
    from brainpro.preprocess.screening import screen

    mapped = workspace.open(files.recording.artifact)
    channels = [Channel(**each) for each in json.loads((mapped.path / CHANNELS).read_bytes())]
    source = files.open()
    if cut.events:
        source.events = with_triggers(source, files.reading)
    mains = choose_mains(files.reading.mains, source, lambda: screen(source, files.reading).hum)
    continuous = preprocess_into(folder, source, channels, cut, mains, cut.events)
    continuous.save(folder)
    return {
        "seconds": source.seconds,
        "notes": source.notes,
        "file": largest_file(files.paths, files.known),
        "source_sfreq": source.sfreq,
        "band": present_band(source),
        "mains": mains,
        "low_pass": low_pass_for(cut.filter, source.sfreq),
        "dead_sites": [c.site for c in channels if c.site not in (None, *continuous.sites)],
    }
