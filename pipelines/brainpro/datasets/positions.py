"""Electrode positions: MNE's built-in caps, and fitting any cap to the template's head."""

from dataclasses import dataclass, replace
from functools import cache

import mne
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from brainpro.config.base import suggestion
from brainpro.datasets.readers.mne_objects import positions_in
from brainpro.errors import BrainProError
from brainpro_core import SITES

Points = NDArray[np.float64]

NAMED_HEAD = "colin27_1005"
# Caps differ in head shape and in where they put the equator. Each of these suits some of them.
# The last has its equator a ring lower than the others, so it needs twice as good a fit to win.
HEAD_HANDICAPS = {NAMED_HEAD: 1, "fsaverage_1005": 1, "spherical_1005": 2}
LOWEST_ON_SKULL_METRES = -0.005  # electrodes on the face and neck lie below, and off any sphere
MIN_ELECTRODES = 8
MIN_DEPTH_METRES = 0.01
SPREAD_METRES, USUAL_SPREAD_METRES = (0.03, 0.15), 0.085  # of the electrodes about their mean
RADIUS_METRES = (0.05, 0.13)
# In rings of the 10-10 system. Rim electrodes lie one ring from a site, and ears one and a half.
REACH_RINGS = 1.15


@dataclass(frozen=True)
class HeadFrame:
    """A standard head: where the template's sites are, and how far away an electrode may be."""

    sites: Points
    reach: float


@dataclass(frozen=True)
class Fit:
    """How to bring a cap's positions onto a standard head."""

    head: HeadFrame
    scale: float
    shift: Points

    def move(self, points: Points) -> Points:
        return self.scale * points + self.shift


@cache
def cap_positions(cap: str) -> dict[str, Points]:
    known = {name.lower(): name for name in mne.channels.get_builtin_montages()}
    if cap.lower() not in known:
        renamed = cap.replace("standard_", "colin27_")  # by MNE 1.13
        hint = suggestion(renamed, known.values())
        raise BrainProError(f"cap: there is none called {cap!r}. {hint}")
    montage = mne.channels.make_standard_montage(known[cap.lower()])
    info = mne.create_info(montage.ch_names, 1.0, "eeg")
    return positions_in(info.set_montage(montage, verbose="error"))


@cache
def standard_head(name: str) -> HeadFrame:
    positions = cap_positions(name)
    ring = float(np.linalg.norm(positions["Iz"] - positions["Oz"]))
    return HeadFrame(np.array([positions[site] for site in SITES]), REACH_RINGS * ring)


def fit_sphere(points: Points) -> tuple[Points, float]:
    design = np.column_stack([2 * points, np.ones(len(points))])
    solution = np.linalg.lstsq(design, np.square(points).sum(1))[0]
    centre = solution[:3]
    return centre, float(np.sqrt(solution[3] + centre @ centre))


def fit_cap(points: Points) -> Fit | None:
    """Move and scale a cap onto the standard head whose 10-10 grid it then lies closest to.

    The points may be in any unit. None if they are too few or too flat to tell where the head is.
    """
    if len(points) < MIN_ELECTRODES or not (spread := np.linalg.norm(points.std(0))):
        return None
    # Files say mm for cm, or give a unit sphere. A whole cap in metres is left as it is.
    unit = 1.0 if SPREAD_METRES[0] < spread < SPREAD_METRES[1] else USUAL_SPREAD_METRES / spread
    points = unit * points
    skull = _on_skull(points)
    if len(skull) < MIN_ELECTRODES:
        return None
    depth = np.linalg.svd(skull - skull.mean(0), compute_uv=False)[-1] / np.sqrt(len(skull))
    centre, radius = fit_sphere(skull)
    if depth < MIN_DEPTH_METRES or not RADIUS_METRES[0] < radius < RADIUS_METRES[1]:
        return None
    grid_names = sorted({*cap_positions("fsaverage_1010"), *SITES})
    fits = []
    for name, handicap in HEAD_HANDICAPS.items():
        grid = np.array([cap_positions(name)[electrode] for electrode in grid_names])
        grid_centre, grid_radius = fit_sphere(_on_skull(grid))
        scale = grid_radius / radius
        fit = Fit(standard_head(name), scale, grid_centre - scale * centre)
        moved = fit.move(points)
        # A sparse cap should lie on the grid, and a dense one should cover the sites.
        misfit = min(cdist(moved, grid).min(1).mean(), cdist(moved, fit.head.sites).min(0).mean())
        fits.append((handicap * misfit, replace(fit, scale=unit * scale)))
    return min(fits, key=lambda scored: scored[0])[1]


def is_turned(points: Points) -> bool:
    """Return whether a cap mirrors front and back far better than left and right."""

    def asymmetry(axis: int) -> float:
        centred = points - points.mean(0)
        mirrored = centred * np.where(np.arange(3) == axis, -1, 1)
        return float(cdist(mirrored, centred).min(1).mean())

    return asymmetry(0) > 2 * asymmetry(1) + 0.01 * np.linalg.norm(points.std(0))


def _on_skull(points: Points) -> Points:
    return points[points[:, 2] > LOWEST_ON_SKULL_METRES]
