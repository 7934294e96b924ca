"""Commands that run the pipeline, and look after what it has made."""

import json
import os
from pathlib import Path

import click

from brainpro.cli.shared import PROFILE, hand_over, plain_errors

JOBS = ("prepare", "pretrain", "evaluate", "all")


@click.command()
@click.argument("job", type=click.Choice(JOBS, case_sensitive=False), default="all")
@PROFILE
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
    from brainpro.cli.preflight import needs_of

    with plain_errors():
        needs = needs_of(job)
        if dry_run:
            click.echo(needs.overview())
        needs.require_met()
    if dry_run:
        return
    hand_over("brainpro_assets.server.run", job)


@click.command()
@PROFILE
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option("--automate", is_flag=True, help="Start with the sensor and the schedule on.")
def ui(profile: str | None, port: int, automate: bool) -> None:
    """Start Dagster's web server on 127.0.0.1, and its daemon. Ctrl-C stops both."""
    if profile:
        os.environ["BRAINPRO_PROFILE"] = profile
    if automate:
        os.environ["BRAINPRO_AUTOMATE"] = "1"
    hand_over("brainpro_assets.server.ui", str(port))


@click.command()
@PROFILE
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def bench(profile: str | None, as_json: bool) -> None:
    """Time training on this machine, and say what a profile would cost. Needs no data."""
    from brainpro.artifacts import Workspace
    from brainpro.config import load_plan

    with plain_errors():
        plan = load_plan(profile)
        click.echo("Timing steps. That takes minutes, and more on a GPU, which compiles.", err=True)
        from brainpro.cli import bench

        facts = bench.bench(Workspace.from_environment(), plan)
        click.echo(json.dumps(facts, indent=1) if as_json else bench.as_text(facts))


@click.command()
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

    from brainpro.artifacts.results import publish
    from brainpro.evaluation.notes import MARKDOWN
    from brainpro.stages.evaluate.tables import write_tables
    from brainpro.store.index import PREDICTIONS

    file = predictions / PREDICTIONS if predictions.is_dir() else predictions
    folder = out or file.parent
    with plain_errors(), TemporaryDirectory() as aside:
        write_tables(file, Path(aside))
        publish(Path(aside).iterdir(), folder)
        click.echo(f"{(folder / MARKDOWN).read_text(encoding='utf-8')}\nThe tables are in {folder}")


@click.command()
@click.option("--all", "every_kind", is_flag=True, help="Also fine-tuned models and baselines.")
@click.option("--subject", help="Only the models, of every kind, that have seen this person.")
@click.option("--dataset", help="The dataset that the person's id is of. Default: any.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def models(every_kind: bool, subject: str | None, dataset: str | None, as_json: bool) -> None:
    """List the pretrained models that are stored, oldest first."""
    from brainpro.artifacts import Workspace
    from brainpro.cli import models

    if dataset and not subject:
        raise click.UsageError("--dataset says whose id --subject is. Give that too.")
    with plain_errors():
        workspace = Workspace.from_environment()
        entries = models.models(workspace, every_kind, subject, dataset and dataset.lower())
        none = f"No model in {workspace.home}{f' has seen {subject}' if subject else ''}."
        text = models.as_table(entries) if entries else none
        click.echo(json.dumps(entries, indent=1) if as_json else text)


@click.command()
@click.argument("named", metavar="[MODEL]...", nargs=-1)
@click.option("--finetuned", is_flag=True, help="Also the models fine-tuned from the named ones.")
@click.option("--yes", is_flag=True, help="Remove what is listed. Without it, nothing is.")
def clean(named: tuple[str, ...], finetuned: bool, yes: bool) -> None:
    """Show what nothing refers to any more, and with --yes free it.

    Raw files are never touched. A trained model goes only if it is named, by its folder or by the
    start of its fingerprint.
    """
    from brainpro.artifacts import Workspace
    from brainpro.cli import clean

    if finetuned and not named:
        raise click.UsageError("--finetuned needs the pretrained MODEL that they start from.")
    with plain_errors():
        workspace = Workspace.from_environment()
        click.echo(clean.clean(workspace, Path.cwd().resolve(), named, finetuned, yes))
