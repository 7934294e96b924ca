"""A copy of a model to share, which names no person, file or folder."""

import json
import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from brainpro.artifacts import CARD, MANIFEST, VERIFIED, BuildSpec, Summary, Workspace
from brainpro.config.benchmark import ROLES
from brainpro.config.dataset import UNKNOWN_SUBJECT
from brainpro.config.paths import ALL_FORMATS
from brainpro.errors import BrainProError
from brainpro.inference.model import Model
from brainpro.models.hub import find_model
from brainpro.models.metadata import DESCRIPTION, WEIGHTS, read_description, require_free
from brainpro.stages.pretrain.pretrained_model import CURVES
from brainpro.stages.pretrain.start_from import own_model, seen_by
from brainpro.store.index import HISTORY, PREDICTIONS, SEEN, VALIDATION, read_table, write_table
from brainpro_core.template import SITES

REMOVED = "…"
_WORD = re.compile(r"[^\s,;()\"'`]*[^\s,;()\"'`.:]")
_PATH = re.compile(r"(^|[=:\[<])(~|\.{1,2})?/[^/]|^[a-z]:[/\\]|^\\\\|^file:", re.IGNORECASE)
_SUBJECT = re.compile(r"(?<![a-z])sub(j|ject)?[-_]?\d|(?<![a-z])sub-\w*\d", re.IGNORECASE)
_NUMBERED_SUBJECT = re.compile(r"\b((?:subject|participant|patient)s?) \d+((,| and) \d+)*\b", re.I)
# What a corpus lacks is given as `dataset (files and people)`.
_LACKS = re.compile(r"(The corpus is partial\\?\.).*")


def export_model(model: str, out: Path) -> list[str]:
    """Write the copy, whole or not at all, and return what was removed from its card's text."""
    require_free(out)
    source = find_model(model, [Path.cwd(), Workspace.from_environment().home])
    metadata = Model.load(source).metadata
    description = read_description(source)
    description.setdefault("usage", metadata.model_dump(mode="json"))  # absent before 0.6.0
    own = own_model(source)
    if not own and (source / SEEN).exists():
        raise BrainProError(
            f"{source} is not a whole folder from pretraining: its weights or {SEEN} differ from "
            f"its {MANIFEST}, so what it saw cannot be vouched for. Export the original."
        )
    scrub = _Scrubber(set(_names_in(source)))

    def without_note(facts: Summary) -> Summary:
        known = facts.get("imported")
        return facts | {"imported": known | {"note": scrub(known["note"])}} if known else facts

    def make(folder: Path) -> Summary:
        description["usage"] = without_note(description["usage"])
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=2))
        # Only files that are known to name nobody go along.
        writers: dict[str, Any] = {
            WEIGHTS: shutil.copyfile,
            CURVES: shutil.copyfile,
            HISTORY: _copy_rows,
            VALIDATION: _copy_rows,
            CARD: partial(_copy_card, scrub),
        }
        for name, write in writers.items():
            if (source / name).exists():
                write(source / name, folder / name)
        if not own:
            return {}
        nameless = {"recording": pl.lit(None, pl.String), "subject": pl.lit(UNKNOWN_SUBJECT)}
        # In the order of files, one person's recordings would stay together.
        write_table(folder / SEEN, seen_by(own).with_columns(**nameless).sort("samples_digest"))
        summary = {key: value for key, value in own.summary.items() if key != "identity"}
        lacks = summary.get("corpus_lacks", [])
        lacks = [re.sub(r"(?s)(\S+) \(.*", r"part of \1", each) for each in lacks]
        return without_note(summary) | {"corpus_lacks": lacks}

    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=".") as aside:
        whole = Workspace(Path(aside)).build(BuildSpec("pretrained", {}, make)).path
        (whole / VERIFIED).unlink()
        if not own:
            (whole / MANIFEST).unlink()
        whole.replace(out)
    return list(dict.fromkeys(scrub.removed))


def _names_in(source: Path) -> Iterator[str]:
    """Yield the subjects and recordings that a model's folder lists."""
    for file in (source / SEEN, source / PREDICTIONS):
        if file.exists():
            table = read_table(file)
            for column in ("subject", "recording"):
                yield from table[column].drop_nulls().unique()
    manifest = Workspace(source.parent).manifest(source.name)
    fold = manifest["inputs"].get("fold", {}) if manifest else {}
    yield from (each for role in ROLES for each in fold.get(role, []) if isinstance(each, str))


class _Scrubber:
    """Takes paths, recordings' names and ids out of text that people wrote."""

    def __init__(self, names: set[str]) -> None:
        # A bare number may be any count, so it goes only after a word such as "subject".
        self._names = {n.casefold() for n in names - {UNKNOWN_SUBJECT, *SITES} if not n.isdecimal()}
        self.removed: list[str] = []

    def __call__(self, text: str) -> str:
        return _WORD.sub(self._word, _NUMBERED_SUBJECT.sub(self._numbered, text))

    def _numbered(self, found: re.Match[str]) -> str:
        self.removed.append(found[0])
        return f"{found[1]} {REMOVED}"

    def _word(self, found: re.Match[str]) -> str:
        word = re.sub(r"\\([^\w\\]|_|\\)", r"\1", found[0])  # the card escapes punctuation
        is_private = not re.match(r"https?://", word) and (
            word.casefold() in self._names
            or Path(word).suffix.lower() in ALL_FORMATS
            or _PATH.search(word)
            or _SUBJECT.search(word)
        )
        if is_private:
            self.removed.append(word)
        return REMOVED if is_private else found[0]


def _copy_rows(source: Path, target: Path) -> None:
    write_table(target, read_table(source))  # without the file's metadata


def _copy_card(scrub: _Scrubber, source: Path, target: Path) -> None:
    text = source.read_text(encoding="utf-8", errors="replace")
    target.write_text(scrub(_LACKS.sub(r"\1", text)), encoding="utf-8")
