"""Signals as text: a column for each channel and a row for each sample."""

import re
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brainpro.config.reading import Reading, microvolts_in
from brainpro.datasets.readers.clock import Floats, follow_clock
from brainpro.datasets.readers.column_layout import CLOCK, Layout
from brainpro.datasets.readers.column_roles import (
    Roles,
    past_midnight,
    rate_and_seconds,
    seconds_of_day,
)
from brainpro.datasets.readers.column_rows import Mask, Rows, as_numbers, rows_of
from brainpro.datasets.readers.source import A_CLOCK, A_COUNTER, Source, cut_short, joined, not_eeg
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import at_lines
from brainpro.errors import SetAsideError, abbreviate

MAX_SHARE_DAMAGED = 0.01  # of the rows
_ODD_NUMBER = r"^[-+(]?\d[^\p{L}]*$"
_UNIT = re.compile(r"[(\[](.?V)[)\]]$", re.IGNORECASE)
_EXACT_IN_FLOAT32 = 2**24
_DAMAGED = "the cells do not fit the columns, so the sample counts as lost"
_LONGER = "what stands beyond the last heading is not read"
_TEXT = "text among the samples is not read"


def open_columns(path: Path, reading: Reading, project: Path) -> Source:
    """Parse a text file once, into a temporary file, so that only its times stay in memory."""
    layout = Layout.of(path)
    roles = Roles.of(layout, reading, project)
    table = _Table(layout, roles)
    for rows in rows_of(layout, table.types):
        table.add(rows)
    if not (n_times := table.n_times):
        raise cut_short("it has no samples")
    if len(damaged := table.lines[_DAMAGED]) > max(MAX_SHARE_DAMAGED * n_times, 1):
        raise SetAsideError(
            "unreadable",
            f"{at_lines(damaged)}: the cells do not fit its {len(layout.names)} columns. Export it "
            "again, with plain numbers as in -1234.5.",
        )
    stamps, counter = table.pop_first(roles.clocks), table.pop_first(roles.counters)
    if stamps is not None and layout.holds_times_of_day(roles.clocks[0]):
        stamps = past_midnight(stamps)
    sfreq, stamps = rate_and_seconds(layout, roles, reading, stamps, counter)

    units = {name: unit[1] for name in layout.names if (unit := _UNIT.search(name))}
    unusable = dict.fromkeys(roles.markers, not_eeg("stim"))
    unusable |= dict.fromkeys(roles.clocks, A_CLOCK)
    unusable |= dict.fromkeys(roles.counters, A_COUNTER)
    source = Source(
        layout.names,
        sfreq,
        n_times,
        joined(table.lengths, table.part),
        {name: factor for name, unit in units.items() if (factor := microvolts_in(unit))},
        unusable,
        units=units,
        triggers=roles.markers,
        problems=table.problems,
        notes=[f"{at_lines(lines)}: {what}." for what, lines in table.lines.items() if lines],
        worn=roles.worn,
        joins=set() if stamps is not None else {at for at in table.cuts if 0 < at < n_times},
    )
    source.notes += _doubts(layout, roles, stamps)
    times = follow_clock(source, stamps, counter)
    source.events = [Event(float(times[min(at, n_times - 1)]), 0.0, t) for at, t in table.events]
    return source


def _doubts(layout: Layout, roles: Roles, stamps: Floats | None) -> list[str]:
    notes = []
    if roles.clocks and stamps is None:
        notes.append(f"The times in {roles.clocks[0]} stand still, so no dropout can be found.")
    if not roles.clocks and (unread := [*filter(CLOCK.fullmatch, layout.names)]):
        notes.append(f"The times in {unread[0]} cannot be read, so no dropout can be found.")
    unheaded = [name for name in layout.names[layout.n_headings :] if any(layout.head[name])]
    if layout.n_headings and unheaded:
        last = abbreviate(unheaded)
        notes.append(f"Its header is shorter than its rows, whose last cells are {last}.")
    return notes


