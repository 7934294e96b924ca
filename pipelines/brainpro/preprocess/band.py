"""The band that a recording had been filtered to before it came to us."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy import fft

from brainpro.datasets.readers.source import Source
from brainpro.preprocess.filtering import low_pass_for

EXCERPT_SECONDS = 4
MOST_CHANNELS = 16
SAME_HIGH_PASS, SAME_LOW_PASS = 1.25, 1.05  # ratios within which cut-offs count as one
# A filter leaves its stop band at most this share of the power. Unfiltered EEG has more.
_STOPPED = 0.03
# MNE's FIR low-pass is 53 dB down from 1.25 times its cut-off. Its Butterworth is about 30.
_SHEER = 10**-4.6


class Band(NamedTuple):
    """A pass band in Hz. `method` is that of the MNE filter which it resembles."""

    low: float
    high: float
    method: Literal["fir", "iir"] = "fir"


def recorded_band(source: Source) -> Band:
    """Return the band that the header states, without any cut-off that the signal refutes.

    MNE reports the narrowest filter of any channel, such as an EMG's, and headers can be wrong.
    """
    low, high = source.highpass, source.lowpass
    if not 0 < low < high or shows_high_pass(source, low) is False:
        low = 0.0
    if not 0 < high < source.sfreq / 2 or shows_low_pass(source, high) is False:
        return Band(low, math.inf)
    is_sheer = _is_below(_SHEER, source, high, (0.6, 1.0), (1.25, 1.35))
    return Band(low, high, "iir" if is_sheer is False else "fir")


def present_band(source: Source) -> Band:
    """Return the recorded band, as far as the sampling rate and our own 200 Hz can hold it."""
    band = recorded_band(source)
    return band._replace(high=min(band.high, low_pass_for(None, source.sfreq)))


def shows_high_pass(source: Source, hz: float) -> bool | None:
    """Return whether the signal is as such a filter leaves it, or None if one cannot tell."""
    return _is_below(_STOPPED, source, hz, (1.0, 1.5), (0.25, 0.5))


def shows_low_pass(source: Source, hz: float) -> bool | None:
    return _is_below(_STOPPED, source, hz, (0.6, 1.0), (1.3, 1.5))


def _is_below(
    limit: float, source: Source, cut_off: float, *shares: tuple[float, float]
) -> bool | None:
    """Compare the power in the stop band and the pass band, given as `shares` of the cut-off."""
    start, stop, _ = max(source.segments, key=lambda each: each.stop - each.start)
    length = min(stop - start, round(EXCERPT_SECONDS * source.sfreq))
    names = [name for name in source.names if name not in source.unusable]
    hz = fft.rfftfreq(length, 1 / source.sfreq)
    passed, stopped = ((hz >= cut_off * a) & (hz <= cut_off * b) for a, b in shares)
    # The taper smears each frequency over two bins on either side.
    if not names or not stopped.any() or cut_off * length / source.sfreq < 12:
        return None
    start += (stop - start - length) // 2
    signal = source.read(names[:: -(-len(names) // MOST_CHANNELS)], start, start + length)
    with np.errstate(all="ignore"):
        tapered = (signal - signal.mean(1, keepdims=True)) * np.hanning(length)
        power = np.abs(fft.rfft(tapered)) ** 2
        ratios = np.median(power[:, stopped], 1) / np.median(power[:, passed], 1)
    ratios = ratios[np.isfinite(ratios)]
    return bool(np.median(ratios) <= limit) if len(ratios) else None
