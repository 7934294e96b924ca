"""The stage from filtered signals to Zarr shards, their index and the ledger."""

import json
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import to_json

from brainpro.artifacts import Artifact, Log, Summary, Workspace, fingerprint
from brainpro.artifacts.results import ledger_file, publish_ledger
from brainpro.artifacts.upstream import for_use
from brainpro.config import Plan
from brainpro.config.benchmark import WINDOW_FIELDS
from brainpro.config.preprocessing import WindowSelection
from brainpro.datasets.duplicates import without_copies
from brainpro.datasets.ledger import (
    ELECTRODES,
    KEPT,
    LEDGER,
    MISSING,
    electrodes_of,
    ledger_of,
    summary_of,
)
from brainpro.datasets.ledger_text import ledger_markdown, losses
from brainpro.datasets.recordings import Event, Recording, read_listing, write_listing
from brainpro.errors import BrainProError, abbreviate
from brainpro.stages.prepare.per_recording import (
    StageResult,
    Work,
    each_recording,
    gather,
    report_set_aside,
)
from brainpro.store.index import INDEX, index_of, write_table
from brainpro.store.seen import SIGNATURES, SIGNATURES_SCHEMA
from brainpro.store.shards import ARRAY, write_windows
from brainpro.store.signatures import SIGNATURE

ONSETS = "onsets.json"
_SELECTS = {"select", "only", "leave_out", "classes", "keep_copies"}


def windows(
    workspace: Workspace,
    plan: Plan,
    name: str,
    filtered: Mapping[str, Artifact],
    report: Log = print,
) -> dict[str, Artifact]:
    """Cut windows into Zarr shards and index them, for each use of the dataset."""
    dataset, processes, cuts = plan.datasets[name], list(plan.model.processes), plan.cuts(name)

    def cut_all(use: str, cut: WindowSelection) -> StageResult:
        def work(recording: Recording) -> Work:
            classes = cut.classes_in(recording.fields)
            inputs: Summary = {
                "filtered": recording.artifact,
                "windows": cut.windows,
                "classes": classes,
            }
            if classes:
                inputs["keep_faults"] = cut.keep_faults
            if cut.detrend:
                inputs["detrend"] = True
            return inputs, partial(_cut, workspace, recording, cut, classes)

        recordings = read_listing(for_use(filtered, use))
        done = each_recording(workspace, "windows", name, recordings, work, report)
        if cut.keep_copies:
            return done
        recordings = without_copies(done.recordings, done.summaries("samples_digest"), cut)
        copies = [each for each in recordings if each.reason and each.name in done.artifacts]
        report_set_aside(copies, report)
        kept = {each.name: done.artifacts[each.name] for each in recordings if not each.reason}
        of_copies = tuple(done.artifacts[each.name].name for each in copies)
        return StageResult(recordings, kept, of_copies)

    def indexed(use: str, cut: WindowSelection) -> Artifact:
        done, (ledger, electrodes) = results[use], ledgers[use]
        described = [
            {
                "dataset": name,
                "recording": recording.name,
                "subject": recording.subject,
                "y_proc": processes.index(dataset.process_of(recording.fields)),
                "process": dataset.process_of(recording.fields),
                "shard": f"{recording.artifact}/{ARRAY}",
                "samples_digest": done.artifacts[recording.name].summary["samples_digest"],
            }
            for recording in done.recordings
            if not recording.reason and done.artifacts[recording.name].summary["windows"]
        ]

        def rows() -> Iterator[dict[str, Any]]:
            for shared in described:
                onsets = (done.artifacts[str(shared["recording"])].path / ONSETS).read_bytes()
                for row, window in enumerate(json.loads(onsets)):
                    yield window | shared | {"row": row}

        def make(folder: Path) -> Summary:
            index = index_of(rows())
            why = f"{losses(ledger)}\nThe ledger is {ledger_file(workspace, plan.name, name)}"
            if done.artifacts:
                _require_events(workspace, plan, use, cut, for_use(filtered, use))
            _require_windows(index, use, cut, why)
            for file, table in {INDEX: index, LEDGER: ledger, ELECTRODES: electrodes}.items():
                write_table(folder / file, table)
            write_table(folder / SIGNATURES, _signatures(name, done))
            write_listing(folder, done.recordings)
            return {
                "identity": fingerprint(described),
                "windows": len(index),
                "subjects": index["subject"].n_unique(),
                "hours": len(index) * cut.windows.seconds / 3600,
                "by_process": Counter(index["process"]),
                "by_label": Counter(index["label"].drop_nulls()),
                "dropped": sum(map(Counter, done.summaries("dropped").values()), Counter[str]()),
                "missing": ledger.filter(reason=MISSING)["recording"].to_list(),
                **summary_of(ledger),
            }

        # For the report and for `why`. Results built on the windows depend on `described` alone.
        selection = cut.model_dump(include=_SELECTS, exclude_defaults=True)
        settings = {"described": described, "selection": selection}
        return gather(workspace, "windows", name, done, make, **settings)

    results = {use: cut_all(use, cut) for use, cut in cuts.items()}
    ledgers = {
        use: (
            ledger_of(done.recordings, done.summaries("shares"), cuts[use].events),
            electrodes_of(done.summaries("left_out")),
        )
        for use, done in results.items()
    }
    # Before anything can fail for lack of windows, since this says why.
    notes = {(r.name, n) for done in results.values() for r in done.recordings for n in r.notes}
    page = ledger_markdown(name, ledgers, sorted(notes))
    publish_ledger(workspace, plan.name, ledger_file(workspace, plan.name, name), page, report)
    return {use: indexed(use, cut) for use, cut in cuts.items()}


