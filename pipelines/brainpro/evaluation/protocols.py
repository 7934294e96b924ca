"""Splitting a benchmark into training, validation and test. No file's place in a list decides."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from brainpro.artifacts import Artifact, fingerprint
from brainpro.config.benchmark import ROLES, WINDOW_FIELDS, Benchmark, Split
from brainpro.config.selection import Fields, canonical, holds, is_among
from brainpro.datasets.recordings import read_listing
from brainpro.errors import BrainProError, abbreviate
from brainpro.evaluation.permutation import permuted_labels
from brainpro.store.index import read_index

People = Mapping[str, Collection[str]]  # the classes that each subject has

_TRIAL = pl.concat_str("recording", *WINDOW_FIELDS, separator="#", ignore_nulls=True).alias("trial")


@dataclass(frozen=True)
class Fold:
    """The subjects of each split."""

    train: list[str]
    validation: list[str]
    test: list[str]

    def holds(self, role: str) -> pl.Expr:
        return pl.col("subject").is_in(getattr(self, role))

    def windows(self, index: pl.DataFrame, role: str) -> pl.DataFrame:
        return index.filter(self.holds(role))

    def without_validation(self) -> Self:
        """Return the fold for a model that has nothing to choose, and so trains on both splits."""
        return replace(self, train=sorted([*self.train, *self.validation]), validation=[])


class TrialFold(Fold):
    """The trials of each split, where subjects alone do not decide."""

    def holds(self, role: str) -> pl.Expr:
        return _TRIAL.is_in(getattr(self, role))


def subject_number(subject: str) -> int:
    """Return the last number in an id, or else its hash. Other people do not change it."""
    numbers = re.findall(r"\d+", subject)
    return int(numbers[-1]) if numbers else int(fingerprint(canonical(subject)), 16)


def groups_of(people: People, count: int, stratify: bool = True) -> list[list[str]]:
    """Return who is tested in each fold.

    That goes by subject number, unless each person has one class or a group would lack one.
    """
    groups = [[s for s in sorted(people) if subject_number(s) % count == k] for k in range(count)]
    labels_are_personal = all(len(own) == 1 for own in people.values())
    if stratify and (labels_are_personal or not have_every_class(groups, people)):
        return _stratified(people, count)
    return groups


def have_every_class(groups: Sequence[Sequence[str]], people: People) -> bool:
    every = set[str]().union(*people.values())
    return all(every == {label for each in group for label in people[each]} for group in groups)


def _stratified(people: People, count: int) -> list[list[str]]:
    """Put each person, rare classes first, in the group that has the fewest of their classes."""
    sizes = Counter(label for own in people.values() for label in own)

    def rarest_first(subject: str) -> tuple[int, int, int, str]:
        own = people[subject]
        return min(sizes[label] for label in own), -len(own), subject_number(subject), subject

    groups: list[list[str]] = [[] for _ in range(count)]
    held = [Counter[str]() for _ in range(count)]
    for subject in sorted(people, key=rarest_first):
        counts = [[each[label] for label in people[subject]] for each in held]
        *_, k = min((-own.count(0), sum(own), len(groups[k]), k) for k, own in enumerate(counts))
        groups[k].append(subject)
        held[k].update(people[subject])
    return [sorted(group) for group in groups]


def folds_of(split: Split, people: People, lost: Sequence[str] = ()) -> list[Fold]:
    """Make the folds of a split by subject. It may name `lost` subjects, who gave no window."""
    subjects = sorted(people)
    if split.folds:
        # Each fold tests one group, and validates on the next.
        groups = groups_of(people, split.folds, split.stratify)
        pairs = zip(groups[1:] + groups[:1], groups, strict=True)
        return [
            Fold(sorted(set(subjects) - {*validation, *test}), validation, test)
            for validation, test in pairs
        ]
    lists = [[s for s in subjects if is_among(s, split.subjects(role))] for role in ROLES]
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
            for each in split.subjects(role)
            if not any(is_among(member, [each]) for member in (*members, *lost))
        ]
        if absent:
            raise BrainProError(f"{role} names subject {abbreviate(absent)}, who has no windows.")
    return [Fold(*lists)]


def with_few_people(fold: Fold, index: pl.DataFrame, count: int, validates: bool) -> Fold:
    """Return the fold with labels from only `count` people, for training and validation together.

    They are drawn with the classes in turn, and a larger draw holds every smaller one.
    """
    people, left = _people(index), sorted([*fold.train, *fold.validation], key=fingerprint)
    if count > len(left):
        raise BrainProError(
            f"studies.training_people asks for {count}, and a fold has {len(left)}."
        )
    chosen: dict[str, Collection[str]] = {}
    held = Counter[str]()
    while len(chosen) < count:
        left.remove(subject := min(left, key=lambda s: min(held[label] for label in people[s])))
        chosen[subject] = people[subject]
        held.update(people[subject])
    for groups in (_stratified(chosen, k) for k in ((4, 3, 2) if validates else (1,))):
        if have_every_class(groups, people):
            validation = groups.pop() if validates else []
            return Fold(sorted(s for each in groups for s in each), validation, fold.test)
    need = "for training, and again for validation" if validates else "to train on"
    raise BrainProError(
        f"studies.training_people: {count} cannot give every class {need}. Ask for more people."
    )


def _trial_fold(
    split: Split, index: pl.DataFrame, fields: Fields, classes: Sequence[str]
) -> TrialFold:
    trials = index.select(_TRIAL, "recording", "subject", "label", *WINDOW_FIELDS)
    lists: dict[str, list[str]] = {role: [] for role in ROLES}
    roles_of: dict[str, set[str]] = {subject: set() for subject in index["subject"].unique().sort()}
    for trial in trials.unique("trial", keep="first", maintain_order=True).iter_rows(named=True):
        own = {**fields[trial["recording"]], **{key: str(trial[key]) for key in WINDOW_FIELDS}}
        roles = [role for role in ROLES if any(holds(each, own) for each in split.members(role))]
        if len(roles) > 1:
            raise BrainProError(f"windows of {trial['recording']} are in {' and '.join(roles)}.")
        for role in roles:
            lists[role].append(trial["trial"])
            roles_of[trial["subject"]].add(role)
    for subject, among in roles_of.items():
        if not among:
            raise BrainProError(f"subject {subject} is in no split. Use `select` to leave one out.")
        if not split.within_subject and (len(among) > 1 or split.validation_share):
            raise BrainProError(
                f"subject {subject} is in more than one split. If that is meant, set "
                "`within_subject: true`, and the table will say so."
            )
    if split.validation_share:
        training = trials.filter(pl.col("trial").is_in(lists["train"]))
        lists["validation"] = _validation_trials(split, training, classes)
        lists["train"] = sorted({*lists["train"]} - {*lists["validation"]})
    return TrialFold(**lists)


def _validation_trials(split: Split, training: pl.DataFrame, classes: Sequence[str]) -> list[str]:
    """Draw a share of each recording's trials, stratified by class, as scikit-learn does."""
    from sklearn.model_selection import train_test_split

    by_recording: dict[str, dict[str, int]] = defaultdict(dict)
    for trial, recording, label in training.select("trial", "recording", "label").iter_rows():
        by_recording[recording][trial] = classes.index(label)
    chosen: list[str] = []
    for recording, targets in by_recording.items():
        try:
            chosen += train_test_split(
                list(targets),
                test_size=split.validation_share,
                random_state=split.validation_seed,
                stratify=list(targets.values()),
            )[1]
        except ValueError:
            raise BrainProError(f"{recording} has too few trials for validation_share.") from None
    return chosen


