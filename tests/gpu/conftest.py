"""These tests need a GPU, or else TRITON_INTERPRET=1, under which the slow ones are skipped."""

import os

import pytest
import torch

from brainpro.training import fast_route
from brainpro_core import kernels

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "real: needs a real GPU")
    if not (INTERPRETED or torch.cuda.is_available()):
        raise pytest.UsageError(f"torch {torch.__version__} finds no GPU")


def pytest_runtest_setup(item):
    if INTERPRETED and "real" in item.keywords:
        pytest.skip("it needs a real GPU")


def keep_comparisons_boolean(monkeypatch):
    """Triton 3.9's interpreter types a comparison of scalars as an integer, and then refuses it."""
    from triton.language import int1
    from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

    binary_op = InterpreterBuilder.binary_op

    def typed(*arguments):
        result = binary_op(*arguments)
        return TensorHandle(result.data, int1) if result.data.dtype == bool else result

    monkeypatch.setattr(InterpreterBuilder, "binary_op", typed)


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # for an exact plain route
    if INTERPRETED:
        monkeypatch.setattr(kernels, "on_gpu", lambda tensor: True)
        keep_comparisons_boolean(monkeypatch)
    return torch.device("cpu") if INTERPRETED else torch.device("cuda", 0)


@pytest.fixture
def trusted(monkeypatch, device):
    """The interpreter is too slow for the checks at start-up, which have tests of their own."""
    torch.manual_seed(0)
    if device.type == "cpu":
        monkeypatch.setattr(kernels, "_disagreement_with_float64", lambda *_: None)
        monkeypatch.setattr(kernels, "_doubts", {})
        monkeypatch.setattr(fast_route.FastRoute, "require_agreement", lambda *_: None)
    return device
