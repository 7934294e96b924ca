"""Pretraining's loss curves, as a picture and for the terminal."""

from pathlib import Path

import numpy as np
import polars as pl

CURVES = {
    "reconstruction": "Reconstruction loss",
    "separation": "Separation loss",
    "held_out_masked_error": "Held-out masked error",
}
BARS = "▁▂▃▄▅▆▇█"
MOST_BARS = 50


def _measured(history: pl.DataFrame) -> dict[str, str]:
    return {name: title for name, title in CURVES.items() if not history[name].has_nulls()}


def plot_curves(history: pl.DataFrame, path: Path, simulated: bool) -> None:
    from matplotlib.figure import Figure

    curves = _measured(history)
    figure = Figure(figsize=(3.2 * len(curves), 2.8), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        axes.plot(history["step"], history[name], marker=".", label="BrainPro")
        if name == "held_out_masked_error":
            zeros = history["held_out_zero_fill_error"][0]
            axes.axhline(zeros, color="grey", linestyle="--", label="Filling with zeros")
            axes.legend(frameon=False, loc="lower left")
        axes.set(title=title, xlabel="Step", ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.spines[["top", "right"]].set_visible(False)
    if simulated:
        figure.suptitle("Simulated data")
    figure.savefig(path, dpi=90)


def text_curves(history: pl.DataFrame) -> list[str]:
    """A line for each curve: its first value, bars from its lowest to its highest, and its last."""
    lines = []
    for name, title in _measured(history).items():
        values = history[name].to_numpy()
        means = [part.mean() for part in np.array_split(values, min(len(values), MOST_BARS))]
        levels = np.digitize(means, np.linspace(min(means), max(means), len(BARS) + 1)[1:-1])
        bars = "".join(BARS[level] for level in levels)
        lines.append(f"{title:<22}{values[0]:.4f} {bars} {values[-1]:.4f}")
    return lines
