"""Checks that stop a score from resting on data that the model has seen."""

from collections.abc import Collection

import polars as pl

from brainpro.config.selection import canonical
from brainpro.errors import BrainProError, some


def require_no_copies(index: pl.DataFrame) -> None:
    """A copy under another name could put one recording on both sides of a split."""
    names = index.group_by("samples_digest").agg(pl.col("recording").unique().sort())["recording"]
    copies = sorted(" = ".join(group) for group in names.to_list() if len(group) > 1)
    if copies:
        raise BrainProError(
            f"these recordings hold the same samples: {some(copies, '; ')}. List all but one of "
            "each under `exclude` in the dataset's YAML."
        )


def require_unseen(test: pl.DataFrame, corpus: pl.DataFrame, same_ids: Collection[str]) -> None:
    """No test person is in the corpus: by the samples of any recording of theirs, or by id.

    `same_ids` are the datasets in which an id means the same person as in the test.
    """
    tested = {canonical(subject) for subject in test["subject"].unique()}
    spellings = [each for each in corpus["subject"].unique() if canonical(each) in tested]
    seen = corpus.filter(
        (pl.col("dataset").is_in(list(same_ids)) & pl.col("subject").is_in(spellings))
        | pl.col("samples_digest").is_in(test["samples_digest"].unique().to_list())
    )
    if not seen.is_empty():
        people = seen.select("dataset", "subject").unique().sort("dataset", "subject")
        named = [f"subject {subject} of {dataset}" for dataset, subject in people.iter_rows()]
        raise BrainProError(
            f"the pretraining corpus holds people who are tested: {some(named)}. Leave them out "
            "with `select` under `corpus` in the profile."
        )
