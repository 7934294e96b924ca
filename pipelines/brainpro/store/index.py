"""The Parquet index, with a row for each window."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from brainpro.artifacts import FORMAT_VERSION, Artifact

INDEX = "index.parquet"
HISTORY = "history.parquet"
PREDICTIONS = "predictions.parquet"
SEEN = "corpus.parquet"  # beside a pretrained model: the recordings behind it
SCHEMA = pa.schema(
    [
        ("dataset", pa.string()),
        ("recording", pa.string()),
        ("subject", pa.string()),
        ("onset", pa.float64()),
        ("label", pa.string()),
        ("y_proc", pa.int16()),
        ("process", pa.string()),
        ("shard", pa.string()),
        ("row", pa.int32()),
        ("samples_digest", pa.string()),
        ("part", pa.int32()),
        ("event_number", pa.int32()),
    ]
)


def index_of(rows: Iterable[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(pa.Table.from_pylist(list(rows), SCHEMA))


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Any table that we store, with its format version in the file's metadata."""
    metadata = {"brainpro_format_version": str(FORMAT_VERSION)}
    pq.write_table(table.to_arrow().replace_schema_metadata(metadata), path)


def read_table(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False)  # the user's folders may have [ or * in their names


def read_index(artifact: Artifact) -> pl.DataFrame:
    return read_table(artifact.path / INDEX)
