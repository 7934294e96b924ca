"""Arrays without a header, whose names, rate and unit come from the dataset's YAML."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from brainpro.config.headset import Headset, headset_named
from brainpro.config.reading import Reading
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import Source, joined, needs, numbered, told_apart
from brainpro.datasets.readers.variables import (
    Variables,
    mapped,
    named,
    signals_in,
    values_of,
    variables_in,
)
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import whole
from brainpro.errors import SetAsideError


def rate_of(reading: Reading) -> float:
    if not reading.sfreq:
        raise needs("an array does not say its rate. Set `sfreq`, `unit` and `channels`")
    return reading.sfreq


def rows_of(reading: Reading) -> list[str]:
    """Return placeholder labels, which `channels` then renames."""
    if not isinstance(reading.channels, list):
        raise needs("an array does not name its channels. List them in order under `channels`")
    return numbered(len(reading.channels))


def open_array(path: Path, reading: Reading, project: Path) -> Source:
    variables = variables_in(path)
    cells = signals_in(variables, reading.key) if reading.headset else []
    if reading.headset:
        reading = _as_saved_by(headset_named(project, reading.headset), reading, cells[0].shape)
    if reading.sfreq_key:
        sfreq = float(_stated(variables, "sfreq_key", reading.sfreq_key)[0])
    else:
        sfreq = rate_of(reading)
    if reading.channels_key:
        names = [str(n).strip() for n in _stated(variables, "channels_key", reading.channels_key)]
    else:
        names = rows_of(reading)
    source = from_arrays(cells or signals_in(variables, reading.key), sfreq, names, reading.axes)
    if reading.labels_key:
        found = named(variables, "labels_key", reading.labels_key)
        labels = [label for each in found for label in _labels(each, len(source.segments))]
        label_trials(source, labels, "labels_key")
    elif reading.labels:
        label_trials(source, reading.labels, "labels")
    return source


def _as_saved_by(headset: Headset, reading: Reading, shape: tuple[int, ...]) -> Reading:
    """Give `reading` the headset's rate, and placeholders for the rows that it saves."""
    layout = headset.without_header
    widths = [headset.n_electrodes, *(layout.widths if layout else [])]
    width = next((each for each in widths if each in shape), widths[0])
    is_listed = isinstance(reading.channels, list) and len(reading.channels) in shape
    own = {"channels": reading.channels if is_listed else numbered(width)}
    return reading.model_copy(update=own | {"sfreq": reading.sfreq or headset.sfreq[0]})


def from_arrays(
    cells: Sequence[Any], sfreq: float, names: list[str], axes: Sequence[str] | None = None
) -> Source:
    """Join arrays and their trials into one source, with a break after each trial."""
    if any(cell.dtype.kind not in "iuf" for cell in cells):
        raise SetAsideError("unreadable", "its array does not hold real numbers. Save it again.")
    order = -1 if isinstance(cells[0], h5py.Dataset) else 1  # HDF5 has MATLAB's axes in reverse
    axes = _axes(cells[0].shape[::order], axes, len(names))[::order]
    sizes: list[dict[str, int]] = [dict(zip(axes, cell.shape, strict=True)) for cell in cells]
    n_channels = sizes[0]["channel"]
    if any(size["channel"] != n_channels for size in sizes):
        raise needs("its cells differ in their number of channels. Choose another `key`")
    if len(names) != n_channels:
        raise needs(f"it has {n_channels} channels, not {len(names)}. Correct `channels`")
    n_times = sum(cell.size for cell in cells) // n_channels
    limits.require_extent(sfreq, n_times / sfreq)
    trials = [(n, trial) for n, size in enumerate(sizes) for trial in range(size.get("trial", 1))]
    lengths = [sizes[cell]["time"] for cell, _ in trials]

    def part(number: int, time: slice) -> NDArray[Any]:
        cell, trial = trials[number]
        place: dict[str, Any] = {"trial": trial, "channel": slice(None), "time": time}
        stored = cells[cell]
        if isinstance(stored, np.memmap):  # which would keep every page that was read in memory
            stored = mapped(Path(str(stored.filename)))
        values = stored[tuple(place[axis] for axis in axes)]
        return values if axes.index("channel") < axes.index("time") else values.T

    source = Source(told_apart(names), sfreq, n_times, joined(lengths, part), {})
    source.split_at(list(accumulate(lengths)))
    return source


def label_trials(source: Source, labels: Sequence[object], setting: str) -> None:
    if len(labels) != len(source.segments):
        counts = f"{len(source.segments)} trials and {len(labels)} labels"
        raise needs(f"it has {counts}. Correct `{setting}`")
    source.events = [
        Event(onset, (stop - start) / source.sfreq, whole(str(label).strip()))
        for (start, stop, onset), label in zip(source.segments, labels, strict=True)
    ]


def _stated(variables: Variables, setting: str, key: str) -> list[Any]:
    first, *others = map(values_of, named(variables, setting, key))
    if any(other != first for other in others):
        raise needs(f"the variables that fit {key} disagree. Narrow `key` and `{setting}`")
    return first


def _labels(variable: Any, n_trials: int) -> list[Any]:
    """Return a variable's labels. A one-hot table gives numbers from 1, as MATLAB counts."""
    table = np.squeeze(variable)
    if table.ndim == 2 and table.shape.count(n_trials) == 1:
        table = table if len(table) == n_trials else table.T
        if np.isin(table, (0, 1)).all() and (table.sum(1) == 1).all():
            return (table.argmax(1) + 1).tolist()
    return values_of(variable)


def _axes(shape: tuple[int, ...], given: Sequence[str] | None, n_channels: int) -> Sequence[str]:
    size = f"its array is {' × '.join(map(str, shape))}"
    if given and len(shape) == 2:  # MATLAB drops the dimension of a single trial
        given = [axis for axis in given if axis != "trial"]
    if given and len(given) == len(shape):
        return given
    if given or len(shape) != 2 or shape[0] == shape[1]:
        raise needs(f"{size}. Name each dimension, as in `axes: [trial, channel, time]`,")
    if n_channels not in shape:
        raise needs(f"{size}, and {n_channels} channels are named. Correct `channels`")
    return ["channel", "time"] if shape[0] == n_channels else ["time", "channel"]
