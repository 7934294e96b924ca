"""MAT, NPY and NPZ arrays, whose names, rate and unit are in the dataset's YAML."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from brainpro.config.reading import Reading
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import Source, cut_short, joined, numbered
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import whole
from brainpro.errors import SetAsideError, some

DESCRIPTION = "not described"


def needs(what: str) -> SetAsideError:
    return SetAsideError(DESCRIPTION, f"{what} in the dataset's YAML.")


def rate_of(reading: Reading) -> float:
    if not reading.sfreq:
        raise needs("an array does not say its rate. Set `sfreq`, `unit` and `channels`")
    return reading.sfreq


def open_array(path: Path, ending: str, reading: Reading) -> Source:
    sfreq = rate_of(reading)
    if not isinstance(reading.channels, list):
        raise needs("an array does not name its channels. List them in order under `channels`")
    arrays = {"": _mapped(path)} if ending == ".npy" else dict(_arrays_in(path, ending))
    array = arrays["" if ending == ".npy" else _signal_key(arrays, reading.key)]
    cells = array if isinstance(array, list) else [array]
    if any(cell.dtype.kind not in "iuf" for cell in cells):
        raise SetAsideError("unreadable", "its array does not hold real numbers. Save it again.")
    order = -1 if isinstance(array, h5py.Dataset) else 1  # HDF5 has MATLAB's axes in reverse
    axes = _axes(cells[0].shape[::order], reading.axes, len(reading.channels))[::order]
    sizes: list[dict[str, int]] = [dict(zip(axes, cell.shape, strict=True)) for cell in cells]
    if len({size["channel"] for size in sizes}) > 1:
        raise needs("its cells differ in their number of channels. Choose another `key`")
    n_times = sum(cell.size for cell in cells) // sizes[0]["channel"]
    limits.require_extent(sfreq, n_times / sfreq)
    trials = [(n, trial) for n, size in enumerate(sizes) for trial in range(size.get("trial", 1))]
    lengths = [sizes[cell]["time"] for cell, _ in trials]

    def part(number: int, time: slice) -> NDArray[Any]:
        cell, trial = trials[number]
        place: dict[str, Any] = {"trial": trial, "channel": slice(None), "time": time}
        # A map that stayed open would keep every page that was read in memory.
        stored = _mapped(path) if ending == ".npy" else cells[cell]
        piece = stored[tuple(place[axis] for axis in axes)]
        return piece if axes.index("channel") < axes.index("time") else piece.T

    source = Source(numbered(sizes[0]["channel"]), sfreq, n_times, joined(lengths, part), {})
    starts = [0, *accumulate(lengths)]
    source.split_at(starts)
    if reading.labels_key:
        labels = np.ravel(arrays[_key(arrays, "labels_key", reading.labels_key)]).tolist()
        if len(labels) != len(trials):
            raise needs(
                f"it has {len(trials)} trials and {len(labels)} labels. Correct `labels_key`"
            )
        source.events = [
            Event(start / sfreq, length / sfreq, whole(str(label).strip()))
            for start, length, label in zip(starts, lengths, labels, strict=False)
        ]
    return source


def _mapped(path: Path) -> NDArray[Any]:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "greater than file size" in str(error):
            raise cut_short("it is smaller than its header says") from error
        raise SetAsideError(
            "unreadable", "it is damaged, or holds Python objects. Save a plain array of numbers."
        ) from error


def _arrays_in(path: Path, ending: str) -> Iterator[tuple[str, Any]]:
    if ending == ".npz":
        limits.require_loadable_zip(path)
        with np.load(path, allow_pickle=False) as archive:
            for name in archive:
                with suppress(ValueError):  # Python objects, which are never loaded
                    yield name, archive[name]
    elif h5py.is_hdf5(path):
        yield from _nested(h5py.File(path))
    else:
        limits.require_loadable_mat(path)
        yield from _nested(loadmat(path, simplify_cells=True))


def _nested(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each variable and field. A cell array of matrices is a list, as is one field of structs."""
    for name, item in group.items():
        if name.startswith(("__", "#")):
            continue
        if isinstance(item, np.ndarray) and item.dtype == object:
            item = list(item.ravel())
        if isinstance(item, Mapping):
            yield from _nested(item, f"{prefix}{name}.")
        elif not isinstance(item, list):
            yield prefix + name, item if hasattr(item, "shape") else np.array(item)
        elif item and all(isinstance(each, Mapping) for each in item):
            fields = {field: [each.get(field) for each in item] for field in item[0]}
            yield from _nested(fields, f"{prefix}{name}.")
        elif item and all(getattr(each, "ndim", 0) > 1 for each in item):
            yield prefix + name, item
        elif all(np.isscalar(each) for each in item):
            yield prefix + name, np.array(item)


def _shape(array: Any) -> tuple[int, ...]:
    return (len(array), *array[0].shape) if isinstance(array, list) else array.shape


def _key(arrays: Mapping[str, Any], setting: str, key: str | None) -> str:
    spelled = [name for name in arrays if key and name.lower() == key.lower()]
    if spelled := [name for name in spelled if name == key or len(spelled) == 1]:
        return spelled[0]
    # Labs name variables after people, so only the cause has the names, for `inspect` to show.
    shapes = some("×".join(map(str, _shape(each))) for each in arrays.values() if _shape(each))
    found = f"it has no variable {key}" if key else "it is unclear which variable is the signal"
    raise needs(
        f"{found} (its arrays are {shapes or 'none'}; `brainpro inspect` names them). "
        f"Set `{setting}`"
    ) from LookupError(f"its variables are {some(arrays, most=20)}")


def _signal_key(arrays: Mapping[str, Any], key: str | None) -> str:
    matrices = [name for name, array in arrays.items() if sum(n > 1 for n in _shape(array)) > 1]
    return _key(arrays, "key", matrices[0] if key is None and len(matrices) == 1 else key)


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
