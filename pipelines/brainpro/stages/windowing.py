"""The stage from filtered signals to Zarr shards and their index."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import to_json

from brainpro.artifacts import Artifact, Report, Summary, Workspace
from brainpro.config import Plan
from brainpro.config.cut import EVENT, Cut, Windows
from brainpro.datasets.recordings import Recording, read_listing
from brainpro.errors import BrainProError, some
from brainpro.stages.per_recording import Done, Work, each_recording, for_use, gather
from brainpro.store.index import INDEX, index_of, write_table
from brainpro.store.shards import ARRAY, write_windows
from brainpro_core.template import SFREQ

ONSETS = "onsets.json"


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
        def work(recording: Recording) -> Work:
            classes = cut.classes_in(recording.fields)
            inputs = {"filtered": recording.artifact, "windows": cut.windows, "classes": classes}
            return inputs, partial(_cut, workspace, recording, cut.windows, classes)

        recordings = read_listing(for_use(filtered, use))
        done = each_recording(workspace, "windows", name, recordings, work, report)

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
        return gather(workspace, "windows", name, done, make, processes=processes, y_proc=y_proc)

    return {use: for_cut(use, cut) for use, cut in plan.cuts(name).items()}


def _require_events(workspace: Workspace, use: str, cut: Cut, filtered: list[Recording]) -> None:
    wanted = [event for where in cut.classes.values() for event in where.get(EVENT, [])]
    if not wanted:
        return
    from brainpro.preprocess.continuous import Continuous
    from brainpro.preprocess.windows import is_event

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
