"""MAT, NPY and NPZ arrays, whose names, rate and unit are in the dataset's YAML."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from brainpro.config.reading import Reading
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import Source, cut_short, joined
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


def numbered(count: int) -> list[str]:
    return [f"#{number}" for number in range(1, count + 1)]


class _Trials:
    """A stored array, indexed as (trial, channel, time) without loading the rest."""

    def __init__(self, array: Callable[[], Any], axes: Sequence[str]) -> None:
        self._array, self._axes = array, list(axes)
        sizes = dict(zip(axes, array().shape, strict=True))
        self.shape = (sizes.get("trial", 1), sizes["channel"], sizes["time"])

    def __getitem__(self, place: tuple[int, slice, slice]) -> NDArray[Any]:
        wanted = dict(zip(("trial", "channel", "time"), place, strict=True))
        piece = self._array()[tuple(wanted[axis] for axis in self._axes)]
        return piece if self._axes.index("channel") < self._axes.index("time") else piece.T


def open_array(path: Path, ending: str, reading: Reading) -> Source:
    sfreq = rate_of(reading)
    if not isinstance(reading.channels, list):
        raise needs("an array does not name its channels. List them in order under `channels`")
    arrays = {"": _mapped(path)} if ending == ".npy" else dict(_arrays_in(path, ending))
    array = arrays["" if ending == ".npy" else _signal_key(arrays, reading.key)]
    if array.dtype.kind not in "iuf":
        raise SetAsideError("unreadable", "its array does not hold real numbers. Save it again.")
    order = -1 if isinstance(array, h5py.Dataset) else 1  # HDF5 has MATLAB's axes in reverse
    axes = _axes(array.shape[::order], reading.axes, len(reading.channels))[::order]
    # A map that stayed open would keep every page that was read in memory.
    trials = _Trials((lambda: _mapped(path)) if ending == ".npy" else (lambda: array), axes)
    n_trials, n_channels, length = trials.shape
    source = Source(numbered(n_channels), sfreq, n_trials * length, joined(trials), {})
    limits.require_extent(sfreq, source.seconds)
    source.split_at(range(0, source.n_times, length or 1))
    if reading.labels_key:
        labels = np.ravel(arrays[_key(arrays, "labels_key", reading.labels_key)]).tolist()
        if len(labels) != n_trials:
            raise needs(f"it has {n_trials} trials and {len(labels)} labels. Correct `labels_key`")
        source.events = [
            Event(trial.onset, length / sfreq, whole(str(label).strip()))
            for trial, label in zip(source.segments, labels, strict=True)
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
            yield from archive.items()
    elif h5py.is_hdf5(path):
        yield from _nested(h5py.File(path))
    else:
        limits.require_loadable_mat(path)
        yield from _nested(loadmat(path, simplify_cells=True))


def _nested(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, item in group.items():
        if name.startswith(("__", "#")):
            continue
        if isinstance(item, Mapping):
            yield from _nested(item, f"{prefix}{name}.")
        elif hasattr(item, "shape"):
            yield prefix + name, item


def _key(arrays: Mapping[str, Any], setting: str, key: str | None) -> str:
    if key is None or key not in arrays:
        # Labs name variables after people, so only their shapes are told.
        shapes = some("×".join(map(str, array.shape)) for array in arrays.values()) or "none"
        found = f"it has no variable {key}" if key else "it is unclear which variable is the signal"
        raise needs(f"{found} (its arrays are {shapes}). Set `{setting}`, as in data or eeg.x,")
    return key


def _signal_key(arrays: Mapping[str, Any], key: str | None) -> str:
    matrices = [name for name, array in arrays.items() if sum(n > 1 for n in array.shape) > 1]
    return _key(arrays, "key", matrices[0] if key is None and len(matrices) == 1 else key)


def _axes(shape: tuple[int, ...], given: Sequence[str] | None, n_channels: int) -> Sequence[str]:
    size = f"its array is {' × '.join(map(str, shape))}"
    if given and len(given) == len(shape):
        return given
    if given or len(shape) != 2 or shape[0] == shape[1]:
        raise needs(f"{size}. Name each dimension, as in `axes: [trial, channel, time]`,")
    if n_channels not in shape:
        raise needs(f"{size}, and {n_channels} channels are named. Correct `channels`")
    return ["channel", "time"] if shape[0] == n_channels else ["time", "channel"]
