"""How one file will be read."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from brainpro.artifacts import Workspace
from brainpro.commands.examine import counted, examine
from brainpro.config.cut import Filter
from brainpro.config.dataset import Dataset
from brainpro.config.files import all_names, checked, load, names
from brainpro.config.paths import FOLDER_FORMATS, FORMATS, ending_of
from brainpro.config.reading import AUTO, Reading
from brainpro.datasets.companions import Folder, walk
from brainpro.datasets.inventory import inventory
from brainpro.datasets.layout import layout_of
from brainpro.datasets.places import folder_of
from brainpro.datasets.readers.source import Block, Segment, Source
from brainpro.datasets.recordings import Recording
from brainpro.errors import BrainProError, SetAsideError
from brainpro.preprocess.continuous import filtered, prepare
from brainpro.preprocess.filtering import low_pass_for
from brainpro.preprocess.positions import cap_positions
from brainpro.text import plain_table, printable
from brainpro_core.template import MAX_SAMPLES, SFREQ

BIDS_DEPTH = 4  # the dataset, subject, session and eeg folders


def inspect(
    file: Path, project: Path, dataset: str | None = None, settings: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The facts of `file` under `settings`, and those of the dataset that it belongs to.

    Raises if it cannot be opened. If it opens and would be set aside, `problem` says why.
    """
    file = Path(os.path.abspath(file))  # noqa: PTH100  (a link is read where it lies)
    if file.is_dir() and ending_of(file.name) not in FOLDER_FORMATS:
        raise BrainProError(f"{file} is a folder. Give one recording, or use `brainpro add`.")
    dataset, root, recording, reading = _place(file, project, dataset)
    reading = checked(Reading, reading.model_dump() | dict(settings or {}), "The options")
    if reading.cap:
        cap_positions(reading.cap)
    found = examine(root, recording, reading)
    source, channels, problem = found.source, found.screening.channels, found.screening.problem
    given = reading.mains if dataset else reading.mains or AUTO
    mains = found.mains if given == AUTO else given

    band, segments, faults = Filter(), source.segments, {}
    if not problem:
        try:
            continuous, segments = prepare(
                source, channels, band, mains, MAX_SAMPLES / SFREQ, _discard
            )
        except SetAsideError as error:
            problem = error
        else:
            faults = {
                kind: float(np.diff(spans).sum())
                for kind, spans in continuous.faults.items()
                if spans
            }
            out = continuous.left_out
            channels = [
                replace(c, site=None, reason=out[c.name]) if c.name in out else c for c in channels
            ]
    sizes = _rms(source, segments, band, mains)
    return {
        "file": str(root / recording.name),
        "dataset": dataset,
        "fields": recording.fields,
        "sfreq": source.sfreq,
        "seconds": source.seconds,
        "stretches": len(segments),
        "fault_seconds": faults,
        "filter": {"low": band.low, "high": low_pass_for(band, source.sfreq), "notch": mains},
        "events": found.events,
        "channels": [vars(each) | {"rms_uv": sizes.get(each.name)} for each in channels],
        "problem": problem.detail if problem else recording.detail or None,
    }


def _discard(blocks: Iterable[Block]) -> None:
    deque(blocks, maxlen=0)


def _place(
    file: Path, project: Path, name: str | None
) -> tuple[str | None, Path, Recording, Reading]:
    """The dataset that holds the file, if any, and the recording as that lists it."""
    workspace, real = Workspace.from_environment(), file.parent.resolve() / file.name
    # Loading every shipped dataset takes a while, and most files belong to none.
    has_releases = any((workspace.home / each).is_dir() for each in ("supplied", "downloads"))
    for each in [name] if name else (all_names if has_releases else names)(project, "datasets"):
        try:
            dataset = load(Dataset, project, "datasets", each)
        except BrainProError:
            if name:
                raise
            continue
        root = folder_of(workspace, project, each, dataset).resolve()
        if not dataset.simulate and real.is_relative_to(root):
            path = real.relative_to(root).as_posix()
            for recording in inventory(layout_of(dataset, Folder(root, walk(root))), asked=())[0]:
                if path in recording.files and recording.subject:
                    reading = dataset.reading_of(recording.name, recording.fields)
                    return each, root, recording, reading
        if name:
            root, recording = _alone(file)
            fields = dataset.fields_of(file.name) or {}
            return (
                name,
                root,
                replace(recording, fields=fields),
                dataset.reading_of(file.name, fields),
            )
    return None, *_alone(file), Reading()


def _alone(file: Path) -> tuple[Path, Recording]:
    """With its companions, and the sidecars above it if it is part of a BIDS tree."""
    above = list(file.parents)[:BIDS_DEPTH]
    depth = next((n + 2 for n, each in enumerate(above[:-1]) if each.name.startswith("sub-")), 1)
    root = above[depth - 1]
    entries = (entry for each in above[:depth] for entry in each.iterdir())
    folder = Folder(root, sorted(entry.relative_to(root).as_posix() for entry in entries))
    path = file.relative_to(root).as_posix()
    recordings = (each for each in folder.paths if ending_of(each) in FORMATS)
    path = next((each for each in recordings if path in folder.companions_of(each)), path)
    return root, Recording(path, {}, folder.files_of(path))


def _rms(
    source: Source, segments: list[Segment], band: Filter, mains: int | None
) -> dict[str, float]:
    """For every channel that is a voltage, and a number throughout."""
    names = [name for name in source.microvolts if name not in source.triggers]
    if not names:
        return {}
    squares, count = np.zeros(len(names)), 0
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        for block in filtered(source, segments, names, band, mains):
            squares += np.square(block, dtype=np.float64).sum(1)
            count += block.shape[1]
        sizes = np.sqrt(squares / count).tolist()
    return {name: size for name, size in zip(names, sizes, strict=True) if np.isfinite(size)}


def as_text(facts: Mapping[str, Any]) -> str:
    band, channels = facts["filter"], facts["channels"]
    notch = f"a notch at {band['notch']} Hz" if band["notch"] else "no notch"
    lines = {
        "File": facts["file"],
        "Dataset": facts["dataset"],
        "Fields": ", ".join(f"{k} {v}" for k, v in facts["fields"].items() if v),
        "Signal": f"{facts['seconds']:g} s at {facts['sfreq']:g} Hz"
        + (f", in {facts['stretches']} stretches" if facts["stretches"] > 1 else ""),
        "Faults": ", ".join(f"{s:.3g} s {kind}" for kind, s in facts["fault_seconds"].items()),
        "Filter": f"{band['low']:g} to {band['high']:g} Hz, and {notch}",
        "Events": counted(Counter(facts["events"]), most=30) or "none",
        "Sites": f"{sum(bool(each['site']) for each in channels)} of {len(channels)} channels",
    }
    rows = [("Channel", "Site", "RMS µV", "Reason")]
    for each in channels:
        size = "" if each["rms_uv"] is None else f"{each['rms_uv']:,.1f}"
        rows.append((each["name"], each["site"] or "-", size.rjust(6), each["reason"]))
    table = plain_table(rows).splitlines()
    return "\n".join(map(printable, [*(f"{k:8} {v}" for k, v in lines.items() if v), "", *table]))
