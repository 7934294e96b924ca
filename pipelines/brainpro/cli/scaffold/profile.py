"""`brainpro train`: the dataset, benchmark and profile for a folder of labelled recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from brainpro.artifacts import Workspace, fingerprint, write_together
from brainpro.cli.scaffold.classes import LABEL_FIELDS, Classes, by_events, by_field
from brainpro.cli.scaffold.dataset import Proposal, as_yaml, free_file, included, proposal
from brainpro.config.base import suggestion
from brainpro.config.benchmark import Benchmark
from brainpro.config.dataset import SUBJECT
from brainpro.config.files import all_names, checked, load
from brainpro.config.preprocessing import Windows
from brainpro.config.profile import BRAINPRO, COMPACT, SCRATCH
from brainpro.config.training import ModelSettings
from brainpro.datasets.advice import as_options, errors_name_options
from brainpro.datasets.ambiguity import as_question, guesses
from brainpro.datasets.inventory import not_in_table
from brainpro.datasets.ledger import KEPT, NO_CLASS, LedgerEntry, ledger_of, lost_share
from brainpro.datasets.recordings import Recording
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.evaluation.protocols import groups_of, have_every_class
from brainpro.models.hub import find_model
from brainpro.models.metadata import read_description
from brainpro.text import printable

FOLDS = (5, 4, 3)  # the first that gives each fold every class
BASELINES = ["eegnet", "filterbank", "bandpower", "chance"]


@dataclass(frozen=True)
class Task:
    label: str | None
    classes: Sequence[str]
    events: Sequence[str]
    positive: str | None
    seconds: float
    offset: float
    mirrored: Sequence[str] = ()


@dataclass(frozen=True)
class Training:
    model: str | None = None
    pretrained: str | None = None
    epochs: int | None = None
    seeds: int | None = None


@errors_name_options()
def set_up(
    folder: Path,
    name: str,
    project: Path,
    task: Task,
    training: Training,
    settings: Mapping[str, Any],
    overwrite: bool,
) -> str:
    """Write all three files or none, and return what was found."""
    kinds = ("datasets", "benchmarks", "profiles")
    try:
        files = [free_file(project, kind, name, overwrite) for kind in kinds]
    except BrainProError as error:
        raise BrainProError(f"{error} `brainpro run --profile {name}` runs it as it is.") from None
    stem = files[0].stem
    profile, trained = _profile(project, stem.lower(), training)
    process = "other" if "other" in trained or not trained else trained[0]
    windows = {"seconds": task.seconds} | ({"offset": task.offset} if task.offset else {})
    checked(Windows, windows, "The options")
    asked = [task.label] if task.label else [] if task.events else LABEL_FIELDS
    proposed = proposal(folder, project, {"process": process, **settings}, asked)
    if trained and proposed.dataset.process not in trained:
        raise BrainProError(
            f"--process: {training.pretrained} was trained for {abbreviate(trained, ' and ')}."
        )
    if proposed.dataset.subjects_unknown:
        raise BrainProError(_whose(proposed))
    classes = _classes(proposed, task)
    (positive, why), folds = classes.positive(task.positive), _folds(classes)
    benchmark = {
        "dataset": stem.lower(),
        # Nothing outside a window then changes its answer, so that epochs and files agree.
        "filter": None,
        "detrend": True,
        "windows": windows,
        "classes": {name: {classes.field: name} for name in classes.recordings},
        **({"positive": positive} if positive else {}),
        **({"mirrored": classes.pairs(task.mirrored)} if task.mirrored else {}),
        "protocols": {"sound": {"folds": folds}},
    }
    checked(Benchmark, benchmark, "The options")
    contents = [proposed.yaml, as_yaml(benchmark, {}), as_yaml(profile, {})]
    write_together(dict(zip(files, contents, strict=True)))
    lines = [*_findings(proposed), "", *classes.lines(), ""]
    lines += [f"Each person is tested once, in {folds} folds. {why}".strip(), ""]
    lines += [f"Wrote {file}" for file in files]
    lines.append(f"After any change to them, `brainpro run --profile {stem}` trains again.")
    return "\n".join(map(printable, lines)) + "\n"


def _profile(project: Path, name: str, training: Training) -> tuple[dict[str, Any], list[str]]:
    """Return the profile's settings, and the branches that the pretrained model has trained."""
    model, known = training.model or COMPACT, [COMPACT, *all_names(project, "models")]
    trained: list[str] = []
    if model not in known:
        raise BrainProError(f"--model {model}: there is no such model. {suggestion(model, known)}")
    profile: dict[str, Any] = {"recipe": COMPACT, "rows": [COMPACT, *BASELINES]}
    if training.pretrained:
        model, trained = _model_like(project, training.pretrained, training.model)
        rows = [BRAINPRO, SCRATCH, *profile["rows"]]
        profile = {
            "model": model,
            "pretrained": training.pretrained,
            "recipe": "laptop",
            "rows": rows,
        }
    elif model != COMPACT:
        profile = {"model": model, "recipe": "laptop", "rows": [SCRATCH, *profile["rows"]]}
    changes: dict[str, Any] = {"epochs": training.epochs} if training.epochs else {}
    if changes and model != COMPACT:
        profile[COMPACT] = dict(changes)
    if training.seeds:
        changes["seeds"] = list(range(training.seeds))
    return profile | {"benchmarks": [name]} | ({"finetuning": changes} if changes else {}), trained


