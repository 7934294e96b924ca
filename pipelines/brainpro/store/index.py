"""The Parquet index, with a row for each window."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from brainpro.artifacts import FORMAT_VERSION, Artifact

INDEX = "index.parquet"
HISTORY = "history.parquet"
PREDICTIONS = "predictions.parquet"
VALIDATION = "validation.parquet"
SEEN = "corpus.parquet"  # beside a pretrained model: the recordings behind it
CHANNELS = "channels.json"
KEPT_CHANNELS = "kept_channels"  # a column that is never stored: read only these of each window
ROWS_AT_ONCE = 2**16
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
    remaining, parts = iter(rows), []
    while some := list(islice(remaining, ROWS_AT_ONCE)):
        parts.append(pa.RecordBatch.from_pylist(some, SCHEMA))
    return pl.DataFrame(pa.Table.from_batches(parts, SCHEMA))


def write_table(path: Path, table: pl.DataFrame, **metadata: str) -> None:
    write_in_parts(path, [table], **metadata)


def write_in_parts(path: Path, parts: Iterable[pl.DataFrame], **metadata: str) -> None:
    """Write a table part by part, with our format version in the file's metadata."""
    tables = (part.to_arrow() for part in parts)
    first = next(tables)
    schema = first.schema.with_metadata({"brainpro_format_version": str(FORMAT_VERSION)} | metadata)
    with pq.ParquetWriter(path, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def read_in_parts(path: Path, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
    """Read a table part by part, so that memory does not grow with the corpus."""
    with pq.ParquetFile(path) as file:
        for part in file.iter_batches(ROWS_AT_ONCE, columns=columns):
            yield pl.DataFrame(part)


def read_table(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False)  # the user's folders may have [ or * in their names


def read_index(artifact: Artifact) -> pl.DataFrame:
    return read_table(artifact.path / INDEX)
