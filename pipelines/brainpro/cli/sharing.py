"""The command that makes a model fit to share."""

from pathlib import Path

import click

from brainpro.cli.shared import plain_errors


@click.command()
@click.argument("model")
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
def export_model(model: str, out: Path) -> None:
    """Copy a model to share it, without subject ids, file names or local paths."""
    from brainpro.cli.export_model import export_model
    from brainpro.errors import abbreviate
    from brainpro.text import printable

    with plain_errors():
        if removed := export_model(model, out):
            click.echo(printable(f"Removed from its card: {abbreviate(removed)}."))
        click.echo(
            f"Wrote {out}. Its README.md quotes your descriptions, so read it before sharing."
        )
