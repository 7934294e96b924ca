"""`brainpro add`: register a folder of recordings as a dataset."""

from pathlib import Path
from typing import Any

import click

from brainpro.cli.options import folder_options, given_settings, reading_options


@click.command("add")
@click.option("--name", required=True, help="The dataset's name: letters and digits, - and _.")
@click.option("--process", required=True, help="affective, motor or other.")
@folder_options
@reading_options
@click.option("--replace", is_flag=True, help="Overwrite the dataset's YAML if there is one.")
def command(folder: Path, name: str, replace: bool, **options: Any) -> None:
    """Look at a folder of recordings, and write configs/datasets/NAME.yaml for it."""
    from brainpro.cli.scaffold.dataset import add

    click.echo(add(folder, name, Path.cwd().resolve(), given_settings(options), replace)[1])
