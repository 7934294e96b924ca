"""`brainpro embed`: turn the windows of new recordings into vectors."""

from typing import Any

import click

from brainpro.cli.options import given_settings, list_option, scoring_options


@click.command("embed")
@scoring_options
@click.option("--seconds", type=float, help="The length of a window. Default: as in training.")
@list_option("--branches", "As in shared,motor. Default: all trained ones.")
def command(
    model: str, device: str, seconds: float | None, branches: list[str], **options: Any
) -> None:
    """Turn each window of a recording, or of a folder of them, into a vector."""
    from brainpro.inference.model import Model
    from brainpro.inference.score_files import score_files

    loaded = Model.load(model, device).with_windows_of(seconds)
    width = loaded.network.architecture.width
    click.echo(f"Each vector has {width} values of {', then '.join(loaded.branches(branches))}.")
    score_files(loaded, loaded.embedder(branches), click.echo, **given_settings(options))
