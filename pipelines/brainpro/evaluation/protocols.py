"""Splitting a benchmark's people into training, validation and test. Only their ids decide."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brainpro.artifacts import fingerprint
from brainpro.config.benchmark import Benchmark, Split
from brainpro.config.selection import canonical, is_among
from brainpro.errors import BrainProError, some

ROLES = ("train", "validation", "test")


@dataclass(frozen=True)
class Fold:
    train: list[str]
    validation: list[str]
    test: list[str]

    def windows(self, index: pl.DataFrame, role: str) -> pl.DataFrame:
        return index.filter(pl.col("subject").is_in(getattr(self, role)))


def subject_number(subject: str) -> int:
    """The last number in an id, or else a hash of it. Other people do not change it."""
    numbers = re.findall(r"\d+", subject)
    return int(numbers[-1]) if numbers else int(fingerprint(canonical(subject)), 16)


def folds_of(split: Split, subjects: Iterable[str], lost: Sequence[str] = ()) -> list[Fold]:
    """A split may name the `lost` subjects, whose recordings gave no window."""
    subjects = sorted(set(subjects))
    if count := split.folds:
        # Fold k tests the subjects whose number modulo `count` is k, and validates on the next.
        groups = [[s for s in subjects if subject_number(s) % count == k] for k in range(count)]
        pairs = zip(groups[1:] + groups[:1], groups, strict=True)
        return [
            Fold(sorted(set(subjects) - {*validation, *test}), validation, test)
            for validation, test in pairs
        ]
    lists = [[s for s in subjects if is_among(s, getattr(split, role))] for role in ROLES]
    for subject in subjects:
        roles = [role for role, members in zip(ROLES, lists, strict=True) if subject in members]
        if len(roles) != 1:
            raise BrainProError(
                f"subject {subject} is in {' and '.join(roles) or 'no split'}. Every subject "
                "belongs in exactly one; use `select` to leave one out."
            )
    for role, members in zip(ROLES, lists, strict=True):
        absent = [
            each
            for each in getattr(split, role)
            if not any(is_among(member, [each]) for member in (*members, *lost))
        ]
        if absent:
            raise BrainProError(f"{role} names subject {some(absent)}, who has no windows.")
    return [Fold(*lists)]


def usable_folds(
    benchmark: Benchmark, split: Split, index: pl.DataFrame, lost: Sequence[str] = ()
) -> list[Fold]:
    """The split's folds, if each can be trained, chosen on and tested."""
    folds = folds_of(split, index["subject"], lost)
    for number, fold in enumerate(folds):
        for role in ROLES:
            if not getattr(fold, role):
                raise BrainProError(
                    f"fold {number} has nobody in its {role} split. Folds go by subject number "
                    f"modulo {len(folds)}: use fewer folds, or list the subjects of each split."
                )
    needs_every_class = [
        (f"the {role} split of fold {number}", fold.windows(index, role))
        for number, fold in enumerate(folds)
        for role in ("train", "validation")
    ]
    tested = pl.concat([fold.windows(index, "test") for fold in folds])
    for what, windows in [*needs_every_class, ("the test split", tested)]:
        if absent := sorted(set(benchmark.classes) - set(windows["label"])):
            raise BrainProError(f"{what} has no window of class {some(absent)}.")
    return folds


def with_targets(benchmark: Benchmark, index: pl.DataFrame) -> pl.DataFrame:
    """Add each window's class number. A control's labels are first permuted within each person."""
    if benchmark.shuffle_labels:
        labels, subjects = index["label"].to_numpy().copy(), index["subject"].to_numpy()
        for subject in set(subjects):
            own = subjects == subject
            labels[own] = np.random.default_rng(subject_number(subject)).permutation(labels[own])
        index = index.with_columns(label=pl.Series(labels.tolist()))
    numbers = {label: number for number, label in enumerate(benchmark.classes)}
    return index.with_columns(target=pl.col("label").replace_strict(numbers, return_dtype=pl.Int64))
