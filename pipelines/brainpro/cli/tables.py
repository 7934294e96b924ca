"""`brainpro tables`: rebuild the tables from stored predictions."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click


@click.command("tables")
@click.argument("predictions", type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the tables. Default: the one that holds the predictions.",
)
def command(predictions: Path, out: Path | None) -> None:
    """Rebuild the tables from a predictions.parquet, or its folder. Needs no data or model."""
    from brainpro.artifacts.results import publish
    from brainpro.evaluation.notes import MARKDOWN
    from brainpro.stages.evaluate.tables import write_tables
    from brainpro.store.index import PREDICTIONS

    file = predictions / PREDICTIONS if predictions.is_dir() else predictions
    folder = out or file.parent
    with TemporaryDirectory() as aside:
        write_tables(file, Path(aside))
        publish(Path(aside).iterdir(), folder)
        click.echo(f"{(folder / MARKDOWN).read_text(encoding='utf-8')}\nThe tables are in {folder}")
