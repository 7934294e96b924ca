"""Zarr shards, their Parquet index, and the reader that training uses."""