def _people(index: pl.DataFrame) -> People:
    return dict(index.group_by("subject").agg(pl.col("label").unique()).iter_rows())


def folds_for(benchmark: Benchmark, split: Split, windows: Artifact) -> list[Fold]:
    index = read_index(windows)
    if split.is_by_subject:
        return folds_of(split, _people(index), windows.summary.get("subjects_lost", []))
    fields = {each.name: each.fields for each in read_listing(windows)}
    return [_trial_fold(split, index, fields, list(benchmark.classes))]


def require_usable(benchmark: Benchmark, folds: list[Fold], index: pl.DataFrame) -> None:
    """Raise unless each fold can be trained, validated and tested."""
    if len(folds) > 1:
        _require_people_for(len(folds), _people(index))
    for number, fold in enumerate(folds):
        for role in ROLES:
            if not getattr(fold, role):
                raise BrainProError(f"fold {number} has nobody in its {role} split.")
    needs_every_class = [
        (f"the {role} split of fold {number}", fold.windows(index, role))
        for number, fold in enumerate(folds)
        for role in ("train", "validation")
    ]
    tested = pl.concat([fold.windows(index, "test") for fold in folds])
    for what, windows in [*needs_every_class, ("the test split", tested)]:
        if absent := sorted(set(benchmark.classes) - set(windows["label"])):
            raise BrainProError(f"{what} has no window of class {abbreviate(absent)}.")


def _require_people_for(folds: int, people: People) -> None:
    having = defaultdict(list)
    for subject, own in sorted(people.items()):
        for label in own:
            having[label].append(subject)
    label, fewest = min(sorted(having.items()), key=lambda each: len(each[1]))
    if len(fewest) < folds:
        fix = f"Set `folds: {len(fewest)}`" if len(fewest) >= len(ROLES) else "Check their labels"
        raise BrainProError(
            f"{folds} folds need {folds} people of each class, and only subject "
            f"{abbreviate(fewest)} can give windows of class {label}. {fix}, or list the subjects "
            "of each split."
        )


def with_targets(
    benchmark: Benchmark, index: pl.DataFrame, folds: Sequence[Fold] = ()
) -> pl.DataFrame:
    """Add each window's class number. A control's labels are first permuted, alike for `folds`."""
    if benchmark.shuffle_labels:
        roles = [fold.holds(role).cast(pl.String) for fold in folds for role in ROLES]
        groups = index.with_columns(group=pl.concat_str(pl.lit(""), *roles))["group"].rank("dense")
        index = index.with_columns(permuted_labels(index, groups))
    numbers = {label: number for number, label in enumerate(benchmark.classes)}
    return index.with_columns(target=pl.col("label").replace_strict(numbers, return_dtype=pl.Int64))
