"""`brainpro train`: make a decoder from a folder of recordings."""

import re
from pathlib import Path
from typing import Any

import click

from brainpro.cli import run
from brainpro.cli.options import folder_options, given_settings, list_option, reading_options


@click.command("train")
@click.option("--name", help="For the dataset, benchmark and profile. Default: DIR's.")
@click.option("--label", help="The field or column with each file's class. Default: the plain one.")
@list_option("--classes", "Only these of its values, as in ADHD,Control.")
@list_option("--events", "Or the events that are the classes, as in T1,T2.")
@click.option("--positive", help="Of two classes. Default: the one that is not like a control.")
@click.option("--seconds", type=float, default=4.0, show_default=True, help="A window's length.")
@click.option("--offset", type=float, default=0.0, help="Seconds from an event to its window.")
@list_option("--mirrored", "Two classes that are each other's mirror image, as in left,right.")
@click.option("--model", help="compact (the default), or a size of the paper's, such as small.")
@click.option("--pretrained", help="A model to fine-tune: a folder or hub id. Default: none.")
@click.option("--epochs", type=click.IntRange(1), help="Default: by the amount of data.")
@click.option("--seeds", type=click.IntRange(1, 100), help="How many times to train. Default: 1.")
@click.option("--process", help="The branch to use: affective, motor or other (the default).")
@folder_options
@reading_options
@click.option("--replace", is_flag=True, help="Overwrite the three YAML files if they exist.")
@click.option("--dry-run", is_flag=True, help="Write the YAML files, and train nothing.")
def command(
    folder: Path,
    name: str | None,
    label: str | None,
    classes: list[str],
    events: list[str],
    positive: str | None,
    seconds: float,
    offset: float,
    mirrored: list[str],
    model: str | None,
    pretrained: str | None,
    epochs: int | None,
    seeds: int | None,
    replace: bool,
    dry_run: bool,
    **options: Any,
) -> None:
    """Make a decoder from a folder of labelled recordings, and test it on unseen people."""
    from brainpro.cli.scaffold.profile import Task, Training, set_up

    if events and (label or classes):
        raise click.UsageError("Give either --events, or --label and --classes.")
    name = name or "-".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))
    field = label and "_".join(label.lower().split())
    task = Task(field, classes, events, positive, seconds, offset, mirrored)
    training = Training(model and model.strip().lower(), pretrained, epochs, seeds)
    project, settings = Path.cwd().resolve(), given_settings(options)
    click.echo(set_up(folder, name, project, task, training, settings, replace))
    click.get_current_context().invoke(run.command, profile=name, dry_run=dry_run)
