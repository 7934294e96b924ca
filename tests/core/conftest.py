import pytest

from brainpro_core.kernels.cpu import function


@pytest.fixture(params=["fused", "plain"])
def route(request, monkeypatch):
    """The front end's two ways on a CPU: with a C compiler, and without."""
    if request.param == "fused" and function.library() is None:
        pytest.skip("there is no C compiler with OpenMP")
    if request.param == "plain":
        monkeypatch.setattr(function, "library", lambda: None)
    return request.param
