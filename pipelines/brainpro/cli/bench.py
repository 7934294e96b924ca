"""`brainpro bench`: this machine's speed, and what a profile would cost on it."""

import json

import click

from brainpro.cli.options import json_option, profile_option


@click.command("bench")
@profile_option
@json_option
def command(profile: str | None, as_json: bool) -> None:
    """Time training on this machine, and say what a profile would cost. Needs no data."""
    from brainpro.artifacts import Workspace
    from brainpro.config import load_plan

    plan = load_plan(profile)
    click.echo("Timing steps. That takes minutes, and more on a GPU, which compiles.", err=True)
    from brainpro.bench.costs import as_text, measure_costs

    facts = measure_costs(Workspace.from_environment(), plan)
    click.echo(json.dumps(facts, indent=1) if as_json else as_text(facts))
