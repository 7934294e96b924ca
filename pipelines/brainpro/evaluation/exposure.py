"""Which models have seen a person."""

from collections.abc import Iterator
from functools import cache

import polars as pl

from brainpro.artifacts.inventory import Item, windows_by_identity
from brainpro.config.benchmark import WINDOW_FIELDS
from brainpro.config.dataset import UNKNOWN_SUBJECT
from brainpro.config.selection import bare_id
from brainpro.evaluation.protocols import Fold, TrialFold
from brainpro.store.index import INDEX, SEEN, read_table

UNKNOWN = "cannot tell: it does not say whom it saw"
_ROLES = {"train": "trained on", "validation": "validated on", "test": "only tested on"}


class Person:
    """A subject id in any spelling, in one dataset or in all."""

    def __init__(self, inventory: dict[str, Item], subject: str, dataset: str | None) -> None:
        self._inventory, self._id, self._dataset = inventory, bare_id(subject), dataset
        self._indexes = windows_by_identity(inventory)
        self.seen_by, self._windows = cache(self._seen_by), cache(self._windows_in)
        # The corpus keeps one of a recording's copies, which may bear another's id.
        described = (row for e in self._indexes.values() for row in e.inputs.get("described", []))
        self._digests = [
            row["samples_digest"]
            for row in described
            if bare_id(row["subject"]) == self._id and dataset in (None, row["dataset"])
        ]

    def among(self, table: pl.DataFrame, also: str | None = None) -> pl.DataFrame:
        ids = [s for s in table["subject"].unique() if s == also or bare_id(s) == self._id]
        by_id = pl.col("subject").is_in(ids)
        if self._dataset:
            by_id &= pl.col("dataset") == self._dataset
        return table.filter(by_id | pl.col("samples_digest").is_in(self._digests))

    def _seen_by(self, name: str) -> list[str]:
        """Say how a model has seen them. The list is empty if it surely has not."""
        model = self._inventory[name]
        if model.kind == "pretrained":
            return sorted(set(self._in_corpus(model)))
        return list(dict.fromkeys([*self._in_fold(model), *self._at_its_start(model)]))

    def _at_its_start(self, model: Item) -> Iterator[str]:
        if isinstance(start := model.inputs.get("start"), str):
            if (parent := f"pretrained/{start}") not in self._inventory:
                yield f"cannot tell: it starts from {parent}, which was removed"
            elif self.seen_by(parent):
                yield f"starts from {parent}"
        for name in model.inputs.get("from", []):
            if name in self._inventory:
                yield from self._at_its_start(self._inventory[name])
            elif name.startswith("finetuned/"):
                yield f"cannot tell: it stems from {name}, which was removed"

    def _in_corpus(self, model: Item) -> Iterator[str]:
        if not (model.path / SEEN).exists():
            yield UNKNOWN
            return
        seen = self.among(read_table(model.path / SEEN), also=UNKNOWN_SUBJECT)
        for dataset, subject, held_out in seen.select("dataset", "subject", "held_out").rows():
            if subject == UNKNOWN_SUBJECT:
                yield f"cannot tell: {dataset} does not say whose its recordings are"
            else:
                yield f"{'validated' if held_out else 'pretrained'} on {subject} of {dataset}"

    def _windows_in(self, identity: str) -> pl.DataFrame:
        return self.among(read_table(self._indexes[identity].path / INDEX))

    def _in_fold(self, model: Item) -> Iterator[str]:
        if model.inputs.get("windows") not in self._indexes:
            yield UNKNOWN
            return
        windows, fold = self._windows(model.inputs["windows"]), model.inputs["fold"]
        # A fold lists either subjects or trials.
        kinds = (Fold, TrialFold) if {*WINDOW_FIELDS} <= {*windows.columns} else (Fold,)
        for role, words in _ROLES.items():
            own = pl.concat(kind(**fold).windows(windows, role) for kind in kinds)
            if len(own):
                yield f"{words} {own['subject'][0]} of {own['dataset'][0]}"
                return
