import pytest

from brainpro_core import frontend
from brainpro_core.kernels.cpu import function


@pytest.fixture(params=["fused", "plain", "padded"])
def route(request, monkeypatch):
    """The front end's three ways: a CPU with a C compiler, one without, and a GPU's."""
    if request.param == "fused" and function.library() is None:
        pytest.skip("there is no C compiler with OpenMP")
    if request.param == "plain":
        monkeypatch.setattr(function, "library", lambda: None)
    if request.param == "padded":
        monkeypatch.setattr(frontend, "pads", lambda signal: True)
    return request.param
