"""Checks that stop a score from resting on data that the model has seen."""

from collections.abc import Collection

import polars as pl

from brainpro.config.dataset import UNKNOWN_SUBJECT
from brainpro.config.selection import bare_id
from brainpro.errors import BrainProError, some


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
        raise BrainProError(
            f"the pretraining corpus holds people who are tested: {some(named)}. Leave them out "
            "with `select` under `corpus` in the profile, and start from no model that saw them."
            + doubtful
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
