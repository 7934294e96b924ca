"""Why something was built, from the inputs that its manifest and its predecessor's record."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeGuard

from brainpro.artifacts import MANIFEST, Artifact, Summary, Workspace
from brainpro.config.rows import MAIN, PARTS
from brainpro.config.sections import Sections
from brainpro.errors import abbreviate
from brainpro.text import printable

ARTIFACT_NAME = re.compile(r"[\w/-]+/[0-9a-f]{20}")
MOST_FOLLOWED, MOST_NAMED, MOST_REASONS, LONGEST_VALUE = 20, 3, 6, 40
NEW_START = "the pretrained model changed"
_DIGEST = re.compile(r"[0-9a-f]{20}")
_FOLLOW_FROM_OTHERS = {"seconds", "detail", "described", "copies", "notes", "seed"}
_ONLY_IF_ALONE = {"before", "decoder", "texts"}  # reported only if nothing else changed
_WORDS = {
    "version": "this release makes it differently",
    "start": NEW_START,
    "given": NEW_START,
    "before": "the model before it changed",
    "texts": "the profile's settings, or a description, citation or licence, changed",
    **dict.fromkeys(["digest", "content"], "the content changed"),
}


def why(workspace: Workspace, before: str | None, made: Artifact) -> str:
    """Say why `made` was built or reused. `before` names what the same asset made last."""
    if before is None:
        return "a stored result fits" if made.reused else "first build"
    if before == made.name:
        return "nothing changed" if made.reused else "its files were missing or altered"
    causes = differences(workspace, before, made.name) or [Sections().of(made.name).any_change()]
    reasons = printable(abbreviate(causes, "; ", MOST_REASONS))
    return f"a stored result fits, after: {reasons}" if made.reused else reasons


def differences(workspace: Workspace, before: str, after: str) -> list[str]:
    """List why two artifacts differ, by following their inputs back to the causes."""
    for ignored in (_FOLLOW_FROM_OTHERS | _ONLY_IF_ALONE, _FOLLOW_FROM_OTHERS):
        causes = _Comparison(workspace, ignored).between(before, after, Sections())
        if found := list(dict.fromkeys(causes)):
            break
    # The report reaches a dataset's settings twice, and once without knowing their section.
    return [each for each in found if not any(other.endswith(f".{each}") for other in found)]


@dataclass
class _Comparison:
    workspace: Workspace
    ignored: set[str]
    _done: dict[tuple[str, str, Sections], list[str]] = field(default_factory=dict)

    def between(self, old: Any, new: Any, where: Sections, key: str = "") -> Iterator[str]:
        if old == new or key in self.ignored:
            return
        setting = where.setting(key)
        if _is_artifact(old) and _is_artifact(new):
            yield from self._results(old, new, where.of(new))
        elif setting in _WORDS:
            yield _WORDS[setting]
        elif key == "fold":
            yield f"the splits changed ({setting})"
        elif isinstance(old, dict) and isinstance(new, dict):
            is_comparable = old.get("version") == new.get("version")
            for name in old | new if is_comparable else ["version"]:
                inner = f"{key}.{name}".removeprefix(".")
                yield from self.between(old.get(name), new.get(name), where, inner)
        elif key == "windows" and not where.is_of_data:
            yield from self._windows(old, new, where)
        elif key == "runs":
            yield from self._runs(old, new, where)
        elif (earlier := _by_label(old)) is not None and (later := _by_label(new)) is not None:
            heading = "" if key in ("recordings", "upstream") else setting
            yield from _added_and_removed(earlier, later, heading)
            yield from self._among(earlier, later, where)
        elif key != "artifact":  # which a recording loses or gains with its `reason`
            yield from _in_words(setting, old, new)

    def _results(self, old: str, new: str, where: Sections) -> list[str]:
        """Compare two artifacts. The answer is cached, since many runs share their windows."""
        if (old, new, where) not in self._done:
            then, now = self._inputs(old), self._inputs(new)
            if then and now and old.partition("/")[0] == where.kind:
                causes = [*self.between(then, now, where)]
            else:
                causes = [where.any_change()]
            self._done[old, new, where] = list(dict.fromkeys(causes))
        return self._done[old, new, where]

    def _among(self, old: Summary, new: Summary, where: Sections) -> Iterator[str]:
        changed = [label for label in new if old.get(label, new[label]) != new[label]]
        causes = defaultdict(list)
        for label in changed[:MOST_FOLLOWED]:
            for cause in dict.fromkeys(self.between(old[label], new[label], where)):
                causes[cause].append(label)
        for cause, own in causes.items():
            is_recording = isinstance(new[own[0]], dict) and "files" in new[own[0]]
            is_of_few = len(own) <= MOST_NAMED and len(own) < len(new)
            yield f"{cause} ({abbreviate(own)})" if is_recording and is_of_few else cause

    def _windows(self, old: Any, new: Any, where: Sections) -> Iterator[str]:
        """Compare the windows of a corpus or a run, which names them by their identities."""
        then, now = ([each] if isinstance(each, str) else each for each in (old, new))
        sides = [e for e in then if e not in now], [e for e in now if e not in then]
        names = [[self._by_identity.get(each, "") for each in side] for side in sides]
        earlier, later = map(_by_label, names)
        if earlier is None or later is None:
            yield where.any_change_of_windows()
            return
        if where.kind == "corpus":
            then, now = ({label.split("/")[1] for label in each} for each in (earlier, later))
            yield from _added_and_removed(then, now, "corpus")
        yield from self._among(earlier, later, where)

    @cached_property
    def _by_identity(self) -> dict[str, str]:
        home = self.workspace.home
        files = sorted(home.glob(f"windows/*/[!.]*/{MANIFEST}"), key=lambda f: f.stat().st_mtime)
        names = (each.parent.relative_to(home).as_posix() for each in files)
        found = ((name, self.workspace.manifest(name)) for name in names)
        return {each["summary"].get("identity", name): name for name, each in found if each}

    def _runs(self, old: list[Summary], new: list[Summary], where: Sections) -> Iterator[str]:
        """Compare one run of each row and protocol, which stands for all its seeds and folds."""
        earlier, later = _by_row(old), _by_row(new)
        for row in (each for each in later if each in earlier):
            then, now, own = earlier[row], later[row], replace(where, row=row[1])
            seeds = [sorted({seed for seed, _ in each}) for each in (then, now)]
            first = next(iter(now.values()))
            if not first.startswith(("dropped/", "calibrated/")):
                yield from self.between(seeds[0], seeds[1], own.of(first), "recipe.seeds")
            pairs = [(then[place], run) for place, run in now.items() if place in then]
            pairs = pairs or [*zip(then.values(), now.values(), strict=False)]
            for before, after in [pair for pair in pairs if pair[0] != pair[1]][:1]:
                yield from self.between(before, after, own)

    def _inputs(self, name: str) -> Summary | None:
        """Return an artifact's inputs, with the settings that they only imply."""
        if not (manifest := self.workspace.manifest(name)):
            return None
        inputs, kind = manifest["inputs"], name.partition("/")[0]
        if kind == "corpus":
            counts = manifest["summary"]["by_dataset"]
            inputs |= {f"windows of {key}": count for key, count in counts.items()}
        elif kind == "pretrained":
            weights = inputs.get("weights", {})
            inputs["weights"] = {f"{key}.weight": each for key, each in weights.items()}
        elif kind == "predictions":
            inputs = _layout_of(inputs.get("notes", [])) | inputs
        elif kind == "windows" and "described" in inputs:
            processes = sorted({each["process"] for each in inputs["described"]})
            inputs = {"selection": {}, "process": processes} | inputs
        elif kind == "finetuned":
            if has_head := "from" in inputs:
                inputs = self._inputs(inputs["from"][0]) or inputs
            if isinstance(inputs.get("start"), dict):
                inputs["architecture"] = inputs.pop("start")
            inputs["spectral"] = has_head
        return inputs


