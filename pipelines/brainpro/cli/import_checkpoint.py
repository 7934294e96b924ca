"""`brainpro import-checkpoint`: convert the authors' checkpoint into a model's folder."""

from pathlib import Path

import click


@click.command("import-checkpoint")
@click.argument("source", metavar="FILE_OR_HUB_ID")
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
def command(source: str, out: Path) -> None:
    """Convert the authors' brainpro-base.pth, from a file or from dycs/BrainPro-V1 on the hub."""
    from brainpro.models.import_checkpoint import LICENCE, import_checkpoint

    model = import_checkpoint(source, out)
    limit = ", without decoders, so it can be fine-tuned but not pretrained"
    click.echo(f"Wrote {out}{'' if model.decoders else limit}.\n\nLicence: {LICENCE}")
