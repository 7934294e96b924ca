"""Resampling to 200 Hz with soxr, then one zero-phase FFT convolution with MNE's FIR taps."""

from functools import cache

import mne
import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.signal import oaconvolve

from brainpro.config.cut import Filter
from brainpro_core.template import SFREQ

# soxr's pass band is flat up to 91% of the lower of the two Nyquist frequencies.
HIGHEST_SHARE_OF_RATE = 0.45
PAD_SECONDS = 1


def low_pass_for(band: Filter, sfreq: float) -> float:
    return min(band.high, HIGHEST_SHARE_OF_RATE * sfreq)


def resample_and_filter(
    signal: NDArray[np.float64], sfreq: float, band: Filter, mains: int | None
) -> NDArray[np.float32]:
    """One gapless, finite (channel, time) stretch. Sample 0 keeps its time."""
    taps = _taps(band.low, low_pass_for(band, sfreq), mains if band.notch else None)
    filtered = []
    for channel in signal:
        # No FIR filter stops an offset of many millivolts well enough, nor does float32 hold it.
        resampled = _resample(channel - channel.mean(), sfreq).astype(np.float32)
        padded = np.pad(resampled, len(taps) // 2, mode="reflect", reflect_type="odd")
        filtered.append(oaconvolve(padded, taps, mode="valid"))
    return np.stack(filtered)


def _resample(channel: NDArray[np.float64], sfreq: float) -> NDArray[np.float64]:
    if sfreq == SFREQ:
        return channel
    # soxr takes the signal to be zero outside, so pad it: by a whole number of new samples, or as
    # nearly as the rate allows, so that cutting the padding off shifts nothing.
    lengths = np.arange(round(sfreq * PAD_SECONDS), round(sfreq * (PAD_SECONDS + 1)) + 1)
    new_lengths = lengths * SFREQ / sfreq
    best = np.abs(new_lengths - new_lengths.round()).round(9).argmin()
    padded = np.pad(channel, lengths[best], mode="reflect", reflect_type="odd")
    start = round(new_lengths[best])
    return soxr.resample(padded, sfreq, SFREQ)[start : start + round(len(channel) * SFREQ / sfreq)]


@cache
def _taps(low: float, high: float, mains: int | None) -> NDArray[np.float32]:
    taps = mne.filter.create_filter(None, SFREQ, low, high, verbose="error")
    if mains:
        # The stop band of `mne.filter.notch_filter`. Harmonics lie above the low-pass.
        edge = mains / 400 + 0.5
        notch = mne.filter.create_filter(
            None,
            SFREQ,
            mains + edge,
            mains - edge,
            l_trans_bandwidth=0.5,
            h_trans_bandwidth=0.5,
            verbose="error",
        )
        taps = np.convolve(taps, notch)
    return taps.astype(np.float32)
