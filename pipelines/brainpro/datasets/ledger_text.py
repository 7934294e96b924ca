"""A ledger in words, for a message and as a page."""

from collections.abc import Mapping, Sequence

import polars as pl

from brainpro.datasets.ledger import KEPT, STRAY_ROWS, summary_of
from brainpro.errors import abbreviate
from brainpro.text import escaped, markdown_table

MAX_LISTED = 200


def losses(ledger: pl.DataFrame) -> str:
    """Return the main losses as indented lines, for a message."""
    lost = ledger.filter("lost")
    files = lost.drop_nulls("detail").unique("reason", maintain_order=True)
    lines = [f"{name}: {detail}" for name, detail in files.select("recording", "detail").rows()]
    of_windows = lost.filter(pl.col("detail").is_null())
    parts = of_windows.group_by("reason").agg(pl.sum("seconds", "windows")).sort("reason")
    lines += [f"{s:,.0f} s and {n} windows {reason}" for reason, s, n in parts.rows()]
    return "".join(f"\n  {line}" for line in lines)


def ledger_markdown(
    name: str,
    uses: Mapping[str, tuple[pl.DataFrame, pl.DataFrame]],
    notes: Sequence[tuple[str, str]],
) -> str:
    """Return the page with each use's ledger and left-out electrodes, and the files' notes."""
    parts = [f"# Ledger of {name}"]
    for use, (ledger, electrodes) in uses.items():
        facts = summary_of(ledger)
        rows = [[escaped(reason), *cells] for reason, *cells in totals(ledger)]
        parts += [f"## For {use}", markdown_table(rows)]
        parts.append(f"Lost, of what was wanted: {facts['lost_share']:.1%}.")
        if unknown := ledger["seconds"].null_count():
            parts[-1] += f" Not in the hours: {unknown} unopened files, whose length is unknown."
        if STRAY_ROWS in ledger["reason"]:
            parts[-1] += " Not in that share: the table's rows about no recording, named below."
        for key in ("subjects_lost", "recordings_without_windows"):
            if facts[key]:
                names = abbreviate(map(escaped, facts[key]), most=MAX_LISTED)
                parts.append(f"{key.replace('_', ' ').capitalize()}: {names}.")
        set_aside = ledger.drop_nulls("detail").sort("lost", descending=True, maintain_order=True)
        parts += _listed("Set aside", set_aside.select("recording", "reason", "detail"))
        left_out = electrodes.group_by("channel", "reason", maintain_order=True).agg(
            recordings=pl.len(), first=pl.first("recording")
        )
        parts += _listed("Channels left out", left_out)
    noted = pl.DataFrame(notes, {"recording": pl.String, "note": pl.String}, orient="row")
    return "\n\n".join([*parts, *_listed("Notes", noted, level=2)]) + "\n"


def totals(ledger: pl.DataFrame) -> list[list[str]]:
    """Return a table's header, and a row for each reason."""
    ledger = ledger.filter(pl.col("reason") != STRAY_ROWS)
    by_reason = ledger.group_by("reason").agg(
        pl.n_unique("recording"), pl.sum("windows"), pl.sum("seconds") / 3600
    )
    by_reason = by_reason.sort(pl.col("reason") != KEPT, -pl.col("seconds"), "reason")
    whole = ("in", ledger["recording"].n_unique(), 0, summary_of(ledger)["hours_in"])
    rows = [whole, *by_reason.rows()]
    cells = [[why, str(n), str(windows or ""), f"{hours:.4f}"] for why, n, windows, hours in rows]
    return [["", "Recordings", "Windows", "Hours"], *cells]


def _listed(title: str, table: pl.DataFrame, level: int = 3) -> list[str]:
    if table.is_empty():
        return []
    rows = [[escaped(str(cell)) for cell in row] for row in table.head(MAX_LISTED).rows()]
    more = [f"And {len(table) - MAX_LISTED} more."] if len(table) > MAX_LISTED else []
    header = list(map(str.capitalize, table.columns))
    return [f"{'#' * level} {title}", markdown_table([header, *rows]), *more]
