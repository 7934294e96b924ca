"""The table of the recordings behind a model, by which a leak can be found without their files."""

from pathlib import Path

import polars as pl

from brainpro.store.index import read_table

SIGNATURES = "signatures.parquet"  # beside an index
# Of a recording: its signature, and the hash and size of its largest file.
_CONTENT = {"signature": pl.Binary(), "file_sha256": pl.String(), "file_bytes": pl.Int64()}
_NAMES = dict.fromkeys(["dataset", "recording", "subject", "samples_digest"], pl.String())
CONTENT = list(_CONTENT)
SIGNATURES_SCHEMA = pl.Schema({**_NAMES, **_CONTENT})
# `origin` names the corpus that a row came from. Only within one does a dataset's name mean much.
SEEN_SCHEMA = pl.Schema({**_NAMES, "held_out": pl.Boolean(), "origin": pl.String(), **_CONTENT})


def as_seen(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table with all columns, of which those that an earlier release lacked are null."""
    whole = pl.concat([pl.DataFrame(schema=SEEN_SCHEMA), table], how="diagonal")
    return whole.select(SEEN_SCHEMA.names())


def read_signatures(folder: Path) -> pl.DataFrame:
    """Read the signatures of an index's recordings. Releases before 0.7.0 wrote none."""
    file = folder / SIGNATURES
    return read_table(file) if file.exists() else pl.DataFrame(schema=SIGNATURES_SCHEMA)
