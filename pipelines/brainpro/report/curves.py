"""Pretraining's loss curves, as a picture and for the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CURVES = {
    "reconstruction": "Reconstruction loss",
    "separation": "Separation loss",
    "held_out_masked_error": "Held-out masked error",
}
BARS = "▁▂▃▄▅▆▇█"
MOST_POINTS = 40


def _curves(history: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return `step` and `value` of each measured curve, averaged over runs of steps."""
    curves = {}
    for name in CURVES:
        points = history.select("step", value=name).drop_nulls()
        if not points.is_empty():
            run = (pl.int_range(len(points)) * MOST_POINTS // len(points)).alias("run")
            curves[name] = points.group_by(run, maintain_order=True).mean()
    return curves


def curves_figure(history: pl.DataFrame, column_inches: float | None = None) -> "Figure":
    """Draw the curves side by side, or else in a column of this width."""
    from matplotlib.figure import Figure

    curves = _curves(history)
    count = len(curves)
    size = (column_inches, 1.5 * count) if column_inches else (3.2 * count, 2.8)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(count, 1) if column_inches else figure.subplots(1, count)
    for axes, (name, curve) in zip(panels, curves.items(), strict=True):
        axes.plot(curve["step"], curve["value"], marker=".", label="BrainPro")
        if name == "held_out_masked_error":
            zeros = history["held_out_zero_fill_error"][-1]
            axes.axhline(zeros, color="grey", linestyle="--", label="Filling with zeros")
            axes.legend(frameon=False)
        axes.set(title=CURVES[name], xlabel="Step", ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def plot_curves(history: pl.DataFrame, path: Path, simulated: bool) -> None:
    figure = curves_figure(history)
    if simulated:
        figure.suptitle("Simulated data")
    figure.savefig(path, dpi=90)


def text_curves(history: pl.DataFrame) -> list[str]:
    """Return a line for each curve: its first value, bars from zero to its highest, its last."""
    lines = []
    for name, curve in _curves(history).items():
        values = curve["value"].to_numpy()
        levels = np.digitize(values, np.linspace(0, values.max(), len(BARS) + 1)[1:-1])
        bars = "".join(BARS[level] for level in levels)
        lines.append(f"{CURVES[name]:<22}{values[0]:.4f} {bars} {values[-1]:.4f}")
    return lines
