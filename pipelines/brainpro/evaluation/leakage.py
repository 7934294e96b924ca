"""Checks that stop a score from resting on data that the model has seen."""

import polars as pl

from brainpro.errors import BrainProError, some

IDENTITY = ["dataset", "recording", "subject", "samples_digest"]


def require_no_copies(index: pl.DataFrame) -> None:
    """A copy under another name could put one recording on both sides of a split."""
    names = index.group_by("samples_digest").agg(pl.col("recording").unique().sort())["recording"]
    copies = sorted(" = ".join(group) for group in names.to_list() if len(group) > 1)
    if copies:
        raise BrainProError(
            f"these recordings hold the same samples: {some(copies, '; ')}. List all but one of "
            "each under `exclude` in the dataset's YAML."
        )


def require_unseen(test: pl.DataFrame, corpus: pl.DataFrame) -> None:
    """No test person is in the corpus: by id, or by the samples of any recording of theirs."""
    test, corpus = test.select(IDENTITY).unique(), corpus.select(IDENTITY).unique()
    seen = pl.concat(
        corpus.join(test, on=keys, how="semi")
        for keys in (["dataset", "subject"], "samples_digest")
    )
    if not seen.is_empty():
        people = seen.select("dataset", "subject").unique().sort("dataset", "subject")
        named = [f"subject {subject} of {dataset}" for dataset, subject in people.iter_rows()]
        raise BrainProError(
            f"the pretraining corpus holds people who are tested: {some(named)}. Leave them out "
            "with `select` under `corpus` in the profile."
        )
