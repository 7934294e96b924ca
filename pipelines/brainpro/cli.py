"""The `brainpro` command."""

import os
import sys

import click

JOBS = ("prepare", "pretrain", "evaluate", "all")


@click.group()
@click.version_option(package_name="brainpro")
def main() -> None:
    """Pretrain, fine-tune and evaluate the BrainPro EEG foundation model."""


@main.command()
@click.argument("job", type=click.Choice(JOBS, case_sensitive=False), default="all")
@click.option("--profile", help="A name in configs/profiles. Default: $BRAINPRO_PROFILE, or demo.")
def run(job: str, profile: str | None) -> None:
    """Run a job (default: all), building whatever it lacks and reusing the rest.

    Data and results go to $BRAINPRO_HOME, or ./data. Downloads come from $BRAINPRO_MIRROR if it
    is set, and otherwise from the publisher.
    """
    if profile:
        os.environ["BRAINPRO_PROFILE"] = profile
    # The Dagster layer imports this package, and never the other way round.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "brainpro_assets.run", job])
