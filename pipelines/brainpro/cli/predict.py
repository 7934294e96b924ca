"""`brainpro predict`: label the windows of new recordings."""

from typing import Any

import click

from brainpro.cli.options import given_settings, scoring_options


@click.command("predict")
@scoring_options
@click.option(
    "--score-anyway", is_flag=True, help="Also label windows that are unlike the training data."
)
def command(model: str, device: str, score_anyway: bool, **options: Any) -> None:
    """Classify each window of a recording, or of a folder of them, with a decoder."""
    from brainpro.inference.model import Model
    from brainpro.inference.score_files import score_files

    loaded = Model.load(model, device)
    score_files(loaded, loaded.classifier(score_anyway), click.echo, **given_settings(options))
