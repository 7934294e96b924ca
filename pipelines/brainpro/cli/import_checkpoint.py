"""`brainpro import-checkpoint`: convert the authors' checkpoint into a model's folder."""

from pathlib import Path

import click

from brainpro.cli.options import out_option


@click.command("import-checkpoint")
@click.argument("source", metavar="FILE_OR_HUB_ID")
@out_option("A new folder.")
def command(source: str, out: Path) -> None:
    """Convert the authors' brainpro-base.pth, from a file or from dycs/BrainPro-V1 on the hub."""
    from brainpro.models.import_checkpoint import LICENCE, import_checkpoint

    model = import_checkpoint(source, out)
    limit = ", without decoders, so it can be fine-tuned but not pretrained"
    click.echo(f"Wrote {out}{'' if model.decoders else limit}.\n\nLicence: {LICENCE}")
