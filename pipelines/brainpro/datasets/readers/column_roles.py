"""What the columns of a text file hold, and at what rate."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from brainpro.config.reading import Reading
from brainpro.config.selection import canonical
from brainpro.datasets.readers.clock import (
    MAX_RATE_ERROR,
    Floats,
    believable,
    counts_samples,
    skipped_by,
    ticks_of,
)
from brainpro.datasets.readers.column_layout import CLOCK, COUNTER, TIME_OF_DAY, Layout
from brainpro.datasets.readers.headsets import headset_in, matching
from brainpro.datasets.readers.source import Worn, needs, numbered, trigger_labels

_MARKERS = r"(markers?|trig(gers?)?|trg)( ?\d+| channel)?|events?([ _]?(id|code|marker))?|stim"
_RATE = re.compile(r"(?i)sampl\w*[ _]?(?:rate|frequency)\W*(?:eeg_)?(\d+(?:\.\d+)?) ?(k(?=Hz))?")
_RESAMPLED = re.compile(r"original|(down|re)-?sampled", re.IGNORECASE)
# How many make a second: days, as in MATLAB and Excel, minutes, seconds, and so on to nanoseconds.
_UNITS = (1 / 86_400, 1 / 60, 1, 1e3, 1e6, 1e9)
_UNIX_SECONDS, _DOTNET_SECONDS, _DOTNET_TICKS = (1e9, 4e9), (6.3e10, 6.6e10), 1e7
_HOUR = 3600
_USUAL_HZ = 250  # to tell a clock's unit, while the rate is unknown
_MAY_COUNT = re.compile(r"t|times?|time_?stamps?", re.IGNORECASE)  # samples, as it names no unit


@dataclass(frozen=True)
class Roles:
    clocks: list[str]  # of which the first counts
    counters: list[str]  # likewise
    markers: list[str]
    worn: Worn | None

    @classmethod
    def of(cls, layout: Layout, reading: Reading, project: Path) -> Self:
        names = layout.names
        named = [n for n in names if CLOCK.fullmatch(n) and layout.is_numeric(n)]
        unix = [name for name in names if _unix_unit(layout.numbers(name))]
        clocks = [*named, *unix, *filter(layout.holds_times_of_day, names)]
        clocks = clocks or [n for n in names if _keeps_time(layout, n, reading.sfreq)][:1]
        # BrainFlow has no header, and ends each row with the time and a marker.
        ends_in_marker = not layout.n_headings and clocks[:1] == names[-2:-1] == unix
        counting = [name for name in names if counts_samples(layout.numbers(name))]
        is_brainflow = ends_in_marker and not layout.title.strip() and bool(counting)
        worn = headset_in(project, reading, names, layout.title, is_brainflow)

        counters = [*filter(COUNTER.fullmatch, names)]
        fixed = worn.headset.without_header if worn else None
        if fixed and not layout.n_headings:
            counters += numbered(fixed.counter or 0)[-1:] if len(names) in fixed.widths else []
        # A ramp under an electrode's name is that electrode's trouble.
        counters += [name for name in counting if re.fullmatch(r"Ch\d+|\d+|Unnamed.*", name)]
        labels = trigger_labels(reading.trigger)
        markers = [name for name in names if canonical(name) in labels]
        markers += matching(_MARKERS, names)
        if worn:
            # What follows the time in BrainFlow's rows, whatever a header calls it.
            last = [b for a, b in pairwise(names[-3:]) if a in unix and b not in worn.electrodes]
            is_last = fixed and not layout.n_headings and len(names) in fixed.ends_in_marker
            markers += matching(worn.headset.markers, names) + (names[-1:] if is_last else last)
        asked = [name for name in markers if canonical(name) == canonical(reading.trigger or "")]
        clocks = [name for name in dict.fromkeys(clocks) if name not in asked]
        counters = [name for name in dict.fromkeys(counters) if name not in (*clocks, *asked)]
        return cls(clocks, counters, [n for n in names if n in markers and n not in clocks], worn)


def seconds_of_day(times: pl.Series) -> Floats:
    """Return the seconds since midnight. The date is not read, so its spelling is free."""
    hours, minutes, seconds, fraction, half = times.str.extract_groups(TIME_OF_DAY).struct.unnest()
    hour = hours.cast(pl.Float64).fill_null(0).to_numpy()
    if half.count():
        hour = hour % 12 + 12 * (half.str.to_lowercase() == "p").fill_null(False).to_numpy()
    within = (seconds + "." + fraction.fill_null("0")).cast(pl.Float64)
    return _HOUR * hour + (60 * minutes.cast(pl.Float64) + within).to_numpy()


def past_midnight(stamps: Floats) -> Floats:
    """Unwrap times of day where they turn over, after 1, 12 or 24 hours."""
    rows = np.flatnonzero(np.isfinite(stamps))
    steps, turns = np.diff(stamps[rows]), np.zeros(len(stamps))
    cases = [np.abs(steps + _HOUR) < 60, np.abs(steps + 12 * _HOUR) < 60, steps < -2 * _HOUR]
    is_summer_time = np.abs(steps - _HOUR) < 1
    turns[rows[1:]] = np.select([*cases, is_summer_time], _HOUR * np.array([1, 12, 24, -1]))
    return stamps + turns.cumsum()


def rate_and_seconds(
    layout: Layout, roles: Roles, reading: Reading, stamps: Floats | None, counter: Floats | None
) -> tuple[float, Floats | None]:
    """Return the rate, checked against all that the file says, and the stamps in seconds."""
    named = CLOCK.fullmatch(roles.clocks[0]) if roles.clocks else None
    heading = float(named["hz"] or 0) if named else 0
    stated = heading or _rate_in(layout.title, reading.sfreq)
    given = reading.sfreq or stated
    rates = [given] if given else roles.worn.headset.sfreq if roles.worn else []
    period = None if stamps is None else _period(stamps, counter, [*rates, _USUAL_HZ][0])
    # A title may be left from before the signal was resampled, so times outweigh it.
    if stated and (heading or not period) and not math.isclose(stated, given, rel_tol=0.01):
        raise needs(f"its header gives {stated:g} Hz, not {given:g}. Correct that, or `sfreq`")
    if stamps is None or not period:
        if not rates:
            raise needs("it does not say its rate. Set `sfreq`, and `unit` too,")
        return rates[0], None

    is_dated = layout.holds_times_of_day(roles.clocks[0])
    known = 1 if is_dated else _unix_unit(stamps[:100])
    if rates and period == 1 and not known and _MAY_COUNT.fullmatch(roles.clocks[0]):
        return rates[0], stamps / rates[0]

    def unit_at(sfreq: float) -> float:
        if is_dated or known == _DOTNET_TICKS:
            return known or 1
        return min(_UNITS, key=lambda unit: abs(math.log(period * sfreq / unit)))

    for sfreq in rates:
        if abs(period * sfreq / unit_at(sfreq) - 1) <= MAX_RATE_ERROR:
            return sfreq, stamps / unit_at(sfreq)
    shown = f"its times show {(known or unit_at([*rates, _USUAL_HZ][0])) / period:.4g} Hz"
    if not rates:
        raise needs(f"it does not say its rate, and {shown}. Set `sfreq`, and `unit` too,")
    raise needs(f"{shown}, not {rates[0]:g}. Export every sample, or correct `sfreq`")


def _rate_in(title: str, given: float | None) -> float:
    """Return the one rate that a title plainly gives, or `given` if it is mentioned, or 0."""
    if given and re.search(rf"(?<![\d.]){given:g}(?!\d)", title):
        return given
    rates = {float(number) * (1000 if kilo else 1) for number, kilo in _RATE.findall(title)}
    return rates.pop() if len(rates) == 1 and not _RESAMPLED.search(title) else 0


def _keeps_time(layout: Layout, name: str, sfreq: float | None) -> bool:
    """Return whether a column rises as a clock would, whatever its heading."""
    first = layout.numbers(name)
    if not sfreq or (np.diff(first) < 0).any() or counts_samples(first):
        return False
    values = layout.numbers(name, None)
    per_second = (values[-1] - values[0]) / len(values) * sfreq
    is_rising = (np.diff(values) >= 0).all() and len(set(values)) > 5
    return bool(is_rising and any(0.8 < per_second / unit < 1.25 for unit in _UNITS))


def _period(stamps: Floats, counter: Floats | None, sfreq: float) -> float | None:
    rows = believable(stamps, np.inf)
    places = np.arange(len(stamps)) + skipped_by(counter, len(stamps))[0].cumsum()
    ticks = ticks_of(stamps[rows], places[rows], sfreq)
    return ticks.period if ticks else None


def _unix_unit(values: Floats) -> float | None:
    """Return the units in a second, if the values are rising Unix times or .NET ticks."""
    values = values[np.isfinite(values) & (values != 0)]
    if len(values) < 2 or np.mean(np.diff(values) >= 0) < 0.9:
        return None
    if _DOTNET_SECONDS[0] < values[0] / _DOTNET_TICKS < _DOTNET_SECONDS[1]:
        return _DOTNET_TICKS
    units = _UNITS[2:]
    return next((u for u in units if _UNIX_SECONDS[0] < values[0] / u < _UNIX_SECONDS[1]), None)
