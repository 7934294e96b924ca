"""`brainpro train`: the dataset, benchmark and profile for a folder of labelled recordings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brainpro.artifacts import Workspace, fingerprint, write_together
from brainpro.commands.add import Proposal, as_yaml, free_file, proposal
from brainpro.commands.examine import counted
from brainpro.config.base import suggestion
from brainpro.config.benchmark import Benchmark
from brainpro.config.dataset import SUBJECT
from brainpro.config.files import all_names, checked, load
from brainpro.config.recipes import Model
from brainpro.config.selection import canonical, is_among
from brainpro.datasets.inventory import inventory
from brainpro.datasets.layout import layout_of
from brainpro.datasets.locating import likely_recordings
from brainpro.datasets.patterns import propose
from brainpro.datasets.recordings import Event, Recording
from brainpro.errors import BrainProError, some
from brainpro.evaluation.protocols import subject_number
from brainpro.text import printable
from brainpro.using.finding import find_model
from brainpro.using.usage import read_description

LABEL_FIELDS = ("label", "class", "condition", "task", "group")
MOST_CLASSES = 20
FOLDS = (5, 4, 3, 6, 7, 8)  # the first that gives each fold every class


@dataclass(frozen=True)
class Task:
    label: str | None
    events: Sequence[str]
    seconds: float
    offset: float


def set_up(
    folder: Path,
    name: str,
    project: Path,
    task: Task,
    pretrained: str | None,
    settings: Mapping[str, Any],
    replace: bool,
) -> str:
    """Write all three files, or none. Returns what was found."""
    kinds = ("datasets", "benchmarks", "profiles")
    try:
        files = [free_file(project, kind, name, replace) for kind in kinds]
    except BrainProError as error:
        raise BrainProError(f"{error} `brainpro run --profile {name}` runs it as it is.") from None
    profile, trained = _profile(project, files[0].stem.lower(), pretrained)
    process = "other" if "other" in trained or not trained else trained[0]
    proposed = proposal(folder, project, {"process": process, **settings})
    if trained and proposed.dataset.process not in trained:
        raise BrainProError(f"--process: {pretrained} was trained for {some(trained, ' and ')}.")
    if not proposed.found.seconds:
        raise BrainProError(
            "\n".join(map(printable, ["No recording can be used.", *proposed.lines]))
        )
    benchmark = _benchmark(files[0].stem.lower(), proposed, task)
    contents = [proposed.yaml, as_yaml(benchmark, {}), as_yaml(profile, {})]
    write_together(dict(zip(files, contents, strict=True)))
    lines = [*proposed.lines, f"Classes: {some(benchmark['classes'], most=MOST_CLASSES)}"]
    lines += [f"Wrote {file}" for file in files]
    lines.append(
        f"After any change to them, `brainpro run --profile {files[0].stem}` trains again."
    )
    return "\n".join(map(printable, lines)) + "\n"


def _profile(project: Path, name: str, pretrained: str | None) -> tuple[dict[str, Any], list[str]]:
    """Also the branches that the pretrained model has trained."""
    profile: dict[str, Any] = {"model": "small", "recipe": "laptop", "benchmarks": [name]}
    if not pretrained:
        return profile | {"rows": ["brainpro-scratch", "bandpower", "chance"]}, []
    places = [project, Workspace.from_environment().home]
    folder = find_model(pretrained, places)
    description = read_description(folder)
    if description.get("kind") != "pretrained":
        raise BrainProError(f"--pretrained: {folder} is a decoder. Give a pretrained model.")
    own = fingerprint([description["architecture"], description["processes"]])
    for each in all_names(project, "models"):
        model = load(Model, project, "models", each)
        if fingerprint([model.core_architecture(), model.core_processes()]) == own:
            profile |= {
                "model": each,
                "pretrained": pretrained,
                "rows": ["brainpro", "bandpower", "chance"],
            }
            return profile, description.get("usage", {}).get("branches", [])
    raise BrainProError(f"--pretrained: no file in configs/models has the sizes of {folder}.")


def _benchmark(name: str, proposed: Proposal, task: Task) -> dict[str, Any]:
    if proposed.dataset.subjects_unknown:
        raise BrainProError(_whose(proposed))
    asked = [task.label] if task.label else LABEL_FIELDS
    everything, fields = inventory(layout_of(proposed.dataset, proposed.listed), asked)
    recordings = [each for each in everything if not each.reason]
    if task.events:
        _require_events(proposed, len(recordings), task.events)
        classes, field = {each: {"event": each} for each in task.events}, None
    else:
        field = _label_field(proposed, recordings, fields - {SUBJECT}, task.label)
        classes = {each: {field: each} for each in _values(recordings, field)}
    windows = {"seconds": task.seconds} | ({"offset": task.offset} if task.offset else {})
    folds = {"sound": {"folds": _folds(recordings, field)}}
    benchmark = {"dataset": name, "windows": windows, "classes": classes, "protocols": folds}
    checked(Benchmark, benchmark, "The options")
    return benchmark


def _require_events(proposed: Proposal, recordings: int, events: Sequence[str]) -> None:
    """Where only a sample of the files was opened, the run finds out."""
    found = proposed.found.events
    absent = [
        e for e in events if not any(is_among(own, [Event(0, 0, e).untyped]) for own in found)
    ]
    if absent and proposed.found.opened >= recordings:
        own = counted(found, most=20) or "none"
        raise BrainProError(printable(f"--events: no file has {some(absent)}. They have: {own}."))


def _whose(proposed: Proposal) -> str:
    text = (
        "The paths do not plainly say whose each recording is, so nobody could be tested. "
        "Give a pattern, as in --files '{subject}/{label}.edf', or a --table with the columns "
        "file, subject and label."
    )
    inner = [path.partition("/")[2] for path in likely_recordings(proposed.listed)]
    if all(inner) and len(patterns := propose(sorted(set(inner))) or []) == 1:
        text += f" If the folders are the classes, that is --files '{{label}}/{patterns[0]}'."
    return printable(text)


def _values(recordings: Sequence[Recording], field: str) -> list[str]:
    """One spelling of each."""
    values = sorted({each.fields.get(field, "") for each in recordings} - {""})
    return sorted({canonical(each): each for each in values}.values())


def _label_field(
    proposed: Proposal, recordings: Sequence[Recording], fields: set[str], given: str | None
) -> str:
    if given and given not in fields:
        raise BrainProError(
            f"--label {given}: the files have no such field. {suggestion(given, fields)}"
        )
    usable = [
        field
        for field in ([given] if given else LABEL_FIELDS)
        if 2 <= len(_values(recordings, field)) <= MOST_CLASSES
    ]
    if len(usable) == 1:
        return usable[0]
    lines = [f"Say where the classes are, of which there must be 2 to {MOST_CLASSES}."]
    lines += [f"  --label {f}  {some(_values(recordings, f), most=6)}" for f in sorted(fields)]
    if proposed.found.events:
        lines.append(f"  --events A,B  from: {counted(proposed.found.events, most=20)}")
    lines.append("  --table FILE  with the columns file and label")
    raise BrainProError("\n".join(map(printable, lines)))


def _folds(recordings: Sequence[Recording], field: str | None) -> int:
    classes = defaultdict(set)
    for each in recordings:
        if value := each.fields.get(field, "") if field else "any":
            classes[each.subject or ""].add(canonical(value))
    every = set().union(*classes.values())
    for count in FOLDS:
        groups: list[set[str]] = [set() for _ in range(count)]
        for subject, own in classes.items():
            groups[subject_number(subject) % count] |= own
        if all(each == every for each in groups):
            return count
    raise BrainProError(
        f"The people ({some(sorted(classes))}) cannot be dealt by their numbers into three groups "
        "with every class, for training, validation and test. Use `brainpro add`, and list the "
        "splits in a benchmark. For one person, use BrainProClassifier from Python."
    )
