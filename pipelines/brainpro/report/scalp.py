"""Figures on the scalp, seen from above: spatial filters, and how a cap maps to the template."""

import re
from collections.abc import Collection, Mapping
from functools import cache

import mne
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from brainpro.evaluation.features import Array
from brainpro.report.drawing import BLUE, FAINT, INK, ORANGE
from brainpro.text import printable
from brainpro_core import SITES

RADIUS = 0.095
FILTERS_SHOWN = 5
FEWEST_FOR_A_MAP = 4
LONGEST_LABEL = 10


@cache
def site_positions() -> Array:
    """(site, xy) with the nose up, at the distance from Cz that they have along the scalp."""
    places = mne.channels.make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    x, y, z = np.array([places[site] for site in SITES]).T
    distance = RADIUS * np.arctan2(np.hypot(x, y), z) / (np.pi / 2) * 1.1
    return distance[:, None] * np.stack([np.cos(angle := np.arctan2(y, x)), np.sin(angle)], 1)


def filter_maps(banks: Mapping[str, Array], sites: Mapping[str, Collection[str]]) -> Figure:
    """For each encoder's (site, filter) bank: its RMS, then its largest filters, on its `sites`."""
    figure = Figure(figsize=(9, 0.2 + 1.45 * len(banks)))
    grid = figure.subplots(len(banks), 1 + FILTERS_SHOWN, squeeze=False)
    for panels, (branch, bank) in zip(grid, banks.items(), strict=True):
        shown = np.isin(SITES, list(sites[branch]))
        bank = bank[shown]
        largest = np.argsort(-np.square(bank).sum(0))[:FILTERS_SHOWN]
        maps = {"All filters, RMS": np.sqrt(np.square(bank).mean(1))}
        maps |= {f"Filter {number}": bank[:, number] for number in largest}
        for axes, (title, values) in zip(panels, maps.items(), strict=False):
            is_size = axes is panels[0]
            mne.viz.plot_topomap(
                values,
                site_positions()[shown],
                axes=axes,
                sphere=RADIUS,
                contours=0,
                cmap="viridis" if is_size else "RdBu_r",
                vlim=(values.min(), values.max()) if is_size else (None, None),
                show=False,
            )
            axes.set_title(title, size=8)
        for unused in panels[len(maps) :]:
            unused.set_axis_off()
        panels[0].set_ylabel(branch, size=10)
    return figure


def cap_map(channel_at: Mapping[str, str]) -> Figure:
    """From site to the name of the channel that stands for it."""
    figure = Figure(figsize=(4.4, 4.4))
    axes = figure.subplots()
    axes.add_patch(Circle((0, 0), RADIUS, fill=False, color=FAINT))
    axes.plot(
        [-0.01, 0, 0.01], [0.9945 * RADIUS, 1.09 * RADIUS, 0.9945 * RADIUS], color=FAINT, lw=1
    )
    for site, (x, y) in zip(SITES, site_positions(), strict=True):
        if site not in channel_at:
            axes.plot(x, y, "o", markersize=3, color=FAINT, markerfacecolor="white")
            continue
        name = printable(channel_at[site])
        is_own = site.casefold() in re.split(r"[\W_]+", name.casefold())
        axes.plot(x, y, "o", markersize=5, color=BLUE if is_own else ORANGE)
        label = site if is_own else f"{name[-LONGEST_LABEL:]}\n→ {site}"
        axes.text(x, y + 0.003, label, size=6.5, ha="center", va="bottom", color=INK)
    axes.set(aspect="equal", xlim=(-0.105, 0.105), ylim=(-0.1, 0.11))
    axes.set_axis_off()
    return figure
