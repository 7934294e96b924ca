"""The Riemannian baseline: OAS covariances, in the tangent space at the training windows' mean."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from pyriemann.estimation import Covariances
from pyriemann.geometry.tangentspace import tangent_space
from pyriemann.tangentspace import TangentSpace as Projection
from scipy.signal import butter, sosfiltfilt

from brainpro.models.arrays import Array, sites_of, windows_of
from brainpro.models.baselines.linear import Features
from brainpro_core.template import SFREQ

MOST_FOR_A_MEAN = 2000  # windows, since a Riemannian mean decomposes each one many times
SENSORIMOTOR_HZ = (8, 30)


@dataclass(frozen=True)
class TangentSpace(Features):
    band: Array  # in Hz, or empty for the benchmark's own
    typical: Array  # the covariance from which absent sites are filled in
    reference: Array

    @classmethod
    def candidates(cls, home: Path, train: pl.DataFrame) -> list[Self]:
        sites, found = sites_of(home, train), []
        some = train.gather_every(-(-len(train) // MOST_FOR_A_MEAN))
        identity = np.eye(len(sites))
        for band in np.array([], int), np.array(SENSORIMOTOR_HZ):
            own = cls(sites, band, identity, identity)
            parts = [own._on_sites(*each) for each in windows_of(home, some)]
            covariances = [(own._covariance(window), places) for window, places in parts]
            own = cls(sites, band, _average(covariances, len(sites)), identity)
            whole = np.stack([own._completed(*each) for each in covariances])
            found.append(cls(sites, band, own.typical, Projection().fit(whole).reference_))
        return found

    def of(self, window: Array, places: Array) -> Array:
        whole = self._completed(self._covariance(window), places) if len(places) else self.typical
        return tangent_space(whole[None], self.reference)[0]

    def _covariance(self, window: Array) -> Array:
        if len(self.band):
            window = sosfiltfilt(_band_pass(*self.band), window, padlen=window.shape[1] - 1)
        covariance = Covariances("oas").transform(window[None])[0]
        return covariance + 1e-6 * np.eye(len(window))  # a flat window has no logarithm

    def _completed(self, covariance: Array, places: Array) -> Array:
        """Fill in absent sites as they typically follow the others. It stays positive definite."""
        typical, block = self.typical, np.ix_(places, places)
        spread = np.linalg.solve(typical[block], typical[places]).T
        return typical + spread @ (covariance - typical[block]) @ spread.T


@cache
def _band_pass(low: int, high: int) -> Array:
    return butter(4, (low, high), "bandpass", fs=SFREQ, output="sos")


def _average(covariances: list[tuple[Array, Array]], size: int) -> Array:
    total, counts = np.zeros((size, size)), np.zeros(size)
    for covariance, places in covariances:
        total[np.ix_(places, places)] += covariance
        counts[places] += 1
    return total / np.sqrt(np.outer(counts, counts)).clip(1) + np.diag(counts == 0)
