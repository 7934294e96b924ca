"""`brainpro inspect`: show how one file will be read."""

import json
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from brainpro.cli.options import given_settings, json_option, reading_options
from brainpro.errors import BrainProError, SetAsideError
from brainpro.text import counted, plain_table, printable


@click.command("inspect")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--dataset", help="Use this dataset's settings. Default: the one that holds FILE.")
@reading_options
@json_option
def command(file: Path, dataset: str | None, as_json: bool, **options: Any) -> None:
    """Show how one recording will be read. Exits with 1 if it would be set aside."""
    from brainpro.cli.survey import inspect
    from brainpro.datasets.advice import for_options

    try:
        with redirect_stdout(sys.stderr):  # where mffpy's remarks would spoil the JSON
            facts = inspect(file, Path.cwd().resolve(), dataset, given_settings(options))
    except SetAsideError as why:
        # Only here, on the user's own screen, since a parser may quote the header.
        said = f" The parser said: {why.__cause__}"[:300] if why.__cause__ else ""
        advice = why.detail if dataset else for_options(why.detail)
        raise BrainProError(printable(f"{file.name}: {advice}{said}")) from None
    click.echo(json.dumps(facts, indent=1) if as_json else _as_text(facts))
    if problem := facts["problem"]:
        advice = problem if facts["dataset"] else for_options(problem)
        raise BrainProError(printable(f"{file.name}: {advice}"))


def _as_text(facts: Mapping[str, Any]) -> str:
    band, channels = facts["filter"], facts["channels"]
    notch = f"a notch at {band['notch']} Hz" if band["notch"] else "no notch"
    lines = {
        "File": facts["file"],
        "Dataset": facts["dataset"],
        "Fields": ", ".join(f"{k} {v}" for k, v in facts["fields"].items() if v),
        "Headset": facts["headset"],
        "Signal": f"{facts['seconds']:g} s at {facts['sfreq']:g} Hz"
        + (f", in {facts['stretches']} stretches" if facts["stretches"] > 1 else ""),
        "Faults": ", ".join(f"{s:.3g} s {kind}" for kind, s in facts["fault_seconds"].items()),
        "Filter": f"{band['low']:g} to {band['high']:g} Hz, and {notch}",
        "Events": counted(Counter(facts["events"]), most=30) or "none",
        "Sites": f"{sum(bool(each['site']) for each in channels)} of {len(channels)} channels",
    }
    rows = [("Channel", "Site", "RMS µV", "Reason")]
    for each in channels:
        size = "" if each["rms_uv"] is None else f"{each['rms_uv']:,.1f}"
        rows.append((each["name"], each["site"] or "-", size.rjust(6), each["reason"]))
    table = plain_table(rows).splitlines()
    pairs = [*lines.items(), *(("Note", note) for note in facts["notes"])]
    return "\n".join(map(printable, [*(f"{k:8} {v}" for k, v in pairs if v), "", *table]))
