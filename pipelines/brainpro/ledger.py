"""Where a dataset's time went: hours in equal hours kept plus hours dropped, by reason."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brainpro.artifacts import Summary
from brainpro.datasets.recordings import Recording
from brainpro.errors import some
from brainpro.text import escaped, markdown_table

LEDGER, ELECTRODES = "ledger.parquet", "electrodes.parquet"
KEPT, DUPLICATE, NO_CLASS = "kept", "duplicate", "in no class"
_SCHEMA = pl.Schema(
    {
        "recording": pl.String,
        "subject": pl.String,
        "recording_seconds": pl.Float64,
        "reason": pl.String,
        "seconds": pl.Float64,
        "lost": pl.Boolean,
        "detail": pl.String,
    }
)
_ELECTRODE_SCHEMA = dict.fromkeys(["recording", "channel", "reason"], pl.String)
MAX_LISTED = 200


class Share(NamedTuple):
    """Part of a recording's time. It is `lost` if it was wanted and could not be used."""

    reason: str
    seconds: float | None
    lost: bool


def ledger_of(recordings: Iterable[Recording], shares: Mapping[str, Sequence[Any]]) -> pl.DataFrame:
    """`shares` are those of the recordings that were not set aside, by name."""
    rows = []
    for each in recordings:
        whole = Share(each.reason, each.seconds, each.reason not in (DUPLICATE, NO_CLASS))
        for share in [whole] if each.reason else shares[each.name]:
            rows.append((each.name, each.subject, each.seconds, *share, each.detail or None))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def electrodes_of(left_out: Mapping[str, Mapping[str, str]]) -> pl.DataFrame:
    rows = [(name, *item) for name, channels in left_out.items() for item in channels.items()]
    return pl.DataFrame(rows, _ELECTRODE_SCHEMA, orient="row")


def lost_share(ledger: pl.DataFrame) -> float:
    """Of the time that each recording was wanted for, the share lost, weighted by its length.

    A file whose length is unknown counts as one of the median length.
    """
    wanted = ledger.filter(pl.col("lost") | (pl.col("reason") == KEPT))
    seconds = pl.col("seconds").fill_null(1).clip(1e-9)
    each = wanted.group_by("recording").agg(
        share=seconds.filter("lost").sum() / seconds.sum(),
        weight=pl.col("recording_seconds").first(),
    )
    weights = each["weight"].fill_null(each["weight"].median() or 1)
    return float(np.average(each["share"], weights=weights)) if weights.sum() else 0.0


def summary_of(ledger: pl.DataFrame) -> Summary:
    hours = ledger.group_by("reason").agg(pl.col("seconds").sum() / 3600).sort("reason")
    by_reason = {reason: length for reason, length in hours.iter_rows() if length}
    with_windows = ledger.filter(reason=KEPT)
    set_aside = ledger.filter(pl.col("detail").is_not_null())
    empty = ledger.filter(pl.col("detail").is_null()).join(with_windows, "recording", how="anti")
    return {
        "hours_in": ledger.unique("recording")["recording_seconds"].sum() / 3600,
        "hours_kept": by_reason.pop(KEPT, 0.0),
        "hours_dropped": by_reason,
        "lost_share": lost_share(ledger),
        "set_aside": dict(set_aside.group_by("reason").len().sort("reason").iter_rows()),
        "recordings_lost": set_aside["lost"].sum(),
        "recordings_without_windows": empty["recording"].unique().sort().to_list(),
        "subjects_lost": sorted({*ledger["subject"].drop_nulls()} - {*with_windows["subject"]}),
    }


def losses(ledger: pl.DataFrame) -> str:
    """The worst of it, for a message."""
    lost = ledger.filter("lost")
    files = lost.drop_nulls("detail").unique("reason", maintain_order=True)
    lines = [f"{name}: {detail}" for name, detail in files.select("recording", "detail").rows()]
    parts = lost.filter(pl.col("detail").is_null()).group_by("reason").agg(pl.sum("seconds"))
    lines += [f"{seconds:,.0f} s {reason}" for reason, seconds in parts.sort("reason").rows()]
    return "".join(f"\n  {line}" for line in lines)


def ledger_markdown(name: str, uses: Mapping[str, tuple[pl.DataFrame, pl.DataFrame]]) -> str:
    """For each use of a dataset: its ledger, and the electrodes left out."""
    parts = [f"# Ledger of {name}"]
    for use, (ledger, electrodes) in uses.items():
        facts = summary_of(ledger)
        parts += [f"## For {use}", _totals(ledger, facts)]
        parts.append(f"Lost, of what was wanted: {facts['lost_share']:.1%}.")
        if unknown := ledger["seconds"].null_count():
            parts[-1] += f" Not in the hours: {unknown} unopened files, whose length is unknown."
        for key in ("subjects_lost", "recordings_without_windows"):
            if facts[key]:
                names = some(map(escaped, facts[key]), most=MAX_LISTED)
                parts.append(f"{key.replace('_', ' ').capitalize()}: {names}.")
        set_aside = ledger.drop_nulls("detail").sort("lost", descending=True, maintain_order=True)
        parts += _listed("Set aside", set_aside.select("recording", "reason", "detail"))
        left_out = electrodes.group_by("channel", "reason", maintain_order=True).agg(
            recordings=pl.len(), first=pl.first("recording")
        )
        parts += _listed("Channels left out", left_out)
    return "\n\n".join(parts) + "\n"


def _totals(ledger: pl.DataFrame, facts: Summary) -> str:
    by_reason = ledger.group_by("reason").agg(pl.n_unique("recording"), pl.sum("seconds") / 3600)
    by_reason = by_reason.sort(pl.col("reason") != KEPT, -pl.col("seconds"), "reason")
    rows = [("in", ledger["recording"].n_unique(), facts["hours_in"]), *by_reason.rows()]
    cells = [[escaped(reason), str(count), f"{hours:.4f}"] for reason, count, hours in rows]
    return markdown_table([["", "Recordings", "Hours"], *cells])


def _listed(title: str, table: pl.DataFrame) -> list[str]:
    if table.is_empty():
        return []
    rows = [[escaped(str(cell)) for cell in row] for row in table.head(MAX_LISTED).rows()]
    more = [f"And {len(table) - MAX_LISTED} more."] if len(table) > MAX_LISTED else []
    return [
        f"### {title}",
        markdown_table([list(map(str.capitalize, table.columns)), *rows]),
        *more,
    ]
