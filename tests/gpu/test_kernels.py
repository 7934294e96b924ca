"""The Triton kernels against the authors' outputs, and against the plain route in float64."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from authors import PARITY, authors_tensors
from brainpro.models.authors_layout import converted
from brainpro_core import SIZES, kernels
from brainpro_core.batch import Batch
from brainpro_core.frontend import FrontEnd
from brainpro_core.kernels.gpu import functions

CASES = json.loads((PARITY / "cases.json").read_text())
real = pytest.mark.real


def error(found, expected):
    return ((found - expected).norm() / expected.norm().clamp(min=1e-2)).item()  # some are zero


@pytest.mark.parametrize(
    ("mixed", "tolerance"), [(False, 1e-4), pytest.param(True, 0.02, marks=real)]
)
@pytest.mark.parametrize("case", CASES)
def test_parity_with_the_authors(trusted, case, mixed, tolerance):
    device = trusted
    with np.load(PARITY / "cases.npz") as arrays:
        signal, mask, rebuilt = (
            torch.from_numpy(arrays[f"{case}_{each}"]).to(device)
            for each in ("signal", "mask", "reconstruction")
        )
    model, expected = converted(authors_tensors(), "").to(device), CASES[case]
    batch = Batch.from_names(signal.float(), expected["channels"])
    y_proc = [model.branches.index(expected["process"])] * len(batch)
    with torch.autocast(device.type, torch.bfloat16, mixed):
        assert kernels.choose_route(model.encoders[0].front_end, batch.signal) == "gpu"
        output = model(batch, y_proc, mask, expected["epoch"])
    output.loss.backward()
    assert error(output.reconstruction, rebuilt) < tolerance
    for part, norm in expected["grad_norm"].items():
        own = [v.grad for k, v in model.named_parameters() if k.startswith(part)]
        found = sum(each.double().square().sum().item() for each in own if each is not None) ** 0.5
        assert found == pytest.approx(norm, rel=2 * tolerance), part


@pytest.mark.parametrize(
    ("size", "counts", "samples", "mixed"),
    [
        ("base", [60, 1], 20, False),
        ("tiny", [5, 32], 40, False),
        pytest.param("base", [60, 19, 1, 33], 2000, True, marks=real),
        pytest.param("base", [22, 3], 800, True, marks=real),
        pytest.param("small", [19, 20], 400, True, marks=real),
    ],
)
def test_tokens_and_every_gradient(device, size, counts, samples, mixed):
    torch.manual_seed(0)
    front_end = FrontEnd(SIZES[size]).to(device)
    for each in front_end.parameters():
        each.data += 0.2 * torch.randn_like(each) * (each.ndim == 1)
    caps = tuple(tuple(torch.randperm(60)[:count].tolist()) for count in counts)
    signal = 0.3 * torch.randn(len(counts), max(counts), samples, device=device)
    probe = torch.randn(len(counts), samples // 20, SIZES[size].width, device=device)

    def results(model, route):
        own = signal.to(model.channel_filters.dtype, copy=True).requires_grad_()
        with torch.autocast(device.type, torch.bfloat16, mixed):
            tokens = model.along(route, Batch(own, caps))
        return tokens, *torch.autograd.grad(tokens, [own, *model.parameters()], probe.to(tokens))

    found, expected = results(front_end, "gpu"), results(copy.deepcopy(front_end).double(), "plain")
    names = ["tokens", "signal", *dict(front_end.named_parameters())]
    errors = dict(zip(names, map(error, found, expected), strict=True))
    assert max(errors.values()) < (0.03 if mixed else 1e-4), errors


@pytest.mark.parametrize("fault", ["wrong", "absent"])
def test_kernel_that_is_wrong_or_does_not_build_is_not_used(device, monkeypatch, fault):
    backward = functions.Convolve.backward

    def spoiled(ctx, *gradients):
        assert fault == "wrong", "no compiler"
        d_z, d_norm, *rest = backward(ctx, *gradients)
        return d_z, 1.15 * d_norm, *rest

    monkeypatch.setattr(functions.Convolve, "backward", spoiled)
    monkeypatch.setattr(kernels, "_doubts", {})
    front_end, signal = FrontEnd(SIZES["tiny"]).to(device), torch.zeros(1, 3, 20, device=device)
    with pytest.warns(UserWarning, match="disagree" if fault == "wrong" else "do not build"):
        assert kernels.choose_route(front_end, signal) == "plain"


def test_right_kernels_pass_their_own_check(device, monkeypatch):
    monkeypatch.setattr(kernels, "_doubts", {})
    front_end, signal = FrontEnd(SIZES["tiny"]).to(device), torch.zeros(1, 3, 20, device=device)
    assert kernels.choose_route(front_end, signal) == "gpu"


def test_size_that_the_kernels_cannot_take_is_plain(device):
    front_end = FrontEnd(replace(SIZES["tiny"], filters=12)).to(device)
    batch = Batch(torch.randn(1, 3, 20, device=device), ((0, 1, 2),))
    assert kernels.choose_route(front_end, batch.signal) == "plain"
    assert front_end(batch).isfinite().all()