def _signatures(name: str, done: StageResult) -> pl.DataFrame:
    rows = (
        {
            "dataset": name,
            "recording": recording.name,
            "subject": recording.subject,
            "samples_digest": artifact.summary["samples_digest"],
            "signature": (artifact.path / SIGNATURE).read_bytes(),
            **artifact.summary["file"],
        }
        for recording in done.recordings
        if (artifact := done.artifacts.get(recording.name))
    )
    return pl.DataFrame(rows, SIGNATURES_SCHEMA)


def _require_events(
    workspace: Workspace, plan: Plan, use: str, cut: WindowSelection, filtered: Artifact
) -> None:
    if not cut.events:
        return
    from brainpro.preprocess.continuous import Continuous

    folders = [workspace.home / each.artifact for each in read_listing(filtered) if not each.reason]
    texts = sorted({event.text for folder in folders for event in Continuous.load(folder).events})
    for wanted in cut.events:
        if not any(Event(0, 0, text).is_among([wanted]) for text in texts):
            raise BrainProError(
                f"{plan.benchmark_file(use)}: classes: no recording has the event {wanted}. "
                "Choose from: "
                f"{abbreviate(texts, most=30) or 'none; is there a `trigger` to name?'}."
            )


def _require_windows(index: pl.DataFrame, use: str, cut: WindowSelection, why: str) -> None:
    if index.is_empty():
        raise BrainProError(f"No {cut.windows.seconds:g} s window is left for {use}.{why}")
    for label, where in cut.classes.items():
        if label not in index["label"]:
            raise BrainProError(f"Class {label} of {use} has no window that fits {where}.{why}")


def _cut(
    workspace: Workspace,
    recording: Recording,
    cut: WindowSelection,
    classes: Mapping[str, list[str]],
    folder: Path,
) -> Summary:
    from brainpro.preprocess.continuous import Continuous
    from brainpro.preprocess.windows import training_windows

    filtered = workspace.open(recording.artifact)
    continuous = Continuous.load(filtered.path)
    cutting, kept, entries = training_windows(continuous, filtered.path, cut, classes)
    if kept:
        signals, shape = map(cutting.read, cutting.starts), (len(kept), cut.windows.samples)
        write_windows(folder / ARRAY, signals, shape, cutting.sites, cutting.peak)
    columns = ("label", *WINDOW_FIELDS) if classes else ()
    onsets = [
        {"onset": round(each.onset, 9), **{key: getattr(each, key) for key in columns}}
        for each in kept
    ]
    (folder / ONSETS).write_bytes(to_json(onsets))
    (folder / SIGNATURE).write_bytes(b64decode(continuous.signature))
    noisy = [site for site in continuous.sites if site not in cutting.sites]
    return {
        "windows": len(kept),
        "dropped": Counter(outcome for outcome in cutting.outcomes if outcome != KEPT),
        "shares": entries,
        "left_out": continuous.left_out | dict.fromkeys(noisy, "beyond reject_uv in most windows"),
        "samples_digest": continuous.samples_digest,
        "file": filtered.summary["file"],
    }
