"""The `brainpro` command. Each subcommand imports what it needs, so that help comes at once."""

import click

from brainpro.cli import recordings, running, sharing, train, using


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="brainpro")
def main() -> None:
    """Train, evaluate and use the BrainPro EEG foundation model."""


for _module in (train, using, sharing, running, recordings):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
