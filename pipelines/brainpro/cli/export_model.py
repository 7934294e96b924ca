"""`brainpro export-model`: copy a model without what names a person."""

from pathlib import Path

import click

from brainpro.cli.options import out_option
from brainpro.errors import abbreviate
from brainpro.text import printable


@click.command("export-model")
@click.argument("model")
@out_option("A new folder.")
def command(model: str, out: Path) -> None:
    """Copy a model to share it, without subject ids, file names or local paths."""
    from brainpro.stages.sharing import export_model

    if removed := export_model(model, out):
        click.echo(printable(f"Removed from its card: {abbreviate(removed)}."))
    click.echo(f"Wrote {out}. Its README.md quotes your descriptions, so read it before sharing.")
