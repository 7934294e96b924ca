"""Removing drift and hum from a window, with no sample from outside it."""

import math
from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from brainpro.datasets.readers.source import Block
from brainpro_core.template import SFREQ

# Both go, so that no answer depends on which one a few seconds of signal seem to have.
MAINS_HZ = (50, 60)
STRAY_HZ = 0.5  # how far the hum may lie from them, since a headset's clock can be 1% off


def detrended(window: Block) -> Block:
    """Subtract the hum and the straight line that fit each row of a (site, time) window best."""
    hum, fit, line = _bases(window.shape[1])
    signal = window - window[:, :1]  # float32 is too coarse to fit beside many millivolts
    signal -= np.diff(signal, 2) @ fit @ hum
    signal -= signal @ line.T @ line
    return signal


@cache
def _bases(samples: int) -> tuple[NDArray[np.float32], ...]:
    """Return the waves that make up hum, the matrix that fits them, and the straight lines."""
    seconds, span = np.arange(samples) / SFREQ, np.linspace(-1, 1, samples)
    envelopes = legvander(span, 1 + math.ceil(math.pi * STRAY_HZ * samples / SFREQ)).T
    phases = [2 * math.pi * hz * seconds for hz in MAINS_HZ]
    hum = np.vstack([envelopes * wave(each) for each in phases for wave in (np.cos, np.sin)])
    # Second differences hold little of the large slow waves, which would otherwise pass for hum.
    fit = np.linalg.pinv(np.diff(hum, 2), 1e-4)
    line = np.linalg.qr(legvander(span, 1))[0].T
    return tuple(each.astype(np.float32) for each in (hum, fit, line))
