"""`brainpro export-onnx`: save a decoder as an ONNX file."""

from importlib.util import find_spec
from pathlib import Path

import click

from brainpro.cli.options import list_option, out_option
from brainpro.errors import BrainProError

PACKAGES = ("onnx", "onnxruntime", "onnxscript")  # the extra `onnx`


@click.command("export-onnx")
@click.argument("model")
@out_option("An .onnx file.", dir_okay=False)
@list_option("--channels", "Sites in order. Default: the trained cap.")
@click.option("--score-anyway", is_flag=True, help="Allow a cap that has too few of its sites.")
def command(model: str, out: Path, channels: list[str], score_anyway: bool) -> None:
    """Save a decoder as ONNX, once onnxruntime agrees with torch."""
    if missing := [name for name in PACKAGES if not find_spec(name)]:
        raise BrainProError(
            f"export-onnx needs the extra `onnx`, and this Python lacks {', '.join(missing)}.\n"
            "In a clone of BrainPro, run: pip install '.[onnx]'\n"
            f"Without a clone, run: pip install {' '.join(PACKAGES)}"
        )
    from brainpro.inference.model import Model
    from brainpro.inference.onnx import export_onnx

    loaded = Model.load(model)
    click.echo("Exporting, which takes up to a minute.")
    error = export_onnx(loaded, out, channels, score_anyway)
    click.echo(f"Wrote {out}. On noise its logits are within {error:.1g} of torch's.")
