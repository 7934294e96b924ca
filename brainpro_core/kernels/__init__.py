"""The front end's fast routes, and the one place that chooses among them and the plain one."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from brainpro_core.batch import Batch
from brainpro_core.kernels.cpu import can_fuse
from brainpro_core.template import SITES

if TYPE_CHECKING:
    from brainpro_core.frontend import FrontEnd

MOST_GPU_FEATURES, GPU_FILTERS = 32, (8, 16, 32)
# Of each gradient, against float64. bfloat16 is usually within 0.015, and float32 within 1e-5.
TOLERANCES = {torch.bfloat16: 0.05, torch.float32: 1e-3}

_only_plain = ContextVar("only_plain", default=False)
_doubts: dict[tuple[object, ...], str | None] = {}


def choose_route(front_end: "FrontEnd", signal: Tensor) -> Literal["cpu", "gpu", "plain"]:
    if on_gpu(signal):
        return "plain" if why_not_gpu_kernels(front_end, signal) else "gpu"
    return "cpu" if can_fuse(signal, front_end.projection.weight) else "plain"


def on_gpu(tensor: Tensor) -> bool:
    return tensor.is_cuda


@contextmanager
def plain_route(only: bool = True) -> Iterator[None]:
    """Keep a GPU's front ends to torch's own layers."""
    token = _only_plain.set(only or _only_plain.get())
    try:
        yield
    finally:
        _only_plain.reset(token)


def dtype_on(device: torch.device) -> torch.dtype:
    """Return the type in which matrices are multiplied now."""
    is_mixed = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if is_mixed else torch.float32


def why_not_gpu_kernels(front_end: "FrontEnd", signal: Tensor) -> str | None:
    """Say why the kernels cannot take this signal. They first prove themselves at its length."""
    weight, dtype = front_end.channel_filters, dtype_on(signal.device)
    _, electrodes, samples = signal.shape
    if _only_plain.get() or torch.compiler.is_compiling():
        return "the plain route was asked for"
    if front_end.features > MOST_GPU_FEATURES or weight.shape[1] not in GPU_FILTERS:
        return "the kernels take up to 32 temporal features, and 8, 16 or 32 filters"
    if (
        dtype not in TOLERANCES
        or not signal.dtype == weight.dtype == torch.float32
        or electrodes > len(SITES)
    ):
        return "the kernels take float32 tensors of up to 60 channels, and autocast to bfloat16"
    sizes = front_end.features, weight.shape[1], samples
    key = signal.device, dtype, torch.is_grad_enabled(), sizes
    if key not in _doubts:
        try:
            _doubts[key] = _disagreement_with_float64(front_end, samples, TOLERANCES[dtype])
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Triton may be absent, or lack a compiler or this GPU
            _doubts[key] = f"the kernels do not build: {error!r}"[:300]
        if _doubts[key]:
            warnings.warn(
                f"This GPU takes the slow, plain route, since {_doubts[key]}", stacklevel=1
            )
    return _doubts[key]


def _disagreement_with_float64(front_end: "FrontEnd", samples: int, tolerance: float) -> str | None:
    """Try the kernels on noise with drawn weights, so that a diverged model cannot fail them."""
    draws, device = torch.Generator().manual_seed(0), front_end.channel_filters.device
    trial = copy.deepcopy(front_end).requires_grad_()
    for name, each in trial.named_parameters():
        centre = 1 if each.ndim == 1 and name.endswith("weight") else 0
        spread = 0.2 if each.ndim == 1 else each[0].numel() ** -0.5
        each.data.copy_(centre + spread * torch.randn(each.shape, generator=draws))
    caps = tuple(tuple(range(count)) for count in (len(SITES), 19, 5))
    signal = 0.3 * torch.randn(len(caps), len(SITES), samples, generator=draws).to(device)

    def results(model: "FrontEnd", route: Literal["gpu", "plain"]) -> dict[str, Tensor]:
        own = signal.to(model.channel_filters.dtype, copy=True).requires_grad_()
        tokens = model.along(route, Batch(own, caps))
        if not torch.is_grad_enabled():
            return {"tokens": tokens}
        named = {"signal": own, **dict(model.named_parameters())}
        probe = torch.randn(tokens.shape, generator=draws.manual_seed(1)).to(tokens)
        gradients = torch.autograd.grad(tokens, [*named.values()], probe)
        return {"tokens": tokens.detach(), **dict(zip(named, gradients, strict=True))}

    found = results(trial, "gpu")
    expected = results(trial.double(), "plain")
    # A bias that a norm removes has a gradient of zero.
    floor = 0.01 * torch.stack([each.norm() for each in expected.values()]).median().item()
    differs = disagreement(found, expected, tolerance, floor)
    return differs and f"the kernels disagree with it in {differs}"


def disagreement(
    found: Mapping[str, Tensor], expected: Mapping[str, Tensor], tolerance: float, floor: float = 0
) -> str | None:
    """Name the tensor with the largest relative error, if that is beyond the tolerance.

    Each tensor's size counts as `floor` more than it is, so that a tiny one may be mere rounding.
    """
    pairs = [((found[name] - each).norm(), each.norm()) for name, each in expected.items()]
    errors = torch.stack([error / (size + floor + 1e-30) for error, size in pairs]).nan_to_num(
        torch.inf
    )
    if (worst := errors.max().item()) <= tolerance:
        return None
    return f"{[*expected][int(errors.argmax())]}, by {worst:.1%}"
