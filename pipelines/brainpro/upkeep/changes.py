"""Why something was built, from the inputs that its manifest and its predecessor's record."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeGuard

from brainpro.artifacts import Artifact, Workspace
from brainpro.errors import some
from brainpro.text import printable

ARTIFACT_NAME = re.compile(r"[\w/-]+/[0-9a-f]{20}")
MOST_FOLLOWED, MOST_NAMED, MOST_REASONS, LONGEST_VALUE = 20, 3, 6, 40
NEW_START = "the pretrained model changed"
_DIGEST = re.compile(r"[0-9a-f]{20}")
_FOLLOW_FROM_OTHERS = {"seconds", "detail", "described", "copies", "notes", "before", "decoder"}
_WORDS = {
    "version": "this release makes it differently",
    "start": NEW_START,
    "given": NEW_START,
    "windows": "the benchmark's windows changed",
    "parts": "the corpus's windows changed",
    "fold": "the splits changed",
    **dict.fromkeys(["digest", "content"], "the content changed"),
}


def why(workspace: Workspace, before: str | None, made: Artifact) -> str:
    """`before` is the name of what the same asset made last."""
    if before is None:
        return "a stored result fits" if made.reused else "first build"
    if before == made.name:
        return "nothing changed" if made.reused else "its files were missing or altered"
    reasons = some(differences(workspace, before, made.name), "; ", MOST_REASONS)
    reasons = printable(reasons) or "its settings changed"
    return f"a stored result fits, after: {reasons}" if made.reused else reasons


def differences(workspace: Workspace, before: str, after: str) -> list[str]:
    """Followed through the artifacts that the two were made from, to the causes."""
    return list(dict.fromkeys(_between(workspace, before, after)))


def _between(workspace: Workspace, old: Any, new: Any, key: str = "") -> Iterator[str]:
    if old == new or key in _FOLLOW_FROM_OTHERS:
        return
    if _is_artifact(old) and _is_artifact(new):
        old, new = _inputs(workspace, old), _inputs(workspace, new)
        yield from _between(workspace, old, new) if old and new else ["its inputs changed"]
    elif isinstance(old, dict) and isinstance(new, dict):
        is_comparable = old.get("version") == new.get("version")
        for name in old | new if is_comparable else ["version"]:
            inner = f"{key}.{name}".removeprefix(".").removeprefix("recipe.")
            yield from _between(workspace, old.get(name), new.get(name), inner)
    elif (earlier := _by_label(old)) is not None and (later := _by_label(new)) is not None:
        yield from _among(workspace, earlier, later)
    elif key in _WORDS:
        yield _WORDS[key]
    elif key != "artifact":  # which a recording loses or gains with its `reason`
        values = [
            json.dumps(v, ensure_ascii=False) if v not in (None, "") else "none" for v in (old, new)
        ]
        is_telling = all(len(each) <= LONGEST_VALUE and not _DIGEST.search(each) for each in values)
        yield f"{key}: {' → '.join(values)}" if is_telling else f"{key} changed"


def _among(workspace: Workspace, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for verb, labels in (("added", new.keys() - old), ("removed", old.keys() - new)):
        if labels:
            yield f"{verb} {some(sorted(labels), most=MOST_NAMED)}"
    changed = [label for label in new if old.get(label, new[label]) != new[label]]
    causes = defaultdict(list)
    for label in changed[:MOST_FOLLOWED]:
        for cause in dict.fromkeys(_between(workspace, old[label], new[label])):
            causes[cause].append(label)
    for cause, own in causes.items():
        is_recording = isinstance(new[own[0]], dict) and "files" in new[own[0]]
        is_of_few = len(own) <= MOST_NAMED and len(own) < len(new)
        yield f"{cause} ({some(own)})" if is_recording and is_of_few else cause


def _is_artifact(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and bool(ARTIFACT_NAME.fullmatch(value))


def _inputs(workspace: Workspace, name: str) -> dict[str, Any] | None:
    manifest = workspace.manifest(name)
    if manifest and name.startswith("corpus/"):  # whose own inputs are only digests
        counts = manifest["summary"]["by_dataset"]
        inputs = {"parts" if key == "windows" else key: v for key, v in manifest["inputs"].items()}
        return {f"windows of {key}": count for key, count in counts.items()} | inputs
    return manifest and manifest["inputs"]


def _by_label(items: Any) -> dict[str, Any] | None:
    """A list of recordings, runs or artifacts, by what stays the same when one changes."""
    labelled: dict[str, Any] = {}
    for item in items if isinstance(items, list) else [None]:
        if _is_artifact(item):
            label = item.rpartition("/")[0]
            label += f" ({n + 1})" if (n := sum(k.split()[0] == label for k in labelled)) else ""
        elif isinstance(item, dict) and "run" in item:
            label = "{protocol} {model} seed {seed} fold {fold}".format(**item)
        elif isinstance(item, dict) and "name" in item:
            label = item["name"]
        else:
            return None
        labelled[label] = item
    return labelled
