"""Checks that stop a score from resting on data that the model has seen."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from brainpro.config.dataset import UNKNOWN_SUBJECT
from brainpro.config.selection import bare_id
from brainpro.errors import BrainProError, abbreviate
from brainpro.evaluation.overlaps import overlaps
from brainpro.store.seen import as_seen
from brainpro.text import printable
from brainpro_core.template import SFREQ

# What the ids of a dataset that a model saw mean in a tested one.
SAME_IDS, PERHAPS_SAME_IDS, OTHER_IDS = "same", "perhaps the same", "other"


def require_unseen(test: pl.DataFrame, corpus: pl.DataFrame) -> None:
    """Raise if a test person is in the corpus, by id or by the content of any of their files.

    `corpus` is as `stages.checks.subjects.traced` gives it.
    """
    if (corpus["samples_digest"].str.len_bytes() != len(test["samples_digest"][0])).any():
        raise BrainProError(
            "the model and the windows are from releases that hash samples differently, so copies "
            "of test recordings could go unnoticed. Run `brainpro run`."
        )
    subjects = test["subject"].unique()
    tested = set(map(bare_id, subjects))
    # Only one of two datasets on a folder may have `ids_per`, and then 01 may be HC 01.
    spellings = tested | set(map(_without_group, subjects))

    def is_tested(column: str) -> pl.Expr:
        ids = corpus[column].drop_nulls().unique()
        own = [each for each in ids if bare_id(each) in spellings or _without_group(each) in tested]
        return pl.col(column).is_in(own)

    may_be_anyone = (pl.col("subject") == UNKNOWN_SUBJECT) & pl.col("owner").is_null()
    by_id = (pl.col("ids") != OTHER_IDS) & (is_tested("subject") | may_be_anyone)
    copies = corpus.filter(is_tested("owner"))
    seen = pl.concat([copies, corpus.filter(by_id)]).unique("row", maintain_order=True)
    if seen.is_empty():
        return
    people = seen.select("dataset", "subject").unique().sort("dataset", "subject")
    named = [f"subject {subject} of {dataset}" for dataset, subject in people.iter_rows()]
    proof = "".join(map(_proof, copies.head(3).iter_rows(named=True)))
    doubtful = "".join(
        f" Nothing defines {name} any more, so its ids count as the same people. If they are "
        f"others, put configs/datasets/{name}.yaml back."
        for name in seen.filter(ids=PERHAPS_SAME_IDS)["dataset"].unique().sort()
    )
    theirs = corpus.join(seen, ["origin", "dataset", "subject"], "semi", nulls_equal=True)
    remedies = "".join(map(_remedy, theirs.partition_by("dataset", maintain_order=True)))
    raise BrainProError(
        printable(
            f"the pretraining corpus holds people who are tested: {abbreviate(named)}.{remedies} "
            f"Start from no model that saw them.{doubtful}{proof}"
        )
    )


def _without_group(subject: str) -> str:
    return bare_id(subject.rpartition(" ")[2])


def _proof(row: Mapping[str, Any]) -> str:
    shared = f"overlaps {row['copy_of']} ({row['where']})" if row["where"] else None
    return (
        f" {row['recording'] or 'A recording'} of {row['dataset']} "
        f"{shared or 'is a copy of ' + row['copy_of']}, of test subject {row['owner']}."
    )


def about_signatures(corpus: pl.DataFrame) -> str:
    """Say what could not be checked, if anything."""
    listed = as_seen(corpus).drop_nulls("samples_digest")
    if not (count := listed["signature"].null_count()):
        return ""
    return (
        f"{count:,} of its recordings are from before 0.7.0 and have no signature, so among those "
        "only exact copies can be found."
    )


def about_import(known: Mapping[str, Any]) -> str:
    datasets = abbreviate(known["datasets"], most=100)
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
    if seen["samples_digest"].has_nulls():
        return f" The imported model saw {dataset}, so none of its people can be tested."
    if seen["recording"].has_nulls():
        return (
            f" An exported model saw recordings of {dataset} that are, or may be, of these people. "
            "It lists no ids, so each of them must be found among the files of people who are not "
            "tested. The original model can be checked by its ids."
        )
    return (
        f" Leave them out with corpus.{dataset}.select in the profile or, where they are copies, "
        f"exclude {abbreviate(seen['recording'].unique().sort())} in "
        f"configs/datasets/{dataset}.yaml."
    )


def require_apart(splits: Mapping[str, pl.DataFrame], seconds: float, within_subject: bool) -> None:
    """Raise if windows of two splits overlap, or if someone is in two and that is not declared."""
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
    is_overlap = (onset.diff() < seconds - 1 / SFREQ) & (role != role.shift())
    clashes = (
        windows.sort("recording", "onset")
        .with_columns(before=role.shift())
        .filter(is_overlap.over("recording"))
    )
    for clash in clashes.head(1).iter_rows(named=True):
        raise BrainProError(
            f"the {clash['role']} window at {clash['onset']:g} s of {clash['recording']} overlaps "
            f"a {clash['before']} window, as do {len(clashes) - 1} more. Shorten windows.seconds, "
            "or leave the trials between the splits out."
        )


def copies_among(recordings: pl.DataFrame) -> pl.DataFrame:
    """Pair recordings that share samples, as `one` and `other`, with `where` if only some."""
    names = recordings.select("samples_digest", one="recording")
    whole = names.join(names.rename({"one": "other"}), "samples_digest").drop("samples_digest")
    parts = [
        (names["one"][each.other], names["one"][each.one], each.in_words)
        for each in overlaps(recordings["signature"])
    ]
    schema = dict.fromkeys(["one", "other", "where"], pl.String)
    whole = whole.filter(pl.col("one") > pl.col("other"))
    pairs = pl.concat([whole, pl.DataFrame(parts, schema, orient="row")], how="diagonal")
    return pairs.filter(pl.col("one") != pl.col("other")).sort(pl.all())


def require_no_copies(
    splits: Mapping[str, pl.DataFrame], copies: pl.DataFrame, keep_copies: bool
) -> None:
    """Raise unless recordings that share samples are of one person and in one split.

    Even a protocol that keeps copies must not test on one of what it trained or chose on.
    """
    places = pl.concat(
        each.select("recording", "subject", role=pl.lit(role)).unique()
        for role, each in splits.items()
    )
    pairs = copies.join(places, left_on="one", right_on="recording").join(
        places, left_on="other", right_on="recording", suffix="_other"
    )
    role, other_role = pl.col("role"), pl.col("role_other")
    is_wrong = (role != other_role) | (pl.col("subject") != pl.col("subject_other"))
    if keep_copies:
        is_wrong = (role == "test") != (other_role == "test")
    wrong = pairs.filter(is_wrong).sort("where", "one", "other", "role", "role_other")
    count = wrong.select("one", "other").n_unique()
    for pair in wrong.head(1).iter_rows(named=True):
        other = f"{pair['other']}, a {pair['role_other']} recording"
        how = f"overlaps {other} ({pair['where']})" if pair["where"] else f"is a copy of {other}"
        more = f" There are {count} such pairs." if count > 1 else ""
        raise BrainProError(
            printable(
                f"the {pair['role']} recording {pair['one']} {how}. Leave one out with "
                f"`exclude` in the dataset's YAML.{more}"
            )
        )
