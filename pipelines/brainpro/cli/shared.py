"""What the commands share."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from brainpro.errors import BrainProError

PROFILE = click.option(
    "--profile", help="A name in configs/profiles. Default: $BRAINPRO_PROFILE, or demo."
)


def hand_over(module: str, *arguments: str) -> None:
    # The Dagster layer imports this package, and never the other way round.
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """The dataset settings that a first look most often needs."""
    options = [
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
    ]
    for option in reversed(options):
        command = option(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    if options["channels"]:
        options["channels"] = [name.strip() or None for name in options["channels"].split(",")]
    return {key: value for key, value in options.items() if value is not None}


@contextmanager
def plain_errors() -> Iterator[None]:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        yield
    except (BrainProError, OSError) as error:
        raise click.ClickException(str(error)) from None


def listed(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    return [each.strip() for each in (text or "").split(",") if each.strip()]
