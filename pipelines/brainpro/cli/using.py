"""Commands that use a model on new recordings, and convert it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from brainpro.cli.shared import given, listed, plain_errors, reading_options


def _scoring_options(command: Callable[..., None]) -> Callable[..., None]:
    options: list[Callable[[Any], Any]] = [
        click.argument("path", metavar="FILE_OR_DIR", type=click.Path(exists=True, path_type=Path)),
        click.option("--model", required=True, help="A model's folder, or its id on the hub."),
        click.option(
            "-o",
            "--out",
            required=True,
            type=click.Path(dir_okay=False, path_type=Path),
            help="A .parquet or .csv file.",
        ),
        click.option(
            "--events",
            callback=listed,
            help="Cut a window at each of these, as in T1,T2. Default: the model's.",
        ),
        click.option("--step", type=float, help="Cut a window every so many seconds instead."),
        click.option(
            "--dataset",
            help="Read with this dataset's settings. Default: the one that holds the file.",
        ),
        reading_options,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _score(
    model: Any,
    scorer: Any,
    path: Path,
    out: Path,
    events: list[str],
    step: float | None,
    dataset: str | None,
    **options: Any,
) -> None:
    from brainpro.cli.score import score

    score(path, out, model, scorer, events, step, dataset, given(options), click.echo)


@click.command()
@_scoring_options
@click.option(
    "--score-anyway", is_flag=True, help="Also label windows that are unlike the training data."
)
def predict(model: str, score_anyway: bool, **options: Any) -> None:
    """Classify each window of a recording, or of a folder of them, with a decoder."""
    from brainpro.inference.model import Model

    with plain_errors():
        loaded = Model.load(model)
        _score(loaded, loaded.classifier(score_anyway), **options)


@click.command()
@_scoring_options
@click.option("--seconds", type=float, help="The length of a window. Default: as in training.")
@click.option("--branches", callback=listed, help="As in shared,motor. Default: all trained ones.")
def embed(model: str, seconds: float | None, branches: list[str], **options: Any) -> None:
    """Turn each window of a recording, or of a folder of them, into a vector."""
    from brainpro.inference.model import Model

    with plain_errors():
        loaded = Model.load(model).with_windows_of(seconds)
        width = loaded.network.architecture.width
        click.echo(
            f"Each vector has {width} values of {', then '.join(loaded.branches(branches))}."
        )
        _score(loaded, loaded.embedder(branches), **options)


@click.command()
@click.argument("source", metavar="FILE_OR_HUB_ID")
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
def import_checkpoint(source: str, out: Path) -> None:
    """Convert the authors' brainpro-base.pth, from a file or from dycs/BrainPro-V1 on the hub."""
    from brainpro.models.import_checkpoint import LICENCE, import_checkpoint

    with plain_errors():
        model = import_checkpoint(source, out)
        lacks = ", without decoders, so it can be fine-tuned but not pretrained" * (
            not model.decoders
        )
        click.echo(f"Wrote {out}{lacks}.\n\nLicence: {LICENCE}")


@click.command()
@click.argument("model")
@click.option(
    "-o",
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="An .onnx file.",
)
@click.option("--channels", callback=listed, help="Sites in order. Default: the trained cap.")
@click.option("--score-anyway", is_flag=True, help="Allow a cap that has too few of its sites.")
def export_onnx(model: str, out: Path, channels: list[str], score_anyway: bool) -> None:
    """Save a decoder as ONNX, once onnxruntime agrees with torch."""
    from brainpro.inference.model import Model
    from brainpro.inference.onnx import export_onnx

    with plain_errors():
        loaded = Model.load(model)
        click.echo("Exporting, which takes up to a minute.")
        error = export_onnx(loaded, out, channels, score_anyway)
        click.echo(f"Wrote {out}. On noise its logits are within {error:.1g} of torch's.")