class _Table:
    """The samples of a text file, and what else its rows hold."""

    def __init__(self, layout: Layout, roles: Roles) -> None:
        self._layout, self._roles = layout, roles
        exact = [*roles.clocks[:1], *roles.counters[:1]]
        others = (*roles.clocks, *roles.counters, *roles.markers)
        numeric = [name for name in layout.names if layout.is_numeric(name)]
        self._signals = [name for name in numeric if name not in others] or numeric
        self.types = {
            name: (pl.Float64 if name in exact else pl.Float32)
            if name in numeric and name not in roles.markers
            else pl.String
            for name in layout.names
        }
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._kept: dict[str, list[Floats]] = {name: [] for name in exact}
        self._words = dict.fromkeys(roles.markers, "")  # in the last row
        self._n_rows = self.n_times = 0  # the second without empty rows and footers at the end
        self.lengths: list[int] = []
        self.events: list[tuple[int, str]] = []
        self.cuts: list[int] = []
        self.lines: dict[str, list[int]] = defaultdict(list)
        self.problems: dict[str, SetAsideError] = {}

    def add(self, rows: Rows) -> None:
        cells, roles = rows.cells, self._roles
        numbers = as_numbers(cells)
        has_number = _filled_rows(numbers, self._signals)
        is_text = ~has_number & _filled_rows(cells, self._signals)
        # A header that is repeated, or a remark, may stand where two recordings were joined.
        is_remark, first = ~has_number & rows.is_short, cells[self._signals[0]]
        if first.dtype == pl.String:
            is_remark |= first.eq_missing(first.name).to_numpy()
        clock = next(iter(roles.clocks), None)
        if clock and cells[clock].dtype == pl.String:  # as in a row of totals
            is_remark |= cells[clock].str.contains(r"^\p{L}{4}\D*$").fill_null(False).to_numpy()
        is_sample = ~is_remark
        if clock:
            if self._layout.holds_times_of_day(clock):
                numbers = numbers.with_columns(pl.Series(clock, seconds_of_day(cells[clock])))
            is_sample &= self._is_timed_sample(cells, numbers, has_number | is_text)
        is_damaged = is_sample & (rows.is_short | rows.is_shifted)
        places = self._n_rows + is_sample.cumsum() - is_sample  # of the next sample, for others
        self.cuts += places[is_remark].tolist()
        for what, flags in {_DAMAGED: is_damaged, _LONGER: rows.has_more, _TEXT: is_remark}.items():
            self.lines[what] += rows.lines[flags].tolist()
        self._find_odd_numbers(rows, numbers, is_sample & ~is_damaged)
        for name in roles.markers:
            codes = self._codes(cells[name], numbers[name], places, is_sample, is_damaged)
            numbers = numbers.with_columns(codes)

        for name, kept in self._kept.items():
            kept.append(np.where(is_damaged, np.nan, numbers[name].to_numpy())[is_sample])
        values = numbers.cast(pl.Float32).to_numpy(order="fortran", writable=True).T
        values[:, is_damaged] = np.nan
        samples = values if is_sample.all() else values[:, is_sample]
        self._file.write(np.ascontiguousarray(samples).ravel().data)
        self._file.flush()
        if len(filled := places[is_sample & has_number & ~is_damaged]):
            self.n_times = int(filled[-1]) + 1
        self.lengths.append(int(is_sample.sum()))
        self._n_rows += self.lengths[-1]

    def _is_timed_sample(
        self, cells: pl.DataFrame, numbers: pl.DataFrame, has_signal: Mask
    ) -> Mask:
        """Return which rows are samples. A row with only an event, or with nothing, is not."""
        clocks = self._roles.clocks
        others = [name for name in cells.columns if name not in clocks]
        is_sample = has_signal | (_filled_rows(cells, clocks) & ~_filled_rows(cells, others))
        # The OpenBCI GUI may put a row of zeros, without a time, in the header's place.
        if not self._n_rows and len(cells) > 1 and not any(numbers.fill_nan(None).row(0)):
            is_sample[0] = abs(numbers[clocks[0]][1] or 0) < 60
        return is_sample

    def _codes(
        self,
        cells: pl.Series,
        codes: pl.Series,
        places: NDArray[np.int64],
        is_sample: Mask,
        is_damaged: Mask,
    ) -> pl.Series:
        """Return a marker column's codes, and keep other values, such as left or 1.2, as events."""
        is_code = ((codes == codes.round()) & (codes.abs() < _EXACT_IN_FLOAT32)) | codes.is_nan()
        head = self._layout.head[cells.name]
        if 2 * head.count("") > len(head):  # empty between events, so that zero is a code
            is_code &= codes != 0
        is_word = ~(is_code.fill_null(False).to_numpy() & is_sample | is_damaged)
        words = cells.set(pl.Series(~is_word), "").fill_null("")
        is_new = words != words.shift(fill_value=self._words[cells.name])
        for row in np.flatnonzero((is_new.to_numpy() | ~is_sample) & (words != "").to_numpy()):
            word = words[int(row)]
            # OpenViBE joins the codes of one sample with colons.
            several = word.split(":") if re.fullmatch(r"\d{3,}(:\d+)+", word) else [word]
            self.events += [(int(places[row]), each) for each in several]
        self._words[cells.name] = words[-1]
        return codes.set(words != "", 0)

    def _find_odd_numbers(self, rows: Rows, numbers: pl.DataFrame, used: Mask) -> None:
        """Note a problem for a cell such as 1,234.5, which must not pass for a missing sample."""
        texts = {each.name: each for each in rows.cells if each.dtype == pl.String}
        for cells in (texts[name] for name in self._signals if name in texts):
            is_odd = numbers[cells.name].is_null() & cells.str.contains(_ODD_NUMBER)
            for row in np.flatnonzero(is_odd.fill_null(False).to_numpy() & used)[:1].tolist():
                why = f"line {rows.lines[row]} has {cells[row]} for {cells.name}. Save the numbers"
                problem = SetAsideError("unreadable", f"{why} plainly, as in -1234.5.")
                self.problems.setdefault(cells.name, problem)

    def pop_first(self, names: list[str]) -> Floats | None:
        """Remove and return the whole column of the first of `names`, if there is one."""
        return np.concatenate(self._kept.pop(names[0]))[: self.n_times] if names else None

    def part(self, batch: int, time: slice) -> NDArray[np.float32]:
        shape = (len(self._layout.names), self.lengths[batch])
        offset = 4 * shape[0] * sum(self.lengths[:batch])
        if not shape[1]:
            return np.empty(shape, np.float32)
        return np.memmap(self._file, np.float32, "r", offset, shape)[:, time]


def _filled_rows(cells: pl.DataFrame, names: list[str]) -> Mask:
    filled = np.zeros(len(cells), bool)
    for name in names:
        filled |= cells[name].is_not_null().to_numpy()
        if filled.all():
            break
    return filled
