"""Removing drift and hum from a window, with no sample from outside it."""

import math
from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from brainpro.datasets.readers.source import Block
from brainpro_core.template import SFREQ

# Both go, so that no answer depends on which one a few seconds of signal seem to have.
MAINS_HZ = (50, 60)
STRAY_HZ = 0.5  # how far the hum may lie from them, since a headset's clock can be 1% off
EDGE_SAMPLES = 6
LOW_PASS_HZ, REACH_SAMPLES, KAISER_BETA = 70, 6, 5


def detrended(window: Block, late: float = 0) -> Block:
    """Subtract the hum and the straight line that fit each row of a (site, time) window best.

    The result starts `late` samples into the window, from -0.5 to 0.5. Its first and last few
    samples mirror their neighbours, since resampling made them from signal outside the window.
    """
    edge = min(EDGE_SAMPLES, window.shape[1] // 10)
    hum, fit, line = _bases(window.shape[1], edge)
    signal = window - window[:, edge, None]  # float32 is too coarse to fit beside many millivolts
    signal = correlate1d(signal, _low_pass(late), mode="nearest")[:, edge:-edge]
    signal -= np.diff(signal, 2) @ fit @ hum
    signal -= signal @ line.T @ line
    return np.pad(signal, ((0, 0), (edge, edge)), "reflect")


def _low_pass(late: float) -> NDArray[np.float64]:
    """Return taps that read a signal `late` samples on, without the ringing of the resampler."""
    places = np.arange(-REACH_SAMPLES, REACH_SAMPLES + 1) - late
    taper = np.i0(KAISER_BETA * np.sqrt(1 - (places / (REACH_SAMPLES + 0.5)) ** 2)) - 1
    taps = np.sinc(2 * LOW_PASS_HZ / SFREQ * places) * taper
    return taps / taps.sum()


@cache
def _bases(whole: int, edge: int) -> tuple[NDArray[np.float32], ...]:
    """Return the waves that make up hum, the matrix that fits them, and the straight lines."""
    samples = whole - 2 * edge
    seconds, span = np.arange(samples) / SFREQ, np.linspace(-1, 1, samples)
    envelopes = legvander(span, 1 + math.ceil(math.pi * STRAY_HZ * samples / SFREQ)).T
    phases = [2 * math.pi * hz * seconds for hz in MAINS_HZ]
    hum = np.vstack([envelopes * wave(each) for each in phases for wave in (np.cos, np.sin)])
    # Second differences hold little of the large slow waves, which would otherwise pass for hum.
    fit = np.linalg.pinv(np.diff(hum, 2), 1e-4)
    line = np.linalg.qr(legvander(span, 1))[0].T
    return tuple(each.astype(np.float32) for each in (hum, fit, line))
