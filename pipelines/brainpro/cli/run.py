"""`brainpro run`: check what a job needs, then hand over to Dagster."""

import os
import sys

import click

from brainpro.cli.options import profile_option

JOBS = ("prepare", "pretrain", "evaluate", "all")


@click.command("run")
@click.argument("job", type=click.Choice(JOBS, case_sensitive=False), default="all")
@profile_option
@click.option("--dry-run", is_flag=True, help="Only list what is missing. Contacts nobody.")
@click.option("--allow-partial", is_flag=True, help="Go on without the files that are missing.")
@click.option("--local", is_flag=True, help="Train on this machine, though the profile says Slurm.")
def command(job: str, profile: str | None, dry_run: bool, allow_partial: bool, local: bool) -> None:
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

    needs = needs_of(job)
    if dry_run:
        click.echo(needs.overview())
    needs.require_met()
    if not dry_run:
        hand_over("brainpro_assets.server.run", job)


def hand_over(module: str, *arguments: str) -> None:
    """Replace this process with a module of the Dagster layer, which we may not import."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])
