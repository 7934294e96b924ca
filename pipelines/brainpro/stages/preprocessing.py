"""The stages from listed recordings to indexed windows. Each works recording by recording."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic_core import to_json

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.cut import EVENT, Cut, Filter, Windows
from brainpro.config.dataset import Dataset
from brainpro.datasets.recordings import Recording, content_digest, read_listing, write_listing
from brainpro.errors import BrainProError, some
from brainpro.parallel import build_all
from brainpro.stages.sources import root_of
from brainpro.store.index import INDEX, index_of, write_table
from brainpro.store.shards import ARRAY, write_windows
from brainpro_core.template import SFREQ

if TYPE_CHECKING:
    import mne

VERSIONS = {"montage": 1, "filtered": 1, "windows": 1}
CHANNELS = "channels.json"
ONSETS = "onsets.json"
REPORT_EVERY = 25

Done = list[tuple[Recording, Artifact]]


def montage(
    workspace: Workspace, plan: Plan, name: str, raw: Artifact, report: Report = print
) -> Artifact:
    """Map each recording's electrodes to the template."""
    dataset, root = plan.datasets[name], root_of(workspace, plan, name)

    def work(recording: Recording) -> tuple[Summary, Callable[[Path], Summary]]:
        inputs = {"content": recording.digest, "cap": dataset.cap, "unit": dataset.unit}
        return inputs, partial(_map, root, recording, dataset)

    done = _each_recording(workspace, "montage", name, read_listing(raw), work, report)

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

    return _gather(workspace, "montage", name, done, make)


def filtered(
    workspace: Workspace, plan: Plan, name: str, montage: Artifact, report: Report = print
) -> dict[str, Artifact]:
    """Filter and resample the mapped electrodes, for each use of the dataset."""
    dataset, root = plan.datasets[name], root_of(workspace, plan, name)

    def for_cut(cut: Cut) -> Artifact:
        def work(recording: Recording) -> tuple[Summary, Callable[[Path], Summary]]:
            inputs = {"montage": recording.artifact, "filter": cut.filter, "mains": dataset.mains}
            return inputs, partial(_filter, workspace, root, recording, dataset, cut.filter)

        used = [recording for recording in read_listing(montage) if cut.uses(recording.fields)]
        done = _each_recording(workspace, "filtered", name, used, work, report)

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

        return _gather(workspace, "filtered", name, done, make)

    return {use: for_cut(cut) for use, cut in plan.cuts(name).items()}


def windows(
    workspace: Workspace,
    plan: Plan,
    name: str,
    filtered: Mapping[str, Artifact],
    report: Report = print,
) -> dict[str, Artifact]:
    """Cut windows into Zarr shards and index them, for each use of the dataset."""
    dataset, processes = plan.datasets[name], list(plan.model.processes)

    def rows(done: Done) -> Iterator[dict[str, Any]]:
        for recording, artifact in done:
            process = dataset.process_of(recording.fields)
            for row, window in enumerate(json.loads((artifact.path / ONSETS).read_bytes())):
                yield window | {
                    "dataset": name,
                    "recording": recording.name,
                    "subject": recording.subject,
                    "y_proc": processes.index(process),
                    "process": process,
                    "shard": f"{artifact.name}/{ARRAY}",
                    "row": row,
                    "samples_digest": artifact.summary["samples_digest"],
                }

    def for_cut(use: str, cut: Cut) -> Artifact:
        def work(recording: Recording) -> tuple[Summary, Callable[[Path], Summary]]:
            classes = cut.classes_in(recording.fields)
            inputs = {"filtered": recording.artifact, "windows": cut.windows, "classes": classes}
            return inputs, partial(_cut, workspace, recording, cut.windows, classes)

        recordings = read_listing(for_use(filtered, use))
        done = _each_recording(workspace, "windows", name, recordings, work, report)

        def make(folder: Path) -> Summary:
            _require_events(workspace, use, cut, recordings)
            index = index_of(rows(done))
            dropped = sum((Counter(each.summary["dropped"]) for _, each in done), Counter[str]())
            empty = [recording for recording, each in done if not each.summary["windows"]]
            _require_usable(index, use, cut, empty, dropped)
            write_table(folder / INDEX, index)
            return {
                "windows": len(index),
                "subjects": index["subject"].n_unique(),
                "hours": len(index) * cut.windows.seconds / 3600,
                "by_process": Counter(index["process"]),
                "by_label": Counter(index["label"].drop_nulls()),
                "dropped": dropped,
                "recordings_without_windows": [recording.name for recording in empty],
            }

        y_proc = [processes.index(dataset.process_of(each.fields)) for each, _ in done]
        return _gather(workspace, "windows", name, done, make, processes=processes, y_proc=y_proc)

    return {use: for_cut(use, cut) for use, cut in plan.cuts(name).items()}


