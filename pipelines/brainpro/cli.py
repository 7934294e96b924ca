"""The `brainpro` command. Each subcommand imports what it needs, so that help comes at once."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from brainpro.errors import BrainProError, SetAsideError
from brainpro.text import printable

JOBS = ("prepare", "pretrain", "evaluate", "all")
_PROFILE = click.option(
    "--profile", help="A name in configs/profiles. Default: $BRAINPRO_PROFILE, or demo."
)


@click.group()
@click.version_option(package_name="brainpro")
def main() -> None:
    """Pretrain, fine-tune and evaluate the BrainPro EEG foundation model."""


@main.command()
@click.argument("job", type=click.Choice(JOBS, case_sensitive=False), default="all")
@_PROFILE
@click.option("--dry-run", is_flag=True, help="Only list what is missing. Contacts nobody.")
@click.option("--allow-partial", is_flag=True, help="Go on without the files that are missing.")
@click.option("--local", is_flag=True, help="Train on this machine, though the profile says Slurm.")
def run(job: str, profile: str | None, dry_run: bool, allow_partial: bool, local: bool) -> None:
    """Run a job (default: all), building whatever it lacks and reusing the rest.

    Data and results go to $BRAINPRO_HOME, or ./data. Downloads come from $BRAINPRO_MIRROR if it
    is set, and otherwise from the publisher.
    """
    if profile:
        os.environ["BRAINPRO_PROFILE"] = profile
    if allow_partial:
        os.environ["BRAINPRO_ALLOW_PARTIAL"] = "1"
    if local:
        os.environ["BRAINPRO_LOCAL"] = "1"
    from brainpro.commands.needs import needs_of

    with _plain_errors():
        needs = needs_of(job)
        if dry_run:
            click.echo(needs.overview())
        needs.require_met()
    if dry_run:
        return
    _hand_over("brainpro_assets.run", job)


def _hand_over(module: str, *arguments: str) -> None:
    # The Dagster layer imports this package, and never the other way round.
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])


@main.command()
@_PROFILE
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option("--automate", is_flag=True, help="Start with the sensor and the schedule on.")
def ui(profile: str | None, port: int, automate: bool) -> None:
    """Start Dagster's web server on 127.0.0.1, and its daemon. Ctrl-C stops both."""
    if profile:
        os.environ["BRAINPRO_PROFILE"] = profile
    if automate:
        os.environ["BRAINPRO_AUTOMATE"] = "1"
    _hand_over("brainpro_assets.ui", str(port))


