"""The variables of a MAT, NPY, NPZ or pickle file, and finding those that a setting names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from brainpro.config.paths import ending_of, fits
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.pickles import load_array
from brainpro.datasets.readers.source import cut_short, needs
from brainpro.errors import SetAsideError, abbreviate
from brainpro.isolation import isolated

Variables = Mapping[str, Any]


def variables_in(path: Path) -> Variables:
    """Return a file's variables. The one array of an NPY file or a pickle has the empty name."""
    match ending_of(path.name):
        case ".npy":
            return {"": mapped(path)}
        case ".pkl":
            return {"": load_array(path)}
        case ".npz":
            return dict(_in_npz(path))
    return dict(_nested(h5py.File(path) if h5py.is_hdf5(path) else load_mat(path)))


def load_mat(path: Path) -> dict[str, Any]:
    limits.require_loadable_mat(path)
    return isolated(lambda: loadmat(path, simplify_cells=True))


def mapped(path: Path) -> NDArray[Any]:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "greater than file size" in str(error):
            raise cut_short("it is smaller than its header says") from error
        why = "it is damaged, or holds Python objects. Save a plain array of numbers."
        raise SetAsideError("unreadable", why) from error


def _in_npz(path: Path) -> Iterator[tuple[str, Any]]:
    limits.require_loadable_zip(path)
    with np.load(path, allow_pickle=False) as archive:
        for name in archive:
            with suppress(ValueError):  # Python objects, which are never loaded
                yield name, archive[name]


def _nested(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each variable and field. A cell array of matrices comes as a list."""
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


def named(variables: Variables, setting: str, key: str | None) -> list[Any]:
    """Return the variable `key`, or all that fit a `key` with a *, in their numbers' order."""
    names = [name for name in variables if key and name.lower() == key.lower()]
    names = [name for name in names if name == key or len(names) == 1]
    if key and "*" in key:
        names = [name for name in variables if fits(name, key)]
        names.sort(key=lambda name: list(map(int, re.findall(r"\d+", name))))
    if names:
        return [variables[name] for name in names]
    # Labs name variables after people, so only the cause has the names, for `inspect` to show.
    sizes = filter(None, map(_shape, variables.values()))
    shapes = abbreviate("×".join(map(str, size)) for size in sizes)
    found = f"it has no variable {key}" if key else "it is unclear which variable is the signal"
    raise needs(
        f"{found} (its arrays are {shapes or 'none'}; `brainpro inspect` names them). "
        f"Set `{setting}`"
    ) from LookupError(f"its variables are {abbreviate(variables, most=20)}")


def signals_in(variables: Variables, key: str | None) -> list[Any]:
    matrices = [each for each in variables.values() if sum(n > 1 for n in _shape(each)) > 1]
    if "" in variables:
        return [variables[""]]
    chosen = matrices if key is None and len(matrices) == 1 else named(variables, "key", key)
    return [cell for each in chosen for cell in (each if isinstance(each, list) else [each])]


def values_of(variable: Any) -> list[Any]:
    """Return a variable as a flat list. In MAT 7.3, a cell of text refers to letters' codes."""
    values = np.ravel(variable).tolist()
    if isinstance(variable, h5py.Dataset) and h5py.check_dtype(ref=variable.dtype):
        return ["".join(map(chr, np.ravel(variable.file[each]))) for each in values]
    return values
