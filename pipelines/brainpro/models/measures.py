"""A few numbers that describe a window of EEG, whatever its cap. All are in decibels."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from brainpro.datasets.positions import NAMED_HEAD, cap_positions
from brainpro_core.template import SFREQ

Values = NDArray[np.floating]
Measures = dict[str, Values]  # each with a value for every window

AMPLITUDE, DRIFT, CORRELATION, COMMON = "amplitude", "drift", "correlation", "common"
LARGEST, NEIGHBOURS = "largest site", "neighbours"
WHICH_LARGEST = "which"  # the row of that site, which has no limits
FEWEST_WITH_NEIGHBOURS = 8
# They avoid the mains, and end where a rate of 128 Hz does.
BANDS_HZ = ((0, 1), (1, 4), (4, 8), (8, 13), (13, 20), (20, 30), (30, 38), (38, 45), (52, 56))
BANDS = {f"{low} to {high} Hz": (low, high) for low, high in BANDS_HZ}
# Blinks lie below these, and muscles mostly above.
_OF_THE_AMPLITUDE = [name for name, (low, high) in BANDS.items() if low >= 4 and high <= 30]
_COUPLING_HZ, _BESIDE_DRIFT_HZ = (8, 30), (0.75, 2)
# Below these, a band, the drift or the common signal is absent, and by how much says nothing.
_ABSENT_DB, _NO_DRIFT_DB, _NO_COMMON_DB = -45, -25, -15
_RANGE_DB = 40  # below the strongest band, so that a filter's stop band does not set the amplitude
_SHORTEST_FFT = 4 * SFREQ  # so that each band has bins in a short window too


def measures_of(windows: Values, sites: Sequence[str]) -> Measures:
    """Measure (window, site, time) signals in µV. Power is the median over the sites."""
    samples = windows.shape[-1]
    length, taper = max(samples, _SHORTEST_FFT), np.hanning(samples + 2)[1:-1].astype(np.float32)
    spectra = fft.rfft((windows - windows.mean(-1, keepdims=True)) * taper, length)

    def within(band: tuple[float, float]) -> NDArray[np.complex64]:
        first, last = (int(np.ceil(hz * length / SFREQ)) for hz in band)
        return spectra[..., first:last]

    def level(power: Values) -> Values:
        return np.median(decibels(power / (taper @ taper)), axis=1)

    powers = {name: _power(within(band)) for name, band in BANDS.items()}
    measures = spectrum_measures({name: level(power) for name, power in powers.items()})
    sizes = decibels(np.mean([powers[name] for name in _OF_THE_AMPLITUDE[1:]], axis=0))
    measures[LARGEST] = sizes.max(1) - np.median(sizes, 1)
    measures[WHICH_LARGEST] = sizes.argmax(1).astype(float)
    drift, beside = (
        np.maximum(level(power), measures[AMPLITUDE] + _NO_DRIFT_DB)
        for power in ((windows @ taper) ** 2, _power(within(_BESIDE_DRIFT_HZ)))
    )
    measures[DRIFT] = drift - beside
    if windows.shape[1] > 1:
        # As real numbers, whose products are the covariances within the band.
        fast = np.ascontiguousarray(within(_COUPLING_HZ), np.complex64).view(np.float32)
        fast = fast.astype(float)
        correlations = _correlations(fast @ fast.swapaxes(1, 2))
        measures[CORRELATION] = correlation_measure(correlations)
        if len(sites) >= FEWEST_WITH_NEIGHBOURS:
            # How much more alike neighbours are than any two sites. In a wrong order, no more.
            near = correlations[:, range(len(sites)), _nearest(tuple(sites))].mean(1)
            anywhere = _pairs(correlations).mean(1)
            measures[NEIGHBOURS] = decibels(1.01 - anywhere) - decibels(1.01 - near)
        share = decibels(_power(fast.mean(1))) - decibels(_power(fast).mean(1))
        measures[COMMON] = np.maximum(share, _NO_COMMON_DB)
    return measures


def spectrum_measures(levels: Mapping[str, Values]) -> Measures:
    """Turn the levels of bands into an amplitude, and each band's level above that."""
    lowest = np.max([*levels.values()], axis=0) - _RANGE_DB
    amplitude = np.mean([np.maximum(levels[name], lowest) for name in _OF_THE_AMPLITUDE], axis=0)
    shape = {name: np.maximum(level - amplitude, _ABSENT_DB) for name, level in levels.items()}
    return {AMPLITUDE: amplitude, **shape}


def correlation_measure(correlations: Values) -> Values:
    """Measure how alike the sites are. The 0.1 steadies it where they are unrelated."""
    return decibels(np.abs(_pairs(correlations)).mean(1) + 0.1)


def _correlations(covariances: Values) -> Values:
    sizes = np.sqrt(covariances.diagonal(axis1=1, axis2=2)) + 1e-12
    return covariances / (sizes[:, :, None] * sizes[:, None])


def _pairs(matrices: Values) -> Values:
    return matrices[:, *np.triu_indices(matrices.shape[1], 1)]


@lru_cache(64)
def _nearest(sites: tuple[str, ...]) -> NDArray[np.intp]:
    points = np.array([cap_positions(NAMED_HEAD)[site] for site in sites])
    return np.linalg.norm(points[:, None] - points, axis=2).argsort(1)[:, 1]


def decibels(power: Values) -> Values:
    return 10 * np.log10(power + 1e-12)


def _power(values: NDArray[np.inexact]) -> Values:
    return (np.abs(values) ** 2).mean(-1)
