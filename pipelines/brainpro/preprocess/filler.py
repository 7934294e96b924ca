"""Finding the values that recorders and converters write in place of lost samples.

Zeros and held values are judged against the signal itself, so before the unit is known too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from brainpro.datasets.readers.source import Block
from brainpro.preprocess.spans import Mask, runs

# No signal stands still on all electrodes for this long, and for this many values.
MIN_HELD_SECONDS, MIN_HELD_VALUES = 0.02, 16
# Rounding to a file's steps leaves a zero within this share of its channel's range.
ZERO = 1e-3
# How far filler lies from both of its neighbours, in usual steps from sample to sample. Less is
# enough where all electrodes have one value. A leap is a fault wherever it leads.
FAR, FAR_TOGETHER, LEAP = 25, 5, 500
LEAP_MICROVOLTS = 2000
# Beside a gap, a sample is astray if it is this many times as far from the level as any later one.
ASTRAY, ASTRAY_MICROVOLTS = 3, 100
_SAMPLED = 512


def held_samples(sfreq: float, n_channels: int) -> int:
    return max(round(MIN_HELD_SECONDS * sfreq), 1 + -(-MIN_HELD_VALUES // n_channels))


def may_hold_filler(block: Block, repeats: Mask, lowest: Block, highest: Block) -> bool:
    """Rule out most blocks quickly. `repeats` is true where a value equals the one before."""
    near = ZERO * (highest - lowest)
    return bool(
        repeats.all(0).any()
        or _ends_at_zero(lowest, highest).any()
        or _all_zero(block, near).any()
        or _all_equal(block).any()
        or _may_leap(block, repeats, lowest, highest)
    )


def filler_in(block: Block, sfreq: float) -> Mask:
    """Return which of the (channel, time) values stand for lost samples."""
    lowest, highest = np.fmin.reduce(block, 1), np.fmax.reduce(block, 1)
    near = ZERO * (highest - lowest)
    is_new = np.append(True, (block[:, 1:] != block[:, :-1]).any(0))
    starts = np.flatnonzero(is_new)
    stops = np.append(starts[1:], block.shape[1])
    lengths, (least, steps) = stops - starts, _usual_steps(block, starts)

    is_zero, is_equal = _all_zero(block, near)[starts], _all_equal(block)[starts]
    is_equal &= 2 * is_equal.sum() <= len(starts)  # or the channels are copies of each other
    is_alike, repeated = is_zero | is_equal, lengths[lengths > 1]
    # Some apps repeat each sample until the next arrives.
    longest_usual = 4 * np.median(repeated) if 10 * len(repeated) > len(starts) > 20 else 1
    is_filler = (lengths >= held_samples(sfreq, len(block))) & (lengths > longest_usual)
    # A signal that mostly moves by its file's smallest step does stand still at times.
    is_filler &= 2 * (steps < 1.5 * least).sum() <= len(block)
    doubtful = np.flatnonzero(~is_filler & (is_alike | (lengths > 1)))
    distances = np.fmax.reduce(_jumps(block, starts[doubtful], stops[doubtful]) / steps[:, None])
    # MNE's high-pass leaves a zero at both ends of what it filtered, and that is no loss.
    is_alike &= (lengths > 1) | ((starts > 0) & (stops < block.shape[1]))
    far = np.where(is_alike[doubtful], max(FAR / len(block), FAR_TOGETHER), FAR)
    is_filler[doubtful] = distances > far
    found = np.tile(np.repeat(is_filler, lengths), (len(block), 1))

    # In one channel alone: a zero, or an extreme that is held, as an amplifier's rail is.
    # A burst of muscle may pass through zero as steeply, but not from an offset.
    levels = np.median(np.nan_to_num(block[:, starts[:: len(starts) // _SAMPLED + 1]]), axis=1)
    zeros = np.abs(block) <= np.where(np.abs(levels) > FAR * steps / 2, near, -1)[:, None]
    extremes = [(block == end[:, None], 2) for end in (lowest, highest)]
    for flags, shortest in [(zeros, 1), *extremes]:
        rows, firsts, lasts = runs(flags).T
        is_far = _jumps(block, firsts, lasts, rows) > FAR * steps[rows]
        for row, first, last in np.c_[rows, firsts, lasts][is_far & (lasts - firsts >= shortest)]:
            found[row, first:last] = True
    # Any other leap that no signal makes. It is not known which side is the wrong one.
    is_leap = np.abs(np.diff(block)) > np.maximum(LEAP * steps[:, None], LEAP_MICROVOLTS)
    found[:, 1:] |= is_leap & ~found[:, 1:] & ~found[:, :-1]
    return found


def ends_in_filler(tail: Block) -> bool:
    """Return whether most channels leap at the last sample, as they do to a record's padding."""
    steps = np.abs(np.diff(tail))
    return bool(
        min(steps.shape) > 2 and 2 * (steps[:, -1] > 10 * steps[:, :-1].max(1)).sum() > len(tail)
    )