def for_use(artifacts: Mapping[str, Artifact], use: str) -> Artifact:
    if use not in artifacts:
        raise BrainProError(f"The data were prepared before {use} was added. Run `brainpro run`.")
    return artifacts[use]


def _require_events(workspace: Workspace, use: str, cut: Cut, filtered: list[Recording]) -> None:
    from brainpro.preprocess.continuous import Continuous
    from brainpro.preprocess.windows import is_event

    if wanted := [event for where in cut.classes.values() for event in where.get(EVENT, [])]:
        recordings = (Continuous.load(workspace.home / each.artifact) for each in filtered)
        texts = sorted({text for recording in recordings for _, _, text in recording.events})
        for event in wanted:
            if not any(is_event(text, [event]) for text in texts):
                raise BrainProError(
                    f"No recording of {use} has the event {event}. Their annotations are: "
                    f"{some(texts, most=30) or 'none'}."
                )


def _require_usable(
    index: pl.DataFrame, use: str, cut: Cut, empty: list[Recording], dropped: Counter[str]
) -> None:
    why = (
        f"Windows are {cut.windows.seconds:g} s long, and dropped were: {dict(dropped) or 'none'}."
    )
    for label, where in cut.classes.items():
        if label not in index["label"]:
            raise BrainProError(f"Class {label} of {use} has no window that fits {where}. {why}")
    if index.is_empty():
        raise BrainProError(f"No window is left for {use}. {why}")
    lost = {recording.subject for recording in empty} - set(index["subject"])
    if cut.classes and lost:
        raise BrainProError(
            f"{use} has no window of subject {some(sorted(lost))}. {why} To go on without, narrow "
            "the benchmark's `select`."
        )


def _each_recording(
    workspace: Workspace,
    stage: str,
    name: str,
    recordings: list[Recording],
    work: Callable[[Recording], tuple[Summary, Callable[[Path], Summary]]],
    report: Report,
) -> Done:
    recipes = {}
    for recording in recordings:
        inputs, make = work(recording)
        inputs = {"version": VERSIONS[stage], **inputs}
        recipes[recording.name] = Recipe(f"{stage}/{name}/recordings", inputs, make)

    def on_built(_name: str, _artifact: Artifact, left: int) -> None:
        if left and (len(recipes) - left) % REPORT_EVERY == 0:
            report(f"{len(recipes) - left} of {len(recipes)} recordings")

    try:
        built = build_all(workspace, recipes, on_built)
    except BrainProError as error:
        raise BrainProError(
            f"{error}\nTo go on without a file, list it under `exclude` in "
            f"configs/datasets/{name}.yaml."
        ) from None
    return [
        (replace(each, artifact=built[each.name].name), built[each.name]) for each in recordings
    ]


def _gather(
    workspace: Workspace,
    stage: str,
    name: str,
    done: Done,
    make: Callable[[Path], Summary],
    **settings: Any,
) -> Artifact:
    """The artifact that stands for a stage's work on the whole dataset."""
    inputs = {"version": VERSIONS[stage], "recordings": [each for each, _ in done], **settings}
    artifact = workspace.build(Recipe(f"{stage}/{name}", inputs, make))
    return replace(artifact, reused=artifact.reused and all(each.reused for _, each in done))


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


def _cut(
    workspace: Workspace,
    recording: Recording,
    settings: Windows,
    classes: Mapping[str, list[str]],
    folder: Path,
) -> Summary:
    from brainpro.preprocess.continuous import Continuous
    from brainpro.preprocess.windows import choose_windows

    continuous = Continuous.load(workspace.open(recording.artifact).path)
    kept, dropped = choose_windows(continuous, settings, classes)
    if kept:
        signals = [
            continuous.signal[:, each.start : each.start + settings.samples] for each in kept
        ]
        write_windows(folder / ARRAY, signals, continuous.sites)
    onsets = [{"onset": window.start / SFREQ, "label": window.label} for window in kept]
    (folder / ONSETS).write_bytes(to_json(onsets))
    return {"windows": len(kept), "dropped": dropped, "samples_digest": continuous.samples_digest}
