"""Where a dataset's time went: hours in equal hours kept plus hours dropped, by reason."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brainpro.artifacts import Summary
from brainpro.datasets.recordings import Event, Recording

LEDGER, ELECTRODES = "ledger.parquet", "electrodes.parquet"
KEPT = "kept"
# Reasons for setting a recording aside that lose nothing that was wanted.
DUPLICATE, NO_CLASS, OTHER_FORMAT = ("duplicate", "in no class", "another format")
MISSING = "missing"  # from the publisher's release, which `allow_partial` must permit
MISTYPED = "mistyped label"
STRAY_ROWS = "rows about no recording"  # of a table, which stands in the ledger for them
HARMLESS = (DUPLICATE, NO_CLASS, OTHER_FORMAT, MISSING, STRAY_ROWS)
UNPLACED = "no onset in the table"
_SCHEMA = pl.Schema(
    {
        "recording": pl.String,
        "subject": pl.String,
        "recording_seconds": pl.Float64,
        "reason": pl.String,
        "seconds": pl.Float64,
        "windows": pl.Int64,
        "lost": pl.Boolean,
        "detail": pl.String,
    }
)
_ELECTRODE_SCHEMA = dict.fromkeys(["recording", "channel", "reason"], pl.String)


class LedgerEntry(NamedTuple):
    """Part of a recording's time. It is `lost` if it was wanted and could not be used."""

    reason: str
    seconds: float | None
    windows: int
    lost: bool


def ledger_of(
    recordings: Iterable[Recording], kept: Mapping[str, Sequence[Any]], events: Sequence[str] = ()
) -> pl.DataFrame:
    """Build the ledger. `kept` has the entries of those not set aside, `events` the classes'."""
    rows = []
    for each in recordings:
        whole = LedgerEntry(each.reason, each.seconds, 0, each.reason not in HARMLESS)
        unplaced = sum(Event(0, 0, text).is_among(events) for text in each.unplaced)
        lost = [LedgerEntry(UNPLACED, 0.0, unplaced, True)] if unplaced else []
        for entry in [whole] if each.reason else [*kept[each.name], *lost]:
            rows.append((each.name, each.subject, each.seconds, *entry, each.detail or None))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def electrodes_of(left_out: Mapping[str, Mapping[str, str]]) -> pl.DataFrame:
    rows = [(name, *item) for name, channels in left_out.items() for item in channels.items()]
    return pl.DataFrame(rows, _ELECTRODE_SCHEMA, orient="row")


def lost_share(ledger: pl.DataFrame) -> float:
    """Return the share of each recording's wanted time that was lost, weighted by its length.

    A file whose length is unknown counts as one of the median length.
    """
    wanted = ledger.filter(pl.col("lost") | (pl.col("reason") == KEPT))
    seconds = pl.col("seconds").fill_null(1).clip(1e-6)
    each = wanted.group_by("recording").agg(
        # By windows too, since trials past a recording's end have no seconds.
        share=pl.max_horizontal(
            part.filter("lost").sum() / part.sum().clip(1e-9)
            for part in (seconds, 1.0 * pl.col("windows"))
        ),
        weight=pl.col("recording_seconds").first(),
    )
    weights = each["weight"].fill_null(each["weight"].median() or 1)
    # Rounded, or the order of summing would decide whether exactly `max_loss` is too much.
    return round(float(np.average(each["share"], weights=weights)), 9) if weights.sum() else 0.0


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