def n_astray(signal: Block) -> int:
    """Count the first samples after a gap that are still on their way back to the level."""
    first, later = np.array_split(signal, [signal.shape[1] // 4], axis=1)
    level = np.median(later, axis=1, keepdims=True)
    usual = np.abs(later - level).max(1, keepdims=True)
    is_astray = (np.abs(first - level) > np.maximum(ASTRAY * usual, ASTRAY_MICROVOLTS)).any(0)
    return int(np.flatnonzero(is_astray).max(initial=-1)) + 1


def _may_leap(block: Block, repeats: Mask, lowest: Block, highest: Block) -> bool:
    """Return whether a channel may step far to an extreme that it holds, or leap anywhere."""
    rows, at = np.divmod(np.flatnonzero(repeats), repeats.shape[1])
    values = block[rows, at]
    is_extreme = (values == lowest[rows]) | (values == highest[rows])
    rows, at = rows[is_extreme], at[is_extreme]
    usual = np.abs(np.diff(block[rows, :32])).sum(1) / 32 / 2
    is_far = np.abs(block[rows, at] - block[rows, np.maximum(at - 2, 0)]) > FAR * usual
    leaps = np.abs(np.diff(block[highest - lowest > LEAP_MICROVOLTS])) > LEAP_MICROVOLTS
    return bool(is_far.any() or leaps.any())


def _ends_at_zero(lowest: Block, highest: Block) -> Mask:
    """Return which channels have zero as an extreme, as a zero beside an offset would be."""
    return np.minimum(np.abs(lowest), np.abs(highest)) < ZERO * (highest - lowest)


def _all_zero(block: Block, near: Block) -> Mask:
    flags = np.abs(block[0]) <= near[0]
    flags[flags] = (np.abs(block[:, flags]) <= near[:, None]).all(0)
    return flags


def _all_equal(block: Block) -> Mask:
    flags = (block[0] == block[-1]) & (len(block) > 2)
    flags[flags] = (block[:, flags] == block[0, flags]).all(0)
    return flags


def _usual_steps(block: Block, starts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each channel's least and median change, or infinity if it has none."""
    at = starts[1 :: len(starts) // _SAMPLED + 1]
    steps = np.abs(block[:, at] - block[:, at - 1])
    ordered = np.sort(np.where(steps > 0, steps, np.inf).astype(float))
    ordered = np.pad(ordered, ((0, 0), (0, 1)), constant_values=np.inf)
    medians = ordered[np.arange(len(block)), np.isfinite(ordered).sum(1) // 2]
    return np.array([ordered[:, 0], medians])


def _jumps(
    block: Block, starts: NDArray[np.int64], stops: NDArray[np.int64], rows: Any = slice(None)
) -> Block:
    """Return the smaller of the steps into and out of each run, in all rows or in its own."""
    last = block.shape[1] - 1
    into = np.abs(block[rows, starts] - block[rows, starts - 1])
    out = np.abs(block[rows, np.minimum(stops, last)] - block[rows, stops - 1])
    return np.fmin(np.where(starts > 0, into, np.nan), np.where(stops <= last, out, np.nan))
