"""What the linear models see of a window. NaN stands for a site that its cap lacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brainpro.store.index import KEPT_CHANNELS
from brainpro.store.shards import WindowReader
from brainpro_core.template import BAND_EDGES_HZ, BANDS, MICROVOLTS_PER_UNIT, SFREQ, Cap

Array = NDArray[Any]
MOST_FOR_A_MEAN = 2000  # windows, since a Riemannian mean decomposes each one many times
SENSORIMOTOR_HZ = (8, 30)


def windows_of(home: Path, index: pl.DataFrame) -> Iterator[tuple[Array, Cap]]:
    """In µV."""
    reader = WindowReader(home)
    for row in index.iter_rows(named=True):
        window, cap = reader.read(row["shard"], row["row"])
        kept = row.get(KEPT_CHANNELS, range(len(cap)))
        yield window[kept].astype(float), tuple(cap[channel] for channel in kept)


def sites_of(home: Path, index: pl.DataFrame) -> Array:
    """Those that any of the windows has."""
    reader, recordings = WindowReader(home), index.unique("shard").select("shard", "row")
    return np.unique(
        [site for place in recordings.iter_rows() for site in reader.locate(*place).cap]
    )


@dataclass(frozen=True)
class Features:
    """Its fields are all that it learns from the training windows."""

    sites: Array
    # Logistic regression's C: those of which validation data choose one.
    inverse_penalties: ClassVar[tuple[float, ...]] = (0.001, 0.01, 0.1, 1.0)

    @classmethod
    def candidates(cls, home: Path, train: pl.DataFrame) -> list[Self]:
        return [cls(sites_of(home, train))]

    def table(self, home: Path, index: pl.DataFrame) -> Array:
        """(window, feature)."""
        rows = (self.of(*self._on_sites(*each)) for each in windows_of(home, index))
        first = next(rows)  # a list of the rows would hold the table twice
        return np.fromiter(chain([first], rows), (np.float32, len(first)), len(index))

    def _on_sites(self, window: Array, cap: Cap) -> tuple[Array, Array]:
        known = np.isin(cap, self.sites)
        return window[known], np.searchsorted(self.sites, np.array(cap)[known])

    def of(self, window: Array, places: Array) -> Array:
        """`places` are those of the window's channels among `sites`."""
        raise NotImplementedError

    def importance(self) -> Array | float:
        """A factor on each standardised feature, which lessens its penalty."""
        return 1.0


class BandPower(Features):
    # A few validation people choose worse than this, which would flatter the other rows.
    inverse_penalties = (0.01,)

    def of(self, window: Array, places: Array) -> Array:
        from scipy.signal import welch

        features = np.full((len(self.sites), BANDS), np.nan)
        if len(places):
            hz, density = welch(window, SFREQ, nperseg=min(SFREQ, window.shape[1]), nfft=SFREQ)
            bands = np.digitize(hz, BAND_EDGES_HZ)
            power = [density[:, bands == band + 1].mean(1) for band in range(BANDS)]
            features[places] = np.log(np.column_stack(power) + 1e-12)
        return features.ravel()


class Spectra(Features):
    """Those of BrainPro's spectral head, as (pair of sites, band)."""

    inverse_penalties = (0.003,)

    @property
    def pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.sites))

    def of(self, window: Array, places: Array) -> Array:
        import torch

        from brainpro_core.spectra import spectral_features

        features = np.full((len(self.sites), len(self.sites), BANDS), np.nan)
        if len(places):
            signal = torch.from_numpy(window[None] / MICROVOLTS_PER_UNIT)
            features[np.ix_(places, places)] = spectral_features(signal)[0].movedim(0, -1).numpy()
        return features[self.pairs].ravel()

    def importance(self) -> Array:
        """The sites' power counts as much as their far more numerous couplings."""
        power = np.sqrt(max(1, (len(self.sites) - 1) / 2))
        return np.where(np.equal(*self.pairs), power, 1).repeat(BANDS)


@dataclass(frozen=True)
class TangentSpace(Features):
    """pyRiemann's OAS covariance, in the tangent space at the training windows' mean."""

    band: Array  # in Hz, or empty for the benchmark's own
    typical: Array  # the covariance from which absent sites are filled in
    reference: Array

    @classmethod
    def candidates(cls, home: Path, train: pl.DataFrame) -> list[Self]:
        from pyriemann.tangentspace import TangentSpace as Projection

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
        from pyriemann.geometry.tangentspace import tangent_space

        whole = self._completed(self._covariance(window), places) if len(places) else self.typical
        return tangent_space(whole[None], self.reference)[0]

    def _covariance(self, window: Array) -> Array:
        from pyriemann.estimation import Covariances
        from scipy.signal import sosfiltfilt

        if len(self.band):
            window = sosfiltfilt(_band_pass(*self.band), window, padlen=window.shape[1] - 1)
        covariance = Covariances("oas").transform(window[None])[0]
        return covariance + 1e-6 * np.eye(len(window))  # a flat window has no logarithm

    def _completed(self, covariance: Array, places: Array) -> Array:
        """Absent sites follow the others as they typically do, which keeps it positive definite."""
        typical, block = self.typical, np.ix_(places, places)
        spread = np.linalg.solve(typical[block], typical[places]).T
        return typical + spread @ (covariance - typical[block]) @ spread.T


@cache
def _band_pass(low: int, high: int) -> Array:
    from scipy.signal import butter

    return butter(4, (low, high), "bandpass", fs=SFREQ, output="sos")


def _average(covariances: list[tuple[Array, Array]], size: int) -> Array:
    total, counts = np.zeros((size, size)), np.zeros(size)
    for covariance, places in covariances:
        total[np.ix_(places, places)] += covariance
        counts[places] += 1
    return total / np.sqrt(np.outer(counts, counts)).clip(1) + np.diag(counts == 0)
