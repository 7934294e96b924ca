"""`brainpro datasets`: list the datasets that a project can name."""

import json
from pathlib import Path
from typing import Any

import click

from brainpro.cli.options import json_option
from brainpro.text import plain_table, size_in_words


@click.command("datasets")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the datasets, or describe the named ones in full. Contacts nobody."""
    from brainpro.datasets.catalogue import catalogue

    entries = catalogue(Path.cwd().resolve(), names)
    text = "\n\n".join(map(_in_full, entries)) if names else _as_table(entries)
    click.echo(json.dumps(entries, indent=1) if as_json else text)


def _cells(entry: dict[str, Any]) -> dict[str, str]:
    size = entry["size_bytes"] and size_in_words(entry["size_bytes"])
    shown = entry | {"roles": ", ".join(entry["roles"]), "size_bytes": size}
    return {key.removesuffix("_bytes").capitalize(): value or "-" for key, value in shown.items()}


def _as_table(entries: list[dict[str, Any]]) -> str:
    columns = ["Name", "Roles", "Process", "Access", "Size", "State", "Licence", "Citation"]
    rows = [[cells[column] for column in columns] for cells in map(_cells, entries)]
    return f"{plain_table([columns, *rows])}\n\n`brainpro datasets NAME` says more of one."


def _in_full(entry: dict[str, Any]) -> str:
    rows = [
        ["" if number else title, line]
        for title, text in _cells(entry).items()
        for number, line in enumerate(text.splitlines())
    ]
    return plain_table(rows)
