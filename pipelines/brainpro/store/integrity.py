"""The shards that an index points to, and whether they are as they were written."""

import json
from typing import Any

import polars as pl

from brainpro.artifacts import Artifact, Workspace
from brainpro.errors import BrainProError, abbreviate
from brainpro.store.index import INDEX, read_in_parts
from brainpro.store.shards import ARRAY
from brainpro_core import SITES


def shards_of(indexed: Artifact) -> dict[str, tuple[str, str]]:
    """Return the artifacts that hold an index's windows, each with its dataset and recording."""
    found = {}
    for rows in read_in_parts(indexed.path / INDEX, ["shard", "dataset", "recording"]):
        for shard, dataset, recording in rows.unique(maintain_order=True).iter_rows():
            found[shard.removesuffix(f"/{ARRAY}")] = dataset, recording
    return found


def sites_in(workspace: Workspace, indexed: Artifact) -> list[str]:
    """Return the sites that any of an index's windows has, in the template's order."""
    files = (workspace.home / name / ARRAY / "zarr.json" for name in shards_of(indexed))
    found = {s for file in files for s in json.loads(file.read_bytes())["attributes"]["ch_names"]}
    return [site for site in SITES if site in found]


def bands_in(workspace: Workspace, index: pl.DataFrame) -> dict[str, list[Any]]:
    """Return the `Band` that each recording came with. Stores from before 0.7.0 have none."""
    bands = {}
    for recording, shard in index.select("recording", "shard").unique().sort(pl.all()).iter_rows():
        cut = workspace.manifest(shard.removesuffix(f"/{ARRAY}"))
        filtered = cut and workspace.manifest(cut["inputs"]["filtered"])
        if filtered and (band := filtered["summary"].get("band")):
            bands[recording] = band
    return bands


def require_whole_shards(workspace: Workspace, indexed: Artifact, reread: bool = False) -> int:
    """Raise if a shard of the index is damaged, or else return the number of recordings."""
    shards = shards_of(indexed)
    damaged = [" of ".join(own[::-1]) for k, own in shards.items() if not workspace.find(k, reread)]
    if damaged:
        raise BrainProError(
            f"The windows of {abbreviate(damaged, most=5)} are missing or altered. Materialise the "
            "dataset's windows, or launch a job, to build them again."
        )
    return len(shards)
