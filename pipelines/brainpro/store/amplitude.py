"""How large the stored windows of each recording are."""

import json
from contextlib import suppress

import numpy as np
import polars as pl
from pydantic_core import to_json

from brainpro.artifacts import Artifact, Workspace, write_atomically
from brainpro.store.index import INDEX, read_in_parts
from brainpro.store.shards import WindowReader

WINDOWS_MEASURED = 8  # of each recording, spread over it


def amplitudes_of(workspace: Workspace, windows: Artifact, key: str) -> dict[str, float]:
    """Return each recording's median RMS in µV, over electrodes and some windows, without drift.

    They are remembered under `key`, so that a new recording costs only its own reading.
    """
    file, known = workspace.home / "digests" / "amplitudes" / f"{key}.json", {}
    with suppress(FileNotFoundError, ValueError):
        known = json.loads(file.read_bytes())
    rows: dict[str, tuple[str, int]] = {}
    for part in read_in_parts(windows.path / INDEX, ["recording", "shard", "row"]):
        lasts = part.group_by("recording", "shard", maintain_order=True).agg(pl.max("row"))
        rows |= {recording: (shard, last) for recording, shard, last in lasts.iter_rows()}
    reader = WindowReader(workspace.home)
    sizes = {
        shard: known[shard] if shard in known else _measure(reader, shard, last)
        for shard, last in rows.values()
    }
    if sizes != known:
        write_atomically(file, to_json(sizes))
    return {recording: sizes[shard] for recording, (shard, _) in rows.items()}


def _measure(reader: WindowReader, shard: str, last_row: int) -> float:
    rows = np.unique(np.linspace(0, last_row, WINDOWS_MEASURED).astype(int))
    signals = np.concatenate([reader.read(shard, row)[0] for row in rows.tolist()]).astype(float)
    ramp = np.linspace(-1, 1, signals.shape[1])
    return float(np.median((signals - np.outer(signals @ ramp / (ramp @ ramp), ramp)).std(1)))
