"""The options and arguments that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def out_option(text: str, **allowed: bool) -> Decorator:
    kind = click.Path(path_type=Path, **allowed)
    return click.option("-o", "--out", required=True, type=kind, help=text)


def _one_or_more(
    _context: object, _option: object, values: tuple[str, ...]
) -> str | list[str] | None:
    return values[0] if len(values) == 1 else list(values) or None


def list_option(name: str, text: str) -> Decorator:
    """Return an option whose values are separated by commas."""

    def split(_context: object, _option: object, values: str | None) -> list[str]:
        return [each.strip() for each in (values or "").split(",") if each.strip()]

    return click.option(name, callback=split, help=text)


def given_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave, with `channels` as a list."""
    if options["channels"]:
        options["channels"] = [name.strip() or None for name in options["channels"].split(",")]
    return {key: value for key, value in options.items() if value is not None}


profile_option = click.option(
    "--profile", help="A name in configs/profiles. Default: $BRAINPRO_PROFILE, or demo."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

# The dataset settings that a first look most often needs.
reading_options = _together(
    click.option("--headset", help="A preset, such as muse, openbci-cyton or emotiv-epoc."),
    click.option("--cap", help="A named cap, such as biosemi64 or GSN-HydroCel-129."),
    click.option("--unit", help="nV, uV, mV or V, for channels whose file gives no unit."),
    click.option("--scale", type=float, help="A factor that corrects a wrong unit."),
    click.option("--mains", type=int, help="50 or 60. Default: what the recordings show."),
    click.option("--trigger", help="The channel that holds event codes."),
    click.option("--channels", help="Every channel's name in order, separated by commas."),
    click.option("--sfreq", type=float, help="The rate in Hz of MAT, NPY and CSV arrays."),
    click.option("--key", help="The variable that holds the signal in a MAT or NPZ file."),
    click.option("--stream", help="The name of the EEG stream, if an XDF file has several."),
)

# A folder, which of its files are recordings, and whose they are.
folder_options = _together(
    click.argument(
        "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
    ),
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
)

# For `predict` and `embed`.
scoring_options = _together(
    click.argument("path", metavar="FILE_OR_DIR", type=click.Path(exists=True, path_type=Path)),
    click.option("--model", required=True, help="A model's folder, or its id on the hub."),
    click.option("--device", default="cpu", show_default=True, help="Or cuda, or cuda:N."),
    out_option("A .parquet or .csv file.", dir_okay=False),
    list_option("--events", "Cut a window at each of these, as in T1,T2. Default: the model's."),
    click.option("--step", type=float, help="Cut a window every so many seconds instead."),
    click.option(
        "--dataset", help="Read with this dataset's settings. Default: the one that holds the file."
    ),
    reading_options,
)
