"""Holding a recording's time stamps and sample counter against its rate.

Stamps are often a computer's, made when a packet arrived. They can be late, and then catch up. So
samples were lost only where the stamps fall behind the count of samples, and stay behind.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter, minimum_filter1d

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import Clock, Segment, Source
from brainpro.errors import abbreviate

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_RATE_ERROR = 0.05
MAX_DRIFT = 0.005  # more is no longer the difference between two crystals
# A shorter dropout counts as lost samples, and a longer one as a pause.
MIN_PAUSE_SECONDS = 0.25
CATCH_UP_SECONDS = 10
DRIFT_SECONDS = 5  # over which jitter is averaged out
MAX_COUNTER_CYCLE = 256
_ENOUGH = 10_000  # for a median


class Ticks(NamedTuple):
    """How a clock advances, in its own unit."""

    period: float  # for each sample
    last_of_packet: Integers
    is_exact: bool = False  # so each long step is a loss


def ticks_of(stamps: Floats, places: Integers, sfreq: float) -> Ticks | None:
    """Measure how stamps advance, or return None if they do not. `places` number the samples."""
    steps, lag = np.diff(stamps), min(round(2 * sfreq), len(stamps) // 2)
    each = steps / np.diff(places)
    # Stamps that are never early are never late either, since they could not catch up.
    if lag and 0 < 0.6 * (usual := np.median(each)) < each.min():
        return Ticks(float(each[each < 1.5 * usual].mean()), np.arange(len(steps)), is_exact=True)
    if not lag or (rough := np.median(stamps[lag:] - stamps[:-lag]) / lag) <= 0:
        return None
    ends = np.flatnonzero(steps > rough / 2)
    first = ends[:: len(ends) // _ENOUGH + 1]
    second = ends[np.minimum(ends.searchsorted(first + round(sfreq / 2)), len(ends) - 1)]
    first, second = first[second > first], second[second > first]
    if not len(first):
        return None
    periods = (stamps[second] - stamps[first]) / (places[second] - places[first])
    return Ticks(period, ends) if (period := float(np.median(periods))) > 0 else None


def believable(stamps: Floats, tolerance: float) -> Integers:
    """Return the rows whose stamps are present and no single slip. Filler has the time zero."""
    rows = np.flatnonzero(np.isfinite(stamps) & (stamps != 0))
    # Unless the clock starts there, or starts anew.
    starts = rows[:1][(rows[:1] == 1) & (stamps[rows[:1]] < 60)]
    anew = np.append(starts, rows[1:][np.diff(stamps[rows]) < 0]) - 1
    if len(anew := anew[stamps[anew] == 0]):
        rows = np.union1d(rows, anew)
    if len(rows) < 5 or np.diff(stamps[rows]).min() >= 0:
        return rows
    return rows[np.abs(stamps[rows] - median_filter(stamps[rows], 5, mode="mirror")) <= tolerance]


def counts_samples(values: Floats) -> bool:
    """Return whether nearly every value is one whole step above the one before."""
    steps = np.diff(values[np.isfinite(values)])
    return bool(len(steps) > 10 and max(np.mean(steps == 1), np.mean(steps == 2)) > 0.8)


def skipped_by(counter: Floats | None, n_times: int) -> tuple[Integers, Integers]:
    """Return how many samples a counter skips before each row, and the rows where it restarts."""
    skipped = np.zeros(n_times, np.int64)
    if counter is None or not counts_samples(counter):
        return skipped, skipped[:0]
    rows = np.flatnonzero(np.isfinite(counter))
    steps = np.diff(counter[rows])
    step = np.median(steps)
    cycle = (np.ptp(counter[rows]) + step) / step
    missing = steps / step - np.diff(rows)
    is_odd = missing < -1
    if (steps < 0).any():
        missing = np.where(steps == 0, 0, missing % cycle)
        is_odd = missing > cycle / 4 if cycle <= MAX_COUNTER_CYCLE else (steps < 0) & (missing > 0)
        is_odd |= (steps < 0) & (cycle > MAX_COUNTER_CYCLE) & (np.ptp(counter[rows]) < 2**16 - 2)
    # One wrong value makes two jumps, of which one is odd.
    is_doubtful = np.convolve(is_odd, [1, 1, 1], "same") > 0
    skipped[rows[1:]] = np.where(is_doubtful, 0, missing.clip(0))
    after_both = counter[rows[2:]] - counter[rows[:-2]]
    is_slip = np.convolve(after_both % (cycle * step) == 2 * step, [1, 1]) > 0
    return skipped, rows[1:][is_odd & ~(is_slip & (missing > 0))]


def follow_clock(source: Source, stamps: Floats | None, counter: Floats | None = None) -> Floats:
    """Put a source of one segment on the clock of its `stamps`, which are in seconds.

    Returns the time of each of its former samples.
    """
    sfreq, n_times = source.sfreq, source.n_times
    skipped, restarts = skipped_by(counter, n_times)
    rows = np.empty(0, np.int64) if stamps is None else believable(stamps, MIN_PAUSE_SECONDS)
    places = (np.arange(n_times) + skipped.cumsum())[rows]
    ticks = None if stamps is None else ticks_of(stamps[rows], places, sfreq)
    if stamps is not None and ticks:
        stamps = stamps[rows]
        resets = _remove_resets(stamps, places, ticks.period)
        restarts = rows[resets]
        # A counter knows of every brief loss.
        least = MIN_PAUSE_SECONDS if counter is not None and counts_samples(counter) else 0
        for at, seconds in _dropouts(stamps, places, ticks, least):
            skipped[rows[at]] += round(seconds * sfreq)
    times = (np.arange(n_times) + skipped.cumsum()) / sfreq
    limits.require_extent(sfreq, float(times[-1]))
    if stamps is not None and ticks:
        source.clock = _clock(stamps, times[rows], is_reset=bool(len(restarts)))
        slower = source.clock.ahead[-1] / times[-1]
        if abs(slower) > MAX_DRIFT + 2 * source.clock.jitter / times[-1]:
            source.notes.append(
                f"By its times it has {1 / (1 + slower) - 1:+.1%} samples for its rate. Some may "
                "have been lost unseen, or the rate may be wrong."
            )
    elif len(restarts):
        when = abbreviate(f"{time:.1f}" for time in times[restarts])
        source.notes.append(
            f"Its counter jumps by an unknown amount at {when} s. Each jump is a break, and later "
            "onsets lack the time that was lost there."
        )
    _open_gaps(source, skipped, times, restarts)
    return times


def _remove_resets(stamps: Floats, places: Integers, period: float) -> list[int]:
    """Return where the clock was set back, and move the later stamps up in place."""
    late, span = stamps - places * period, round(CATCH_UP_SECONDS / period)
    resets, shifts = list[int](), np.zeros(len(stamps))
    for at in (np.flatnonzero(np.diff(stamps) < -MIN_PAUSE_SECONDS) + 1).tolist():
        before = late[max([at - span, *resets[-1:], 0]) : at].min()
        if late[at] < before - MIN_PAUSE_SECONDS:  # and not only back on time
            resets.append(at)
            shifts[at] = late[at - 1] - late[at]
    stamps += shifts.cumsum()
    return resets


def _dropouts(
    stamps: Floats, places: Integers, ticks: Ticks, least: float
) -> list[tuple[int, float]]:
    """Return the stamps before which samples are missing, each with the seconds lost."""
    period, ends, is_exact = ticks
    if is_exact:
        beyond = np.diff(stamps) - np.diff(places) * period
        longer = np.flatnonzero(beyond > max(0.6 * period, least))
        return list(zip((longer + 1).tolist(), beyond[longer].tolist(), strict=True))
    packet = float(np.median(np.diff(stamps)[ends]))
    late = stamps - stamps[0] - places * period
    size = round(max(0.5, 2 * packet) / period)
    earliest = late[: len(late) // size * size].reshape(-1, size).min(1)
    noise = np.median(np.abs(np.diff(late[ends])))
    if len(rises := np.diff(earliest)) > 2:
        away = np.abs(rises - np.median(rises))
        noise = max(noise, 2 * np.median(away))
        drift = rises[away <= max(4 * noise, min(packet / 2, 2 * period))].mean() / size
        late, period = late - places * drift, period + drift
    tolerance = max(0.6 * period, 4 * float(noise), least)

    span = round(max(CATCH_UP_SECONDS, 3 * packet) / period) | 1
    ahead = minimum_filter1d(late, span, mode="nearest", origin=-(span // 2))
    rises, steps = np.diff(ahead), np.diff(stamps) - (np.diff(places) - 1) * period
    suspects = np.flatnonzero((rises > tolerance) & (steps > packet + tolerance / 2)) + 1
    # Just before the next dropout or the end, stamps that are only late cannot catch up.
    cuts = [len(late)]
    for at in reversed(suspects.tolist()):
        seconds, by_stamps = (cuts[-1] - at) * period, stamps[cuts[-1] - 1] - stamps[at]
        is_unsure = seconds < 1 and period < tolerance < rises[at - 1] < MIN_PAUSE_SECONDS
        if not is_unsure and (by_stamps > seconds / 2 or seconds < 3 * packet):
            cuts.append(at)
    found, edges = [], [0, *reversed(cuts)]
    for start, at, stop in zip(edges, edges[1:], edges[2:], strict=False):
        before, after = late[max(start, at - span) : at], late[at : min(stop, at + span)]
        if (seconds := float(after.min() - before.min())) > tolerance:
            found.append((at, seconds))
    return found


def _clock(stamps: Floats, times: Floats, is_reset: bool) -> Clock:
    """Fit the drift between computer and amplifier, which can reach seconds an hour."""
    knots, levels = list[float](), list[float]()
    pauses = np.flatnonzero(np.diff(times) > MIN_PAUSE_SECONDS) + 1
    parts = zip(np.split(times, pauses), np.split(stamps - stamps[0] - times, pauses), strict=True)
    for own, ahead in parts:
        count = max(round(np.ptp(own) / DRIFT_SECONDS), 1)
        at, level = ([np.median(p) for p in np.array_split(each, count)] for each in (own, ahead))
        slope = np.median(np.diff(level) / np.diff(at)) if count > 1 else 0
        first = own[0] if knots else 0  # whose stamp may be missing
        knots += [first, *at, own[-1]]
        before, after = slope * (first - at[0]), slope * (own[-1] - at[-1])
        levels += [level[0] + before, *level, level[-1] + after]
    since = np.array(levels) - levels[0]
    jitter = float(np.median(np.abs(stamps - stamps[0] - times - np.interp(times, knots, levels))))
    by_stamps = np.maximum.accumulate(knots + since)
    return Clock(stamps[0] + levels[0], by_stamps, since, jitter, is_reset)


def _open_gaps(source: Source, skipped: Integers, times: Floats, restarts: Integers) -> None:
    is_pause = skipped >= MIN_PAUSE_SECONDS * source.sfreq
    filled = np.where(is_pause, 0, skipped)
    places, stored = np.arange(len(filled)) + filled.cumsum(), source.values

    def values(rows: list[int], start: int, stop: int) -> NDArray[Any]:
        """Give each lost sample the value before it, so that no trigger changes."""
        own = places.searchsorted(np.arange(start, stop), "right") - 1
        return stored(rows, int(own[0]), int(own[-1]) + 1)[:, own - own[0]]

    if len(losses := np.flatnonzero(filled)):
        source.values, source.n_times = values, int(places[-1]) + 1
        source.lost += zip((places - filled)[losses].tolist(), places[losses].tolist(), strict=True)
    firsts = np.append(0, np.flatnonzero(is_pause))
    starts, cuts = places[firsts].tolist(), places[sorted({*source.joins, *restarts.tolist()})]
    stops = [*starts[1:], source.n_times]
    source.segments, source.joins = list(map(Segment, starts, stops, times[firsts].tolist())), set()
    source.split_at(cuts.tolist())
