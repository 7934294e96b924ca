"""`brainpro embed`: turn the windows of new recordings into vectors."""

from pathlib import Path
from typing import Any

import click

from brainpro.cli.options import comma_separated, given_settings, scoring_options


@click.command("embed")
@scoring_options
@click.option("--seconds", type=float, help="The length of a window. Default: as in training.")
@click.option(
    "--branches", callback=comma_separated, help="As in shared,motor. Default: all trained ones."
)
def command(
    path: Path,
    model: str,
    out: Path,
    events: list[str],
    step: float | None,
    dataset: str | None,
    seconds: float | None,
    branches: list[str],
    **options: Any,
) -> None:
    """Turn each window of a recording, or of a folder of them, into a vector."""
    from brainpro.inference.model import Model
    from brainpro.inference.score_files import score_files

    loaded = Model.load(model).with_windows_of(seconds)
    width = loaded.network.architecture.width
    click.echo(f"Each vector has {width} values of {', then '.join(loaded.branches(branches))}.")
    scorer = loaded.embedder(branches)
    score_files(
        path, out, loaded, scorer, events, step, dataset, given_settings(options), click.echo
    )
