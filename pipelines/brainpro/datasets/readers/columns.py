"""Signals as text: a column for each channel and a row for each sample."""

import math
import re
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brainpro.config.reading import Reading, microvolts_in
from brainpro.config.selection import canonical
from brainpro.datasets.readers.arrays import rate_of
from brainpro.datasets.readers.column_layout import Layout
from brainpro.datasets.readers.source import Source, needs, not_eeg, trigger_labels
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError

_ODD_NUMBER = r"^[-+(]?\d[^\p{L}]*$"
_TIME = re.compile(
    r"(t|times?|time_?stamps?|sec(ond)?s)([ _]*[(\[]?[mµun]?s(ec)?[)\]]?)?", re.IGNORECASE
)
_UNIT = re.compile(r"[(\[](.?V)[)\]]$", re.IGNORECASE)
MAX_RATE_ERROR = 0.05
MIN_JUMP_SECONDS = 0.25
_EXACT_IN_FLOAT32 = 2**24


class _Clock:
    """Holds a column of times against the stated rate, and finds where it jumps."""

    def __init__(self, sfreq: float) -> None:
        self.jumps: list[int] = []
        self._sfreq, self._last, self._limit = sfreq, math.nan, math.inf

    def see(self, times: NDArray[np.float64], before: int) -> None:
        steps = np.abs(np.diff(times, prepend=self._last))
        if not before:
            self._calibrate(times[np.isfinite(times)], steps[np.isfinite(steps)])
        self.jumps += (before + np.flatnonzero(steps > self._limit)).tolist()
        self._last = times[-1]

    def _calibrate(self, times: NDArray[np.float64], steps: NDArray[np.float64]) -> None:
        lag = round(self._sfreq)  # samples often arrive in bursts, or with whole seconds
        if len(times) <= 2 * lag or (step := np.median(times[lag:] - times[:-lag]) / lag) <= 0:
            return
        per_second = step * self._sfreq
        unit = 1000.0 ** max(round(math.log(per_second, 1000)), 0)  # s, ms, µs or ns
        if step != 1 and abs(per_second / unit - 1) > MAX_RATE_ERROR:  # 1 may count samples
            raise needs(
                f"its times show {unit / step:.4g} Hz, not {self._sfreq:g}. Correct `sfreq`"
            )
        self._limit = max(MIN_JUMP_SECONDS * per_second, 2 * np.quantile(steps, 0.998))


def open_columns(path: Path, reading: Reading) -> Source:
    """Parses the text once, into a temporary file, so that memory does not grow with it."""
    sfreq, layout = rate_of(reading), Layout.of(path)
    names, parsed = layout.names, tempfile.TemporaryFile()  # noqa: SIM115
    markers = [name for name in names if canonical(name) in trigger_labels(reading.trigger)]
    timer, clock = next(filter(_TIME.fullmatch, names), None), _Clock(sfreq)
    n_rows, n_times, events, held = 0, 0, [], dict.fromkeys(markers, "")
    for cells in layout.batches():
        plain = pl.all().str.replace_many({",": ".", "\N{MINUS SIGN}": "-"})
        numbers = cells.select(plain.cast(pl.Float64, strict=False))
        _require_plain_numbers(cells, numbers.drop(markers), n_rows)
        if timer:
            clock.see(numbers[timer].to_numpy(), n_rows)
        for name in markers:  # what no trigger channel can hold, such as left or 1.2, stays text
            codes = numbers[name]
            is_code = (
                (codes == codes.round()) & (codes.abs() < _EXACT_IN_FLOAT32)
            ) | codes.is_nan()
            words = cells[name].set(is_code.fill_null(False), "")
            changes = ((words != words.shift(fill_value=held[name])) & (words != "")).arg_true()
            events += [Event((n_rows + row) / sfreq, 0.0, words[row]) for row in changes]
            numbers, held[name] = numbers.with_columns(codes.set(words != "", 0)), words[-1]
        parsed.write(np.ascontiguousarray(numbers.to_numpy(), np.float32).data)
        filled = numbers.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
        if len(filled):  # so empty rows and footers at the end do not count
            n_times = n_rows + filled[-1] + 1
        n_rows += len(cells)

    def values(rows: list[int], start: int, stop: int) -> NDArray[np.float32]:
        parsed.seek(4 * len(names) * start)
        block = np.frombuffer(parsed.read(4 * len(names) * (stop - start)), np.float32)
        return block.reshape(-1, len(names)).T[rows]

    units = {name: microvolts_in(unit[1]) for name in names if (unit := _UNIT.search(name))}
    source = Source(
        names,
        sfreq,
        n_times,
        values,
        {name: factor for name, factor in units.items() if factor},
        unusable=dict.fromkeys(markers, not_eeg("stim")),
        triggers=markers,
        events=events,
        scratch=parsed,
    )
    source.split_at(clock.jumps)
    return source


def _require_plain_numbers(cells: pl.DataFrame, numbers: pl.DataFrame, before: int) -> None:
    """A cell such as 1,234.5 among numbers is no missing sample."""
    for column in numbers:
        if 0 < column.null_count() < len(column):
            odd = (column.is_null() & cells[column.name].str.contains(_ODD_NUMBER)).arg_true()
            if len(odd):
                raise SetAsideError(
                    "unreadable",
                    f"sample {before + odd[0] + 1} of {column.name} is {cells[odd[0], column.name]}"
                    ". Save the numbers plainly, as in -1234.5.",
                )
