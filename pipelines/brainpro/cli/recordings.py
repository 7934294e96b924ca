"""Commands that set up a project, and look at datasets and files."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from brainpro.cli.folders import folder_options
from brainpro.cli.shared import given, plain_errors, reading_options
from brainpro.errors import BrainProError, SetAsideError
from brainpro.text import printable


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def datasets(names: tuple[str, ...], as_json: bool) -> None:
    """List the datasets, or describe the named ones in full. Contacts nobody."""
    from brainpro.cli import datasets

    with plain_errors():
        entries = datasets.catalogue(Path.cwd().resolve(), names)
        as_text = datasets.in_full if names else datasets.as_table
        click.echo(json.dumps(entries, indent=1) if as_json else as_text(entries))


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--name", required=True, help="The dataset's name: letters and digits, - and _.")
@click.option("--process", required=True, help="affective, motor or other.")
@folder_options
@reading_options
@click.option("--replace", is_flag=True, help="Overwrite the dataset's YAML if there is one.")
def add(folder: Path, name: str, replace: bool, **options: Any) -> None:
    """Look at a folder of recordings, and write configs/datasets/NAME.yaml for it."""
    from brainpro.cli import add

    with plain_errors():
        click.echo(add.add(folder, name, Path.cwd().resolve(), given(options), replace)[1])


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--dataset", help="Use this dataset's settings. Default: the one that holds FILE.")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(file: Path, dataset: str | None, as_json: bool, **options: Any) -> None:
    """Show how one recording will be read. Exits with 1 if it would be set aside."""
    from brainpro.cli import inspect
    from brainpro.datasets.advice import for_options

    with plain_errors():
        try:
            with redirect_stdout(sys.stderr):  # where mffpy's remarks would spoil the JSON
                facts = inspect.inspect(file, Path.cwd().resolve(), dataset, given(options))
        except SetAsideError as why:
            # Only here, on the user's own screen, since a parser may quote the header.
            said = f" The parser said: {why.__cause__}"[:300] if why.__cause__ else ""
            advice = why.detail if dataset else for_options(why.detail)
            raise BrainProError(printable(f"{file.name}: {advice}{said}")) from None
        click.echo(json.dumps(facts, indent=1) if as_json else inspect.as_text(facts))
        if problem := facts["problem"]:
            advice = problem if facts["dataset"] else for_options(problem)
            raise BrainProError(printable(f"{file.name}: {advice}"))


@click.command()
@click.argument(
    "folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path)
)
def init(folder: Path) -> None:
    """Make DIR a project, in which Dagster's own commands work too. Overwrites nothing."""
    from brainpro.cli.init import init

    with plain_errors():
        click.echo(init(folder))