def _model_like(project: Path, pretrained: str, asked: str | None) -> tuple[str, list[str]]:
    """Name the file in `configs/models` that fits a pretrained model, and list its branches."""
    folder = find_model(pretrained, [project, Workspace.from_environment().home])
    description = read_description(folder)
    if description.get("kind") != "pretrained":
        raise BrainProError(f"--pretrained: {folder} is a decoder. Give a pretrained model.")
    own = fingerprint([description["architecture"], description["processes"]])
    for each in (name for name in all_names(project, "models") if asked in (None, name)):
        model = load(ModelSettings, project, "models", each)
        if fingerprint([model.core_architecture(), model.core_processes()]) == own:
            return each, description.get("usage", {}).get("branches", [])
    if asked:
        raise BrainProError(f"--model {asked}: {folder} is another model. Leave --model out.")
    raise BrainProError(f"--pretrained: no file in configs/models has the sizes of {folder}.")


def _whose(proposed: Proposal) -> str:
    lines = ["The paths do not plainly say whose each recording is, so nobody could be tested."]
    if found := guesses(included(proposed.listed, proposed.dataset.exclude)):
        lines[0] += " If a reading below is true, run again with the options under it."
        lines += as_question(found, as_options)
    lines += [
        "",
        "You can give any pattern, as in --files '{subject}/{label}.edf', or a --table with the "
        "columns file, subject and label.",
    ]
    return "\n".join(lines)


def _classes(proposed: Proposal, task: Task) -> Classes:
    """Find the classes of the recordings that can give a window, as far as they were opened."""
    found = proposed.found
    least = task.seconds + (0 if task.events else task.offset)
    for each in found.recordings:
        if (seconds := found.seconds.get(each.name, least)) < least:
            detail = f"it is shorter than {least:g} s. Lower --seconds."
            why = SetAsideError("too short", detail, seconds)
            found.set_aside[why.reason].append(each.set_aside(why))
    aside = {each.name: each for own in found.set_aside.values() for each in own}
    usable = [each for each in found.recordings if each.name not in aside]
    if found.seconds.keys() <= aside.keys():
        raise BrainProError("\n".join(["No recording can be used.", *_findings(proposed)]))
    if task.events:
        classes = by_events(found, usable, task.events)
    else:
        classes = by_field(found, usable, proposed.fields - {SUBJECT}, task.label, task.classes)
    used = classes.used
    for each in (each for each in usable if each.name not in used):
        if task.events:
            why = SetAsideError(NO_CLASS, "it has none of the events.")
        elif classes.field in each.fields:
            value = each.fields[classes.field] or "none"
            why = SetAsideError(NO_CLASS, f"it has {classes.field} {value}.")
        else:
            why = not_in_table([classes.field])
        aside[each.name] = each.set_aside(why)
        found.set_aside[why.reason].append(aside[each.name])
    try:
        classes.require_enough_people()
        _require_small_loss(proposed, classes, list(aside.values()))
    except BrainProError as error:
        seen = ["", *_findings(proposed)] if aside else []
        raise BrainProError("\n".join([str(error), *seen])) from None
    return classes


def _findings(proposed: Proposal) -> list[str]:
    return [*proposed.found.lines(proposed.fields), *map(printable, proposed.notes)]


def _require_small_loss(proposed: Proposal, classes: Classes, aside: list[Recording]) -> None:
    """Make the run's check of lost data early, before everything has been prepared."""
    seconds = proposed.found.seconds
    kept = [replace(each, seconds=seconds.get(name)) for name, each in classes.used.items()]
    lost = [each for each in aside if classes.may_hold(each)]
    entries = {each.name: [LedgerEntry(KEPT, each.seconds, 1, False)] for each in kept}
    share, most = lost_share(ledger_of([*kept, *lost], entries)), proposed.dataset.max_loss
    if share > most:
        raise BrainProError(
            f"{share:.0%} of the data cannot be used, and more than {most:.0%} stops a run. Mend "
            "the files that are set aside below, or leave them out with --exclude."
        )


def _folds(classes: Classes) -> int:
    people = classes.people
    for count in FOLDS:
        if have_every_class(groups_of(people, count), people):
            return count
    raise BrainProError(
        "The people cannot be dealt into three groups that each have every class, for training, "
        "validation and test. Choose fewer classes with --classes or --events."
    )
