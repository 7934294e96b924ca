"""Looking at a folder of recordings, and writing the YAML of a dataset for it."""

import io
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from brainpro.artifacts import write_atomically
from brainpro.cli.survey import Findings, look_at
from brainpro.config.base import Name, suggestion
from brainpro.config.dataset import BIDS, SUBJECT, Dataset
from brainpro.config.files import all_names, checked, find, load
from brainpro.config.paths import ARCHIVE_ENDINGS, ending_of, fits
from brainpro.config.training import ModelSettings
from brainpro.datasets.advice import as_options, errors_name_options
from brainpro.datasets.ambiguity import (
    Interpretation,
    as_question,
    one_person_or_two,
    person_or_session,
)
from brainpro.datasets.choice import require_clear_ids
from brainpro.datasets.inventory import inventory
from brainpro.datasets.labels import table_fields
from brainpro.datasets.layout import Layout, is_bids_recording, layout_of, tables_of
from brainpro.datasets.locating import likely_recordings
from brainpro.datasets.patterns import propose, unmarked_fields, with_blanks
from brainpro.datasets.positions import cap_positions
from brainpro.datasets.readers.headsets import UNNAMED
from brainpro.datasets.rewriting import with_group_named, with_groups_exposed
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError
from brainpro.text import counted, printable

MAX_TABLES_TRIED = 10


@dataclass(frozen=True)
class Proposal:
    dataset: Dataset
    listed: Folder
    fields: set[str]
    found: Findings
    notes: list[str]
    yaml: bytes


def add(
    folder: Path, name: str, project: Path, settings: Mapping[str, Any], replace: bool = False
) -> tuple[Path, str]:
    """Write `configs/datasets/NAME.yaml`, and return that file and what was found.

    `settings` hold the `process`, and anything that should not be looked for.
    """
    file = free_file(project, "datasets", name, replace)
    with errors_name_options():
        proposed = proposal(folder, project, settings)
    write_atomically(file, proposed.yaml)
    lines = [*proposed.found.lines(proposed.fields), "", *proposed.notes, f"Wrote {file}:", ""]
    lines += [f"    {line}" for line in file.read_text("utf-8").splitlines()]
    lines += [
        "",
        f"Check it, then name {file.stem} in a profile's `corpus` or as a benchmark's `dataset`.",
        "A profile with `grow_corpus: true` takes it by itself.",
    ]
    return file, "\n".join(map(printable, lines))


def proposal(
    folder: Path, project: Path, settings: Mapping[str, Any], asked: Collection[str] = ()
) -> Proposal:
    """Work out a folder's settings. Of a table, only the columns in `asked` are read."""
    _require_process(project, settings["process"])
    root = folder.resolve()
    listed = Folder(root, walk(root))
    place = root.relative_to(project).as_posix() if root.is_relative_to(project) else str(root)
    values, notes = {"folder": place, **_whose(listed, settings)}, []
    values |= {"mains": None} | dict(settings)
    if values.get("subjects_unknown"):
        notes.append(_how_to_name_subjects(listed))

    dataset = checked(Dataset, values, "The options")
    if dataset.cap:
        cap_positions(dataset.cap)
    layout = layout_of(dataset, listed)
    recordings, fields = inventory(layout, asked)
    is_proposed = "files" not in settings
    if is_proposed and not _has_table_of_people(layout):
        _ask(person_or_session(dataset.files, layout.fields), is_proposed)
    _ask(one_person_or_two(dataset, recordings, is_proposed), is_proposed)
    require_clear_ids(dataset, recordings)
    found = look_at(dataset, listed, recordings, project)
    if not found.seconds and (unnamed := found.set_aside.get(UNNAMED)):
        raise BrainProError(printable(f"{unnamed[0].name}: {unnamed[0].detail}"))
    comments = {"folder": "only ever read"}
    if "mains" not in settings:
        values["mains"], comments["mains"] = _mains(found)
    if values.get("subjects_unknown"):
        comments["subjects_unknown"] = "remove once `files` or a `table` gives the subject"
    known = {file for each in recordings for file in (each.name, *each.files)}
    rest = set(listed.paths) - known - set(tables_of(dataset, listed))
    if others := Counter(ending_of(path) or path.rpartition("/")[2] for path in sorted(rest)):
        hint = " Archives must be unpacked first." if others.keys() & ARCHIVE_ENDINGS else ""
        notes.append(f"Files that are not taken for recordings: {counted(others)}.{hint}")
    return Proposal(dataset, listed, fields, found, notes, as_yaml(values, comments))


