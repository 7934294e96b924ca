"""What the data stages share: work on each recording, then one artifact for the dataset."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from brainpro.artifacts import Artifact, BuildSpec, Log, Summary, Workspace
from brainpro.artifacts.kinds import KINDS
from brainpro.artifacts.parallel import build_all
from brainpro.datasets.recordings import Recording
from brainpro.text import once_each, printable

REPORTS = 20  # of progress, at most
MIN_REPORT_EVERY = 25
MAX_NAMED = 10

Work = tuple[Summary, Callable[[Path], Summary]]
"""What a recording's result depends on, and how to make it."""


@dataclass(frozen=True)
class StageResult:
    recordings: list[Recording]  # those set aside too
    artifacts: dict[str, Artifact]  # of the others, by name
    copies: tuple[str, ...] = ()  # artifacts that only showed their recordings to be copies

    def summaries(self, key: str) -> dict[str, Any]:
        return {name: artifact.summary[key] for name, artifact in self.artifacts.items()}


def each_recording(
    workspace: Workspace,
    stage: str,
    name: str,
    recordings: list[Recording],
    work: Callable[[Recording], Work],
    report: Log,
) -> StageResult:
    """Build each recording's artifact. A refusal is not stored, as a disk may have caused it."""
    specs = {}
    for recording in recordings:
        if not recording.reason:
            inputs, make = work(recording)
            inputs = {"version": KINDS[stage].version, **inputs}
            specs[recording.name] = BuildSpec(f"{stage}/{name}/recordings", inputs, make)

    def on_built(_name: str, _artifact: Artifact, left: int) -> None:
        if left and left % max(MIN_REPORT_EVERY, len(specs) // REPORTS) == 0:
            report(f"{len(specs) - left} of {len(specs)} recordings")

    built, refused = build_all(workspace, specs, on_built)

    def after(recording: Recording) -> Recording:
        if recording.name in refused:
            return recording.set_aside(refused[recording.name])
        if artifact := built.get(recording.name):
            seconds = artifact.summary.get("seconds", recording.seconds)
            notes = [*dict.fromkeys(recording.notes + artifact.summary.get("notes", []))]
            return replace(recording, artifact=artifact.name, seconds=seconds, notes=notes)
        return recording

    known, recordings = recordings, list(map(after, recordings))
    pairs = zip(known, recordings, strict=True)
    report_notes([replace(new, notes=new.notes[len(old.notes) :]) for old, new in pairs], report)
    report_set_aside([each for each in recordings if each.name in refused], report)
    return StageResult(recordings, built)


def report_set_aside(recordings: list[Recording], report: Log) -> None:
    _report("set aside", [(each.name, each.detail) for each in recordings], report)


def report_notes(recordings: list[Recording], report: Log) -> None:
    _report("note on", [(each.name, note) for each in recordings for note in each.notes], report)


def _report(what: str, texts: list[tuple[str, str]], report: Log) -> None:
    lines = once_each(texts)
    for line in lines[:MAX_NAMED]:
        report(printable(f"{what} {line}"))
    if len(lines) > MAX_NAMED:
        report(f"{what} {len(lines) - MAX_NAMED} more, which the ledger lists")


def gather(
    workspace: Workspace,
    stage: str,
    name: str,
    done: StageResult,
    make: Callable[[Path], Summary],
    **settings: Any,
) -> Artifact:
    """Build the artifact that stands for a stage's work on the whole dataset."""
    inputs = {"version": KINDS[stage].version, "recordings": done.recordings, **settings}
    if done.copies:  # named, so that `brainpro clean` keeps them
        inputs["copies"] = done.copies
    artifact = workspace.build(BuildSpec(f"{stage}/{name}", inputs, make))
    built = sum(not each.reused for each in done.artifacts.values())
    return replace(artifact, reused=artifact.reused and not built, recordings_built=built)
