"""Resampling to 200 Hz, then one zero-phase FFT convolution with MNE's FIR taps.

Both work on a stream of blocks, so memory does not grow with a recording's length.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache

import mne
import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import firwin, sosfreqz

from brainpro.config.preprocessing import Filter
from brainpro.datasets.readers.source import Block
from brainpro_core.template import SFREQ

# soxr's pass band is flat up to 91% of the lower of the two Nyquist frequencies.
HIGHEST_SHARE_OF_RATE = 0.45
PAD_SECONDS = 1
# Keeps the pass band flat, and whatever would alias into it 90 dB down.
DECIMATOR_SHARPNESS = 400
# An FFT this many times as long as the taps wastes little on its overlap.
FFT_TAPS = 4


def low_pass_for(band: Filter | None, sfreq: float) -> float:
    return min(band.high if band else HIGHEST_SHARE_OF_RATE * SFREQ, HIGHEST_SHARE_OF_RATE * sfreq)


def resampled_length(n_times: int, sfreq: float) -> int:
    return round(n_times * SFREQ / sfreq)


def resample_and_filter(
    blocks: Iterable[Block], n_times: int, sfreq: float, band: Filter | None, mains: int | None
) -> Iterator[Block]:
    """Process one gapless, finite stretch in (channel, time) blocks. Sample 0 keeps its time."""
    length, high = resampled_length(n_times, sfreq), low_pass_for(band, sfreq)
    blocks = _without_offset(blocks) if band else blocks
    if sfreq != SFREQ:
        # Resampling takes the signal to be zero outside. Cutting this padding off shifts nothing.
        pad = padding_to_grid(0, PAD_SECONDS, sfreq, decimals=9)
        start = resampled_length(pad, sfreq)
        if sfreq % SFREQ:
            blocks = _resampled(_padded(blocks, pad), sfreq)
        else:
            blocks = _decimated(_padded(blocks, pad), round(sfreq / SFREQ), high)
        blocks = between(blocks, start, start + length)
    if not band:
        return iter(blocks)
    taps = _taps(band.low, high, mains if band.notch else None)
    return _convolved(_padded(blocks, len(taps) // 2), taps, length)


def band_passed(
    blocks: Iterable[Block], n_times: int, low: float | None, high: float | None, method: str
) -> Iterator[Block]:
    """Filter a stretch at 200 Hz as MNE's `filter(low, high, method=method)` does."""
    taps = _band_taps(low, high, method)
    return _convolved(_padded(blocks, len(taps) // 2), taps, n_times)


def reach_of(
    low: float | None, high: float | None, mains: int | None, method: str = "fir"
) -> float:
    """Return how many seconds of signal a filter needs on either side of a sample."""
    return len(_taps(low, high, mains) if mains else _band_taps(low, high, method)) // 2 / SFREQ


def _band_taps(low: float | None, high: float | None, method: str) -> NDArray[np.float32]:
    return _butterworth_taps(low, high) if method == "iir" else _taps(low, high, None)


@cache
def _butterworth_taps(low: float | None, high: float | None) -> NDArray[np.float32]:
    """Return the response of MNE's IIR filter, forwards and backwards, until it dies down."""
    design = mne.filter.create_filter(None, SFREQ, low, high, method="iir", verbose="error")
    length = 4 * design["padlen"] + 1
    gain = np.abs(sosfreqz(design["sos"], 2 * np.pi * fft.rfftfreq(length))[1]) ** 2
    return fft.fftshift(fft.irfft(gain, length)).astype(np.float32)


def _without_offset(blocks: Iterable[Block]) -> Iterator[Block]:
    """Subtract the first sample, as float32 is too coarse to filter out many millivolts."""
    offset = None
    for block in blocks:
        offset = block[:, :1].copy() if offset is None else offset
        yield block - offset


def padding_to_grid(onset: float, seconds: float, sfreq: float, decimals: int = 4) -> int:
    """Return the fewest samples, of at least `seconds`, from `onset` back to the 200 Hz grid."""
    lengths = np.arange(round(seconds * sfreq), round((seconds + 1) * sfreq) + 1)
    starts = (onset - lengths / sfreq) * SFREQ
    return int(lengths[np.abs(starts - starts.round()).round(decimals).argmin()])


def _padded(blocks: Iterable[Block], width: int) -> Iterator[Block]:
    """Extend both ends by one odd reflection, as MNE does, and then by the mean."""
    recent: list[Block] = []  # the fewest last blocks that are longer than `width`
    held, has_begun = 0, False
    for block in blocks:
        recent.append(block)
        held += block.shape[1]
        if has_begun:
            yield block
        elif has_begun := held > width:
            yield _reflected(np.concatenate(recent, axis=1), width, 0)
        while held - recent[0].shape[1] > width:
            held -= recent.pop(0).shape[1]
    end = np.concatenate(recent, axis=1)
    if has_begun:
        yield _reflected(end, 0, width)[:, held:]
    else:  # reflecting again and again would make a ramp of any difference between the ends
        once = _reflected(end, held - 1, held - 1)
        level = end.mean(1, keepdims=True)
        yield np.pad(once - level, ((0, 0), (width - held + 1,) * 2)) + level


def _reflected(block: Block, before: int, after: int) -> Block:
    return np.pad(block, ((0, 0), (before, after)), mode="reflect", reflect_type="odd")


def _resampled(blocks: Iterable[Block], sfreq: float) -> Iterator[Block]:
    streams: list[soxr.ResampleStream] = []  # one for each channel spares interleaving them
    for block in blocks:
        streams = streams or [soxr.ResampleStream(sfreq, SFREQ, 1) for _ in block]
        yield np.stack([s.resample_chunk(row) for s, row in zip(streams, block, strict=True)])
    yield np.stack([s.resample_chunk(np.empty(0, np.float32), last=True) for s in streams])


def _decimated(blocks: Iterable[Block], factor: int, flat_hz: float) -> Iterator[Block]:
    """Resample from a multiple of 200 Hz by a matrix product, in half of soxr's time."""
    matrix = _decimator(factor, flat_hz)
    step, outputs = len(matrix), matrix.shape[1] // 2
    rest = None
    for block in blocks:
        if rest is None:  # zeros before the padding, so that sample 0 keeps its time
            rest = np.zeros((len(block), step // 2), np.float32)
        rest = np.concatenate([rest, block], axis=1)
        if (steps := rest.shape[1] // step) > 1:
            halves = rest[:, : steps * step].reshape(len(block), steps, step) @ matrix
            yield (halves[:, :-1, :outputs] + halves[:, 1:, outputs:]).reshape(len(block), -1)
            rest = rest[:, (steps - 1) * step :]


@cache
def _decimator(factor: int, flat_hz: float) -> Block:
    """Return low-pass taps for each output of a step, their two halves side by side."""
    outputs = 2 * math.ceil(DECIMATOR_SHARPNESS / (SFREQ / 2 - flat_hz))
    taps = firwin(outputs * factor + 1, 1 / factor, window=("kaiser", 9))
    matrix = np.zeros((2 * outputs * factor, outputs), np.float32)
    for output in range(outputs):
        matrix[factor * output : factor * output + len(taps), output] = taps
    return np.hstack(np.split(matrix, 2))


def between(blocks: Iterable[Block], start: int, stop: int) -> Iterator[Block]:
    at = 0
    for block in blocks:
        if (part := block[:, max(start - at, 0) : max(stop - at, 0)]).size:
            yield part
        at += block.shape[1]


def _convolved(blocks: Iterable[Block], taps: NDArray[np.float32], length: int) -> Iterator[Block]:
    """Convolve by overlap-save. The blocks hold `length` samples and the padding."""
    overlap = len(taps) - 1
    size = fft.next_fast_len(min(FFT_TAPS * max(overlap, 2048), length + overlap), real=True)
    response = fft.rfft(taps, size)
    waiting: list[Block] = []
    held = 0
    for block in blocks:
        waiting.append(block)
        held += block.shape[1]
        while length and held >= (needed := min(size, length + overlap)):
            signal = waiting[0] if len(waiting) == 1 else np.concatenate(waiting, axis=1)
            spectrum = fft.rfft(signal[:, :needed], size)
            spectrum *= response
            yield fft.irfft(spectrum, size, overwrite_x=True)[:, overlap:needed]
            done = needed - overlap
            waiting, held, length = [signal[:, done:]], held - done, length - done


@cache
def _taps(low: float | None, high: float | None, mains: int | None) -> NDArray[np.float32]:
    taps = mne.filter.create_filter(None, SFREQ, low, high, verbose="error")
    if mains:
        # The stop band of `mne.filter.notch_filter`. Harmonics lie above the low-pass.
        edge = mains / 400 + 0.5
        widths = {"l_trans_bandwidth": 0.5, "h_trans_bandwidth": 0.5}
        stop_band = (mains + edge, mains - edge)
        notch = mne.filter.create_filter(None, SFREQ, *stop_band, **widths, verbose="error")
        taps = np.convolve(taps, notch)
    return taps.astype(np.float32)