def _layout_of(tables: list[Summary]) -> Summary:
    """Return the settings that a benchmark's notes show."""
    main = [each for each in tables if each["study"] == MAIN]
    rows = [row for each in main for row in each["rows"]]
    studies = [row["model"] for row in rows if row["study"] not in (MAIN, PARTS)]
    return {
        "rows": sorted({row["model"] for row in rows if row["study"] == MAIN}),
        "studies": sorted({*studies, *(each["protocol"] for each in tables if each not in main)}),
        "protocols": [each["protocol"] for each in main],
        "caveat": " ".join(each["caveat"] or "" for each in main).strip(),
        "quoted": {name: figures for each in main for name, figures in each["quoted"].items()},
        "failed runs": sum(len(row["failures"]) for each in tables for row in each["rows"]),
    }


def _by_row(runs: list[Summary]) -> dict[tuple[str, str], dict[tuple[int, int], str]]:
    """Group runs by protocol and model, then by seed and fold."""
    rows: dict[tuple[str, str], dict[tuple[int, int], str]] = defaultdict(dict)
    for each in runs:
        rows[each["protocol"], each["model"]][each["seed"], each["fold"]] = each["run"]
    return rows


def _added_and_removed(old: Iterable[str], new: Iterable[str], setting: str) -> Iterator[str]:
    then, now = set(old), set(new)
    for verb, labels in (("added", now - then), ("removed", then - now)):
        if labels:
            change = f"{verb} {abbreviate(sorted(labels), most=MOST_NAMED)}"
            yield f"{setting}: {change}" if setting else change


def _in_words(setting: str, old: Any, new: Any) -> Iterator[str]:
    values = [
        "none" if each in (None, "") else json.dumps(each, ensure_ascii=False)
        for each in (old, new)
    ]
    if all(len(each) <= LONGEST_VALUE and not _DIGEST.search(each) for each in values):
        yield f"{setting}: {' → '.join(values)}"
    elif _are_names(old) and _are_names(new) and set(old) != set(new):
        yield from _added_and_removed(old, new, setting)
    else:
        yield f"{setting} changed"


def _are_names(value: Any) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_artifact(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and bool(ARTIFACT_NAME.fullmatch(value))


def _by_label(items: Any) -> Summary | None:
    """Key a list of recordings or artifacts by a label that stays the same when one changes."""
    labelled: Summary = {}
    for item in items if isinstance(items, list) else [None]:
        if _is_artifact(item):
            label = item.rpartition("/")[0]
            label += f" ({n + 1})" if (n := sum(k.split()[0] == label for k in labelled)) else ""
        elif isinstance(item, dict) and "name" in item:
            label = item["name"]
        else:
            return None
        labelled[label] = item
    return labelled
