"""A recording's signature: the times at which 17 Hz power peaks between pairs of its sites.

A difference of two sites has no reference, every usual filter passes the band, and the intervals
between peaks are the same wherever a copy begins. No amplitude or phase is kept.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from brainpro.datasets.readers.source import Block
from brainpro.preprocess.spans import Mask
from brainpro.store.signatures import TICKS_PER_SECOND, Ticks, encode
from brainpro_core.template import SITES

# Stored signatures match only those made with the same values, so a change needs a new version.
N_SITES = 5
# Those that most caps have come first. Far apart, so that unequal gains change a difference little.
_PREFERRED = "C3 C4 O1 F4 Pz F3 O2 Fz P3 P4 Cz T7 T8 P7 P8 F7 F8 Fp1 Fp2".split()  # noqa: SIM905
_RANKED = list(dict.fromkeys([*_PREFERRED, *SITES]))
CENTRE_HZ = 17.0
WAVELET_SECONDS = 0.625
POWER_HZ = 64  # about the rate at which power is computed
ALONE_SECONDS = 0.2  # a peak is the highest within this time on either side
# Peaks are larger than what rounding makes of a tone: in µV, and in the file's own steps.
LEAST_MICROVOLTS, LEAST_STEPS = 0.003, 0.25
_SAMPLES_FOR_STEP = 512  # of each block
# Five peaks at equal steps are periodic. A step may span this many peaks.
PERIODIC_RUN, PERIODIC_LAGS, PERIODIC_TICKS = 5, 12, 2
# A peak is a machine's if this share of its neighbours is periodic, or if their sizes vary less
# than this, as the mean step in their logarithm.
NEIGHBOURS, MOST_PERIODIC, LEAST_VARIATION = 25, 0.3, 0.15
SECONDS_AT_ONCE, PEAKS_AT_ONCE = 60, 2**15
_PAIRS_APART = 2**32  # ticks, which puts all pairs on one time line


class Signature:
    """Builds a signature from a recording's blocks, keeping little more than the peaks."""

    def __init__(self, sites: Sequence[str], sfreq: float) -> None:
        chosen = sorted(sites, key=_RANKED.index)[:N_SITES]
        self._rows = [sites.index(site) for site in chosen]
        # Two sites also go alone, which survives a gain for each channel, if the reference stays.
        alone = [(row, row) for row in range(min(len(chosen), 2))]
        self._pairs = [*combinations(range(len(chosen)), 2), *alone]
        self._names = [(chosen[one], chosen[other]) for one, other in self._pairs]
        self._hop = max(round(sfreq / POWER_HZ), 1)
        self._rate, self._matrix = sfreq / self._hop, _wavelets(sfreq, self._hop)
        self._rest = np.empty((len(chosen), 0), np.float32)
        self._power: list[Block] = []
        self._first = self._settled = 0  # frames: where `_power` begins, and where peaks may
        self._peaks: Ticks = np.empty(0, np.int64)  # not yet sifted
        self._sizes = np.empty(0)
        self._tracks = [[np.empty(0, np.uint32)] for _ in self._pairs]
        self._steps = np.full(len(chosen), np.inf, np.float32)  # between two values of a site

    def see(self, block: Block) -> None:
        gaps = np.diff(np.sort(block[self._rows, :_SAMPLES_FOR_STEP]))
        self._steps = np.minimum(self._steps, gaps.min(1, where=gaps > 0, initial=np.inf))
        rest = np.concatenate([self._rest, block[self._rows]], axis=1)
        step, frames = len(self._matrix), self._matrix.shape[1] // 4
        if (steps := rest.shape[1] // step) > 1:
            halves = rest[:, : steps * step].reshape(-1, step) @ self._matrix
            halves = halves.reshape(len(rest), steps, 2, 2 * frames)
            waves = halves[:, :-1, 0] + halves[:, 1:, 1]
            sites = waves.reshape(len(rest), -1)
            squares = np.stack([sites[a] - (sites[b] if a != b else 0) for a, b in self._pairs])
            squares *= squares
            self._power.append(squares[:, ::2] + squares[:, 1::2])
            rest = rest[:, (steps - 1) * step :]
        self._rest = rest
        if sum(each.shape[1] for each in self._power) > SECONDS_AT_ONCE * self._rate:
            self._find_peaks(is_last=False)
            if len(self._peaks) > PEAKS_AT_ONCE:
                self._sift()

    def encoded(self) -> bytes:
        if self._power:
            self._find_peaks(is_last=True)
            self._sift()
        tracks = (np.concatenate(parts, dtype=np.int64) for parts in self._tracks)
        return encode(zip(self._names, tracks, strict=True))

    def _sift(self) -> None:
        """Add the natural ones of the waiting peaks to their tracks."""
        order = self._peaks.argsort()
        peaks, sizes = self._peaks[order], self._sizes[order]
        steps = np.nan_to_num(self._steps, posinf=0)[self._pairs].max(1)
        least = np.maximum(LEAST_STEPS * steps, LEAST_MICROVOLTS)[peaks // _PAIRS_APART]
        pair, ticks = np.divmod(peaks[_are_natural(peaks, sizes, sizes > least)], _PAIRS_APART)
        for row, parts in enumerate(self._tracks):
            parts.append(ticks[pair == row].astype(np.uint32))
        self._peaks, self._sizes = peaks[:0], sizes[:0]

    def _find_peaks(self, is_last: bool) -> None:
        """Collect peaks. Those near the end wait for later frames, which may hold higher ones."""
        power, reach = np.concatenate(self._power, axis=1), ALONE_SECONDS * self._rate
        margin = int(reach) + 3
        end = self._first + power.shape[1] - (0 if is_last else margin)
        inner = power[:, 1:-1]
        pair, at = np.nonzero((inner > power[:, :-2]) & (inner >= power[:, 2:]))
        # A parabola through three frames frees a peak's time and height from the file's rate.
        with np.errstate(all="ignore"):
            before, top, after = (np.log(power[pair, at + n], dtype=float) for n in range(3))
            shift = (after - before) / (2 * (2 * top - before - after))
            height = top + shift * (after - before) / 4
        frame = self._first + at + 1
        ticks = pair * _PAIRS_APART + (frame + shift) * (TICKS_PER_SECOND / self._rate)
        kept = np.isfinite(ticks)
        for lag in range(1, margin // 2 + 1):
            near = ticks[lag:] - ticks[:-lag] < ALONE_SECONDS * TICKS_PER_SECOND
            rises = height[lag:] > height[:-lag]
            kept[:-lag] &= ~(near & rises)
            kept[lag:] &= ~(near & ~rises)
            if not near.any():
                break
        kept &= (frame >= self._settled) & (frame < end)
        self._peaks = np.append(self._peaks, np.rint(ticks[kept]).astype(np.int64) + 1)
        self._sizes = np.append(self._sizes, np.exp(top[kept] / 2))
        self._power, self._first, self._settled = [power[:, -2 * margin :]], end - margin, end


@cache
def _wavelets(sfreq: float, hop: int) -> NDArray[np.float32]:
    """Return a complex wavelet for each frame of a step, its two halves side by side."""
    half = int(WAVELET_SECONDS * sfreq / 2)
    times = np.arange(-half, half + 1) / sfreq
    window = np.cos(np.pi * times / WAVELET_SECONDS) ** 4
    wave = window * np.exp(2j * np.pi * CENTRE_HZ * times)
    wave = (wave - window * wave.sum() / window.sum()) / window.sum()  # deaf to any offset
    frames = -(-len(wave) // hop)
    matrix = np.zeros((2 * frames * hop, frames), np.complex64)
    for frame in range(frames):
        matrix[frame * hop : frame * hop + len(wave), frame] = wave
    return np.hstack(np.split(matrix.view(np.float32), 2))


def _are_natural(ticks: Ticks, sizes: NDArray[np.float64], large: Mask) -> Mask:
    """Return False for peaks of test signals, stimulators and joins, which many files share."""
    periodic, logs = _are_periodic(ticks), np.log(sizes)
    variation = np.abs(np.diff(logs, prepend=logs[:1])).clip(max=1)
    is_varied = uniform_filter1d(variation, NEIGHBOURS) > LEAST_VARIATION
    is_irregular = uniform_filter1d(periodic, NEIGHBOURS, output=float) < MOST_PERIODIC
    # Where most are too small, the others are only the largest of the rounding.
    is_signal = uniform_filter1d(large, NEIGHBOURS, output=float) > 0.5
    return is_varied & is_irregular & is_signal


def _are_periodic(ticks: Ticks) -> Mask:
    periodic = np.zeros(len(ticks), bool)
    for lag in range(1, PERIODIC_LAGS + 1):
        first = np.arange(len(ticks) - lag)
        runs = [first, first + lag]
        while len(runs) < PERIODIC_RUN and len(runs[0]):
            due = 2 * ticks[runs[-1]] - ticks[runs[-2]]
            nearest = ticks.searchsorted(due - PERIODIC_TICKS).clip(max=len(ticks) - 1)
            goes_on = np.abs(ticks[nearest] - due) <= PERIODIC_TICKS
            runs = [each[goes_on] for each in (*runs, nearest)]
        periodic[np.concatenate(runs)] = True
    return periodic