@main.command()
@click.option("--all", "every_kind", is_flag=True, help="Also fine-tuned models and baselines.")
@click.option("--subject", help="Only the models, of every kind, that have seen this person.")
@click.option("--dataset", help="The dataset that the person's id is of. Default: any.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def models(every_kind: bool, subject: str | None, dataset: str | None, as_json: bool) -> None:
    """List the pretrained models that are stored, oldest first."""
    from brainpro.artifacts import Workspace
    from brainpro.commands import models

    if dataset and not subject:
        raise click.UsageError("--dataset says whose id --subject is. Give that too.")
    with _plain_errors():
        workspace = Workspace.from_environment()
        entries = models.models(workspace, every_kind, subject, dataset and dataset.lower())
        none = f"No model in {workspace.home}{f' has seen {subject}' if subject else ''}."
        text = models.as_table(entries) if entries else none
        click.echo(json.dumps(entries, indent=1) if as_json else text)


@main.command()
@click.argument("named", metavar="[MODEL]...", nargs=-1)
@click.option("--finetuned", is_flag=True, help="Also the models fine-tuned from the named ones.")
@click.option("--yes", is_flag=True, help="Remove what is listed. Without it, nothing is.")
def clean(named: tuple[str, ...], finetuned: bool, yes: bool) -> None:
    """Show what nothing refers to any more, and with --yes free it.

    Raw files are never touched. A trained model goes only if it is named, by its folder or by the
    start of its fingerprint.
    """
    from brainpro.artifacts import Workspace
    from brainpro.commands import clean

    if finetuned and not named:
        raise click.UsageError("--finetuned needs the pretrained MODEL that they start from.")
    with _plain_errors():
        workspace = Workspace.from_environment()
        click.echo(clean.clean(workspace, Path.cwd().resolve(), named, finetuned, yes))


@main.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def datasets(names: tuple[str, ...], as_json: bool) -> None:
    """List the datasets, or describe the named ones in full. Contacts nobody."""
    from brainpro.commands import datasets

    with _plain_errors():
        entries = datasets.catalogue(Path.cwd().resolve(), names)
        as_text = datasets.in_full if names else datasets.as_table
        click.echo(json.dumps(entries, indent=1) if as_json else as_text(entries))


@main.command()
@_PROFILE
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def bench(profile: str | None, as_json: bool) -> None:
    """Time training on this machine, and say what a profile would cost. Needs no data."""
    from brainpro.artifacts import Workspace
    from brainpro.config import load_plan

    with _plain_errors():
        plan = load_plan(profile)
        click.echo("Timing steps. That takes minutes, and more on a GPU, which compiles.", err=True)
        from brainpro.commands import bench

        facts = bench.bench(Workspace.from_environment(), plan)
        click.echo(json.dumps(facts, indent=1) if as_json else bench.as_text(facts))


@main.command()
@click.argument("predictions", type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the tables. Default: the one that holds the predictions.",
)
def tables(predictions: Path, out: Path | None) -> None:
    """Rebuild the tables from a predictions.parquet, or its folder. Needs no data or model."""
    from tempfile import TemporaryDirectory

    from brainpro.evaluation.notes import MARKDOWN
    from brainpro.stages.results import publish, write_tables
    from brainpro.store.index import PREDICTIONS

    file = predictions / PREDICTIONS if predictions.is_dir() else predictions
    folder = out or file.parent
    with _plain_errors(), TemporaryDirectory() as aside:
        write_tables(file, Path(aside))
        publish(Path(aside).iterdir(), folder)
        click.echo(f"{(folder / MARKDOWN).read_text(encoding='utf-8')}\nThe tables are in {folder}")


def _reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """The dataset settings that a first look most often needs."""
    options = [
        click.option("--cap", help="A named cap, such as biosemi64 or GSN-HydroCel-129."),
        click.option("--unit", help="nV, uV, mV or V, for channels whose file gives no unit."),
        click.option("--scale", type=float, help="A factor that corrects a wrong unit."),
        click.option("--mains", type=int, help="50 or 60. Default: what the recordings show."),
        click.option("--trigger", help="The channel that holds event codes."),
        click.option("--channels", help="Every channel's name in order, separated by commas."),
        click.option("--sfreq", type=float, help="The rate in Hz of MAT, NPY and CSV arrays."),
        click.option("--key", help="The variable that holds the signal in a MAT or NPZ file."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _given(options: dict[str, Any]) -> dict[str, Any]:
    if options["channels"]:
        options["channels"] = [name.strip() or None for name in options["channels"].split(",")]
    return {key: value for key, value in options.items() if value is not None}


@contextmanager
def _plain_errors() -> Iterator[None]:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        yield
    except (BrainProError, OSError) as error:
        raise click.ClickException(str(error)) from None


@main.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--name", required=True, help="The dataset's name: letters and digits, - and _.")
@click.option("--process", required=True, help="affective, motor or other.")
@click.option("--files", help="A path pattern, such as '{subject}/{task}.edf'. Default: proposed.")
@click.option("--table", help="A CSV or TSV table of subjects or labels, from DIR.")
@_reading_options
@click.option("--replace", is_flag=True, help="Overwrite the dataset's YAML if there is one.")
def add(folder: Path, name: str, replace: bool, **options: Any) -> None:
    """Look at a folder of recordings, and write configs/datasets/NAME.yaml for it."""
    from brainpro.commands import add

    with _plain_errors():
        click.echo(add.add(folder, name, Path.cwd().resolve(), _given(options), replace)[1])


@main.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--dataset", help="Use this dataset's settings. Default: the one that holds FILE.")
@_reading_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(file: Path, dataset: str | None, as_json: bool, **options: Any) -> None:
    """Show how one recording will be read. Exits with 1 if it would be set aside."""
    from brainpro.commands import inspect

    with _plain_errors():
        try:
            facts = inspect.inspect(file, Path.cwd().resolve(), dataset, _given(options))
        except SetAsideError as why:
            # Only here, on the user's own screen, since a parser may quote the header.
            said = f" The parser said: {why.__cause__}"[:300] if why.__cause__ else ""
            raise BrainProError(printable(f"{file.name}: {why}{said}")) from None
        click.echo(json.dumps(facts, indent=1) if as_json else inspect.as_text(facts))
        if facts["problem"]:
            raise BrainProError(printable(f"{file.name}: {facts['problem']}"))
