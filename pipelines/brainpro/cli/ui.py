"""`brainpro ui`: hand over to Dagster's web server and daemon."""

import os

import click

from brainpro.cli.options import profile_option
from brainpro.cli.run import hand_over


@click.command("ui")
@profile_option
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option("--automate", is_flag=True, help="Start with the sensor and the schedule on.")
def command(profile: str | None, port: int, automate: bool) -> None:
    """Start Dagster's web server on 127.0.0.1, and its daemon. Ctrl-C stops both."""
    if profile:
        os.environ["BRAINPRO_PROFILE"] = profile
    if automate:
        os.environ["BRAINPRO_AUTOMATE"] = "1"
    hand_over("brainpro_assets.server.ui", str(port))
