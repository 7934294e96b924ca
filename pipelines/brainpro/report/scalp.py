"""Figures on the scalp, seen from above: spatial filters, and how a cap maps to the template."""

import re
from collections.abc import Collection, Mapping
from functools import cache

import mne
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from brainpro.models.arrays import Array
from brainpro.report.drawing import BLUE, FAINT, INK, ORANGE, SMALLEST_TEXT, WIDTH, new_figure
from brainpro.text import printable
from brainpro_core import SITES

RADIUS = 0.095
FILTERS_SHOWN = 5
FEWEST_FOR_A_MAP = 4
LONGEST_LABEL = 10
LABELLED_BELOW = ("PO5", "PO6")  # their neighbours leave no room above


@cache
def site_positions() -> Array:
    """Return (site, xy) with the nose up, each at its distance from Cz along the scalp."""
    places = mne.channels.make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    x, y, z = np.array([places[site] for site in SITES]).T
    distance = RADIUS * np.arctan2(np.hypot(x, y), z) / (np.pi / 2) * 1.1
    return distance[:, None] * np.stack([np.cos(angle := np.arctan2(y, x)), np.sin(angle)], 1)


def filter_maps(bank: Array, sites: Collection[str]) -> Figure:
    """Draw an encoder's (site, filter) bank on these sites: its RMS, then its largest filters."""
    figure = new_figure(2.7)
    panels = figure.subplots(2, (1 + FILTERS_SHOWN) // 2).ravel()
    shown = np.isin(SITES, list(sites))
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
        axes.set_title(title, size=SMALLEST_TEXT)
    for unused in panels[len(maps) :]:
        unused.set_axis_off()
    return figure


def renamed(channel_at: Mapping[str, str]) -> dict[str, str]:
    """Return, by site, the channels that do not bear their site's name."""
    return {
        site: printable(name)
        for site, name in channel_at.items()
        if site.casefold() not in re.split(r"[\W_]+", name.casefold())
    }


def cap_map(channel_at: Mapping[str, str], with_names: bool = False) -> Figure:
    """Draw which sites have a channel. With the channels' names, the figure is larger."""
    figure = Figure(figsize=(5.4, 5.4)) if with_names else new_figure(WIDTH)
    others = renamed(channel_at)
    axes = figure.subplots()
    axes.add_patch(Circle((0, 0), RADIUS, fill=False, color=FAINT))
    nose = RADIUS * np.array([0.9945, 1.09, 0.9945])
    axes.plot([-0.01, 0, 0.01], nose, color=FAINT, lw=1)
    for site, (x, y) in zip(SITES, site_positions(), strict=True):
        if site not in channel_at:
            axes.plot(x, y, "o", markersize=3, color=FAINT, markerfacecolor="white")
            continue
        axes.plot(x, y, "o", markersize=4, color=ORANGE if site in others else BLUE)
        is_named = with_names and site in others
        label = f"{others[site][-LONGEST_LABEL:]}\n→ {site}" if is_named else site
        shift, side = (-0.003, "top") if site in LABELLED_BELOW else (0.002, "bottom")
        axes.text(x, y + shift, label, ha="center", va=side, color=INK)
    axes.set(aspect="equal", xlim=(-0.105, 0.105), ylim=(-0.1, 0.11))
    axes.set_axis_off()
    return figure
