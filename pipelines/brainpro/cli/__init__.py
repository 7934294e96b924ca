"""The `brainpro` command. Each subcommand is the `command` of the module that bears its name.

`brainpro --help` loads all those modules, so they import slow libraries only inside functions.
"""

try:
    import sys
    from collections.abc import Iterator, Mapping
    from importlib import import_module
    from typing import Any

    import click

    from brainpro.errors import BrainProError
    from brainpro.interrupts import end_quietly_on_ctrl_c
except KeyboardInterrupt:
    raise SystemExit(130) from None

GRACE_SECONDS = 5  # to remove half-written files
COMMANDS = (
    *("init", "datasets", "add", "inspect"),
    *("train", "run", "ui", "bench", "tables", "models", "clean"),
    *("predict", "embed", "import-checkpoint", "export-model", "export-onnx"),
)


class _LazyCommands(Mapping[str, click.Command]):
    """A mapping, since click reads its keys to suggest a name for a mistyped one."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in COMMANDS:
            raise KeyError(name)
        return import_module(f"{__name__}.{name.replace('-', '_')}").command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _Program(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        end_quietly_on_ctrl_c(GRACE_SECONDS)
        return super().__call__(*arguments, **options)

    def invoke(self, context: click.Context) -> Any:
        """Run a subcommand, and show an error that the user can put right without a traceback."""
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        try:
            return super().invoke(context)
        except (BrainProError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Program, commands=_LazyCommands(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="brainpro")
def main() -> None:
    """Train, evaluate and use the BrainPro EEG foundation model."""