def _ask(doubts: Sequence[Interpretation], is_proposed: bool) -> None:
    if doubts:
        end = "." if is_proposed or "files" not in doubts[0].settings else ", and no other --files."
        start = (
            "It is not plain whose each recording is, and a wrong guess would spoil every score. "
            f"Run again with the options under the true reading{end}"
        )
        raise BrainProError("\n".join([start, *as_question(doubts, as_options)]))


def _has_table_of_people(layout: Layout) -> bool:
    """Return whether a table lists the ids that the paths give, which confirms them."""
    table, keys, root = layout.dataset.table, layout.dataset.file_fields, layout.folder.root
    return bool(table and SUBJECT in table_fields(root, table, layout.fields, keys)[0])


def free_file(project: Path, kind: str, name: str, replace: bool) -> Path:
    try:
        name = TypeAdapter(Name).validate_python(name)
    except ValidationError:
        raise BrainProError(f"--name {name}: use letters and digits, joined by - or _.") from None
    new = project / "configs" / kind / f"{name}.yaml"
    try:
        existing = find(project, kind, name)
    except BrainProError:
        return new
    if not replace:
        raise BrainProError(f"{existing} exists. Choose another --name, or give --replace.")
    return existing if existing.is_relative_to(project) else new


def _require_process(project: Path, process: str) -> None:
    known: set[str] = set()
    for model in all_names(project, "models"):
        known |= load(ModelSettings, project, "models", model).processes.keys()
    if process.lower() not in known:
        raise BrainProError(f"--process {process}: no model has it. {suggestion(process, known)}")


def _whose(folder: Folder, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that say which files are recordings, and whose."""
    if "files" in settings:
        choices = [settings["files"]]
    elif any(map(is_bids_recording, folder.paths)):
        return {"files": BIDS}
    else:
        paths = included(folder, settings.get("exclude", []))
        anywhere = [f"**/*{ending}" for ending in sorted(set(map(ending_of, paths)))]
        found = filter(None, (_patterns(paths), anywhere))
        choices = [each[0] if len(each) == 1 else each for each in found]
    # A table that names other subjects than the paths seem to is believed.
    beside = [e for e in folder.paths if "/" not in e and ending_of(e) in (".csv", ".tsv")]
    tables = [settings["table"]] if "table" in settings else beside[:MAX_TABLES_TRIED]
    for files in choices:
        if len(fitting := [table for table in tables if _fits(folder, files, table)]) == 1:
            return {"files": files, "table": fitting[0]}
    is_known = "{subject}" in str(choices[0]) or settings.keys() & {"files", "table"}
    return {"files": choices[0]} | ({} if is_known else {"subjects_unknown": True})


def included(folder: Folder, exclude: Collection[str]) -> list[str]:
    paths = likely_recordings(folder)
    return [path for path in paths if not any(fits(path, each) for each in exclude)] or paths


def _patterns(paths: Sequence[str]) -> list[str] | None:
    if not (patterns := propose(paths)):
        return None
    patterns = with_groups_exposed(patterns, paths)
    return with_group_named(patterns, paths, unmarked_fields(patterns))


def _fits(folder: Folder, files: object, table: str) -> bool:
    """Return whether the table describes these recordings, and is no table of trials."""
    trial = {"folder": ".", "process": "any", "mains": None, "files": files, "table": table}
    with suppress(BrainProError):
        return "onset" not in inventory(layout_of(checked(Dataset, trial, ""), folder), asked=())[1]
    return False


def _how_to_name_subjects(folder: Folder) -> str:
    return (
        "The paths do not plainly say whose each recording is, so all count as one unknown person. "
        "That will do for pretraining, but not for a benchmark. Either set `files` to a pattern "
        f"such as '{with_blanks(likely_recordings(folder))}', with {{subject}} for the part "
        "that names the person, or give a `table` with the columns file and subject."
    )


def _mains(found: Findings) -> tuple[int | None, str]:
    if not found.mains:
        return None, "no hum was found, so no notch; 50 or 60 gives one"
    (mains, count), *others = found.mains.most_common()
    rest = "".join(f", and {hz} in {n}: set theirs under `overrides`" for hz, n in others)
    return mains, f"found in {count} of {found.opened} recordings{rest}"


def as_yaml(values: Mapping[str, Any], comments: Mapping[str, str]) -> bytes:
    order = ["folder", "files", "table", "ids_per", "subjects_unknown", "process", "mains"]
    document = CommentedMap({key: values[key] for key in [*order, *values] if key in values})
    for key, comment in comments.items():
        document.yaml_add_eol_comment(comment, key, column=0)
    yaml, stream = YAML(), io.BytesIO()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump(document, stream)
    return stream.getvalue()
