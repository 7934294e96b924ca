"""The `brainpro` command. Each subcommand imports what it needs, so that help comes at once."""

try:
    from typing import Any

    import click

    from brainpro.cli import recordings, running, sharing, train, using
    from brainpro.interrupts import end_quietly_on_ctrl_c
except KeyboardInterrupt:
    raise SystemExit(130) from None

GRACE_SECONDS = 5  # to remove half-written files


class _Program(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        end_quietly_on_ctrl_c(GRACE_SECONDS)
        return super().__call__(*arguments, **options)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="brainpro")
def main() -> None:
    """Train, evaluate and use the BrainPro EEG foundation model."""


for _module in (train, using, sharing, running, recordings):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
