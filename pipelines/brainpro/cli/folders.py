"""The options with which `add` and `train` are told whose each recording of a folder is."""

from collections.abc import Callable

import click


def _one_or_more(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> str | list[str] | None:
    return values[0] if len(values) == 1 else list(values) or None


def folder_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--files",
            multiple=True,
            callback=_one_or_more,
            help="A path pattern, such as '{subject}/{label}.edf', or several. Default: proposed.",
        ),
        click.option("--table", help="A CSV or TSV table of subjects or labels, from DIR."),
        click.option(
            "--exclude",
            multiple=True,
            callback=lambda _context, _option, values: list(values) or None,
            help="A path to leave out, with * for any text, or several.",
        ),
        click.option(
            "--ids-per",
            metavar="FIELD",
            help="Ids start anew for each value of this field. With `dataset`, they never do.",
        ),
        click.option(
            "--compound-ids",
            is_flag=True,
            default=None,
            help="An id in several parts, such as MDD_S1, is one person.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
