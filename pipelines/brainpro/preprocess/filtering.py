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
    # soxr takes the signal to be zero outside. Without the line through both ends, it nearly is.
    slope = (channel[-1] - channel[0]) / (len(channel) - 1)
    resampled = soxr.resample(channel - channel[0] - slope * np.arange(len(channel)), sfreq, SFREQ)
    return resampled + channel[0] + slope * np.arange(len(resampled)) * sfreq / SFREQ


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
