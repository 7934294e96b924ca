"""The report's sections on the data: caps, and the ledger."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from brainpro.artifacts import Artifact, Workspace
from brainpro.datasets.ledger import LEDGER
from brainpro.datasets.ledger_text import totals
from brainpro.datasets.recordings import read_listing
from brainpro.errors import abbreviate
from brainpro.report.drawing import embedded
from brainpro.report.scalp import cap_map, renamed
from brainpro.store.index import CHANNELS, read_table

MOST_CAPS = 4  # of one dataset


def channels_of(mapped: Path) -> list[dict[str, Any]]:
    return json.loads((mapped / CHANNELS).read_bytes())


def mapped_names(channels: list[dict[str, Any]]) -> dict[str, str]:
    """Return the name of the channel at each site."""
    return {each["site"]: each["name"] for each in channels if each["site"]}


def caps_of(workspace: Workspace, dataset: str, montage: Artifact) -> Iterator[dict[str, Any]]:
    """Describe the commonest caps, each as its first recording has it."""
    counts: Counter[str] = Counter(montage.summary["recordings_by_cap"])
    wanted = dict(counts.most_common(MOST_CAPS))
    for recording in read_listing(montage):
        if not wanted:
            return
        if recording.reason:
            continue
        channels = channels_of(workspace.home / recording.artifact)
        channel_at = mapped_names(channels)
        if count := wanted.pop(" ".join(sorted(channel_at)), None):
            left_out = defaultdict(list)
            for each in (each for each in channels if not each["site"]):
                left_out[each["reason"]].append(each["name"])
            yield {
                "dataset": dataset,
                "recordings": count,
                "of": counts.total(),
                "sites": len(channel_at),
                "image": embedded(cap_map(channel_at), simulated=False),
                "renamed": [f"{name} → {site}" for site, name in renamed(channel_at).items()],
                "left_out": {why: abbreviate(names, most=12) for why, names in left_out.items()},
            }


def ledgers_of(dataset: str, uses: Mapping[str, Artifact]) -> Iterator[dict[str, Any]]:
    for use, windows in uses.items():
        header, *rows = totals(read_table(windows.path / LEDGER))
        yield {"dataset": dataset, "use": use, "header": header, "rows": rows, **windows.summary}
