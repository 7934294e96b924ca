import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from brainpro.datasets.readers.pickles import load_array
from brainpro.errors import SetAsideError


@given(
    arrays.arrays(arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes()),
    st.sampled_from("CFK"),
    st.integers(0, 5),
)
def test_any_array_of_numbers_comes_back(tmp_path_factory, array, order, protocol):
    array = np.moveaxis(array, 0, -1)
    file = tmp_path_factory.mktemp("pickle") / "a.pkl"
    file.write_bytes(pickle.dumps(np.asarray(array, order=order), protocol))
    np.testing.assert_array_equal(load_array(file), array)


def test_axes_in_any_order(tmp_path):
    array = np.arange(24.0).reshape(2, 3, 4).transpose(1, 2, 0)
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(array, 5))
    np.testing.assert_array_equal(load_array(tmp_path / "a.pkl"), array)


def test_numpy_1_spells_its_module_otherwise(tmp_path):
    content = pickle.dumps(np.eye(3), 2).replace(b"numpy._core", b"numpy.core")
    (tmp_path / "a.pkl").write_bytes(content)
    np.testing.assert_array_equal(load_array(tmp_path / "a.pkl"), np.eye(3))


class Call:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_nothing_else_is_run_or_loaded(tmp_path):
    proof = tmp_path / "ran"
    contents = {
        "asks for 'posix.mkdir'": Call(os.mkdir, (str(proof),)),
        "asks for 'numpy.save'": [np.ones(3), Call(np.save, (str(proof), 1))],
        "other things than real numbers": np.array([None, 1]),
        "holds no array": Call(np.ndarray, ((1,), np.dtype("O"), b"AAAAAAAA")),
        "no array": {"data": np.ones(3)},
    }
    for message, content in contents.items():
        (tmp_path / "a.pkl").write_bytes(pickle.dumps(content))
        with pytest.raises(SetAsideError, match=message):
            load_array(tmp_path / "a.pkl")
    assert not list(tmp_path.glob("ran*"))
