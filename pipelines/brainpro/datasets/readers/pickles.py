"""One pickled array of numbers, loaded without running anything that the file names.

NumPy's own constructors are not safe to offer: with an object type they take raw pointers from the
file. So stand-ins only note their arguments, and the array is built here.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brainpro.datasets.readers import limits
from brainpro.errors import SetAsideError


def _refused(what: str) -> SetAsideError:
    return SetAsideError(
        "unreadable",
        f"it {what}, and only one NumPy array of numbers is loaded from a pickle. Fetch it from "
        "the publisher again, or save it as NPY.",
    )


class _Call:
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        called = f"{module}.{name}"
        if not re.fullmatch(
            r"numpy\.(ndarray|dtype|_?core\.(multiarray\._reconstruct|numeric\._frombuffer))"
            r"|_codecs\.encode",  # how protocol 2 writes bytes
            called,
        ):
            raise _refused(f"asks for {called[:80]!r}")
        return type(name, (_Call,), {})  # a new class, so that a file can alter nothing lasting


def load_array(path: Path) -> NDArray[Any]:
    limits.require_loadable(path.stat().st_size)
    with path.open("rb") as file:
        found = _Unpickler(file, encoding="latin1").load()
    match type(found).__name__:
        case "_reconstruct":
            _, shape, dtype, is_fortran, data = found.state
            order, axes = "F" if is_fortran else "C", []
        case "_frombuffer":
            data, dtype, shape, order, *axes = found.arguments
        case _:
            raise _refused("holds no array")
    if not re.fullmatch(r"[iuf][1248]", dtype.arguments[0]):
        raise _refused("holds other things than real numbers")
    data = data.arguments[0] if isinstance(data, _Call) else data
    content = data.encode("latin1") if isinstance(data, str) else data
    numbers = np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1])
    array = np.frombuffer(content, numbers).reshape(shape, order="F" if order == "F" else "C")
    return array.transpose(axes[0]) if order == "K" else array
