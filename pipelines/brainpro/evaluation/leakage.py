"""Checks that stop a score from resting on data that the model has seen."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from brainpro.config.dataset import UNKNOWN_SUBJECT
from brainpro.config.selection import bare_id
from brainpro.errors import BrainProError, some
from brainpro.text import printable
from brainpro_core.template import SFREQ


def require_unseen(
    test: pl.DataFrame,
    corpus: pl.DataFrame,
    same_ids: Collection[str],
    undefined: Collection[str] = (),
) -> None:
    """No test person is in the corpus: by the samples of any recording of theirs, or by id.

    `same_ids` are the datasets in which an id means the same person as in the test. In the
    `undefined` ones it might.
    """
    if (corpus["samples_digest"].str.len_bytes() != len(test["samples_digest"][0])).any():
        raise BrainProError(
            "the model and the windows are from releases that hash samples differently, so copies "
            "of test recordings could go unnoticed. Run `brainpro run`."
        )
    tested = {UNKNOWN_SUBJECT, *map(bare_id, test["subject"].unique())}
    spellings = [each for each in corpus["subject"].unique() if bare_id(each) in tested]
    seen = corpus.filter(
        (pl.col("dataset").is_in([*same_ids, *undefined]) & pl.col("subject").is_in(spellings))
        | pl.col("samples_digest").is_in(test["samples_digest"].unique().to_list())
    )
    if not seen.is_empty():
        people = seen.select("dataset", "subject").unique().sort("dataset", "subject")
        named = [f"subject {subject} of {dataset}" for dataset, subject in people.iter_rows()]
        doubtful = "".join(
            f" Nothing defines {name} any more, so its ids count as the same people. If they are "
            f"others, put configs/datasets/{name}.yaml back."
            for name in undefined
            if name in people["dataset"]
        )
        theirs = corpus.join(people, ["dataset", "subject"], maintain_order="left")
        remedies = "".join(map(_remedy, theirs.partition_by("dataset", maintain_order=True)))
        raise BrainProError(
            printable(
                f"the pretraining corpus holds people who are tested: {some(named)}.{remedies} "
                f"Start from no model that saw them.{doubtful}"
            )
        )


def about_import(known: Mapping[str, Any]) -> str:
    datasets = some(known["datasets"], most=100)
    stated = (
        f"It is stated to have seen {datasets}" if datasets else "Nothing is known of its corpus"
    )
    note = " ".join(known["note"].split())
    return (
        f"It started from an imported model, which lists no recordings. {stated}. Test data that "
        f"it saw under another name cannot be ruled out. {note}"
    ).strip()


def _remedy(seen: pl.DataFrame) -> str:
    dataset = seen["dataset"][0]
    if seen["recording"].has_nulls():
        return f" The imported model saw {dataset}, so none of its people can be tested."
    return (
        f" Leave them out with corpus.{dataset}.select in the profile or, where they are copies, "
        f"exclude {some(seen['recording'].unique().sort())} in configs/datasets/{dataset}.yaml."
    )


def require_apart(splits: Mapping[str, pl.DataFrame], seconds: float, within_subject: bool) -> None:
    """No window overlaps one of another split, and unless declared, nobody is in two."""
    windows = pl.concat(
        each.select("subject", "recording", "onset", role=pl.lit(role))
        for role, each in splits.items()
    )
    if not within_subject:
        for column in ("subject", "recording"):
            shared = windows.filter(pl.col("role").n_unique().over(column) > 1)
            if not shared.is_empty():
                raise BrainProError(f"{column} {shared[column][0]} is in more than one split.")
    # Windows are equally long, so if any two splits overlap, two neighbours in time do.
    onset, role = pl.col("onset"), pl.col("role")
    overlaps = (onset.diff() < seconds - 1 / SFREQ) & (role != role.shift())
    clashes = (
        windows.sort("recording", "onset")
        .with_columns(before=role.shift())
        .filter(overlaps.over("recording"))
    )
    for clash in clashes.head(1).iter_rows(named=True):
        raise BrainProError(
            f"the {clash['role']} window at {clash['onset']:g} s of {clash['recording']} overlaps "
            f"a {clash['before']} window, as do {len(clashes) - 1} more. Shorten windows.seconds, "
            "or leave the trials between the splits out."
        )


def require_no_test_copies(test: pl.DataFrame, others: pl.DataFrame) -> None:
    """Even a protocol that keeps copies must not test on one of what it trained or chose on."""
    pairs = [each.select("samples_digest", "recording").unique() for each in (test, others)]
    copies = pairs[0].join(pairs[1], "samples_digest", suffix="_seen").drop("samples_digest")
    for tested, seen in sorted(copies.rows()):
        if tested != seen:
            raise BrainProError(
                f"the test recording {tested} is a copy of {seen}. Leave one out with `exclude`."
            )
