"""Calls the kernels of `kernels.c` in order, and does the norms' small algebra between them."""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from brainpro_core.config import NORM_EPSILON, NORM_GROUPS
from brainpro_core.kernels.cpu.library import library
from brainpro_core.template import PATCH_SAMPLES

MIN_SAMPLES = 48  # the widest COLUMN of rows.h
MARGIN = 16  # as in kernels.c
LAYERS = 3


def can_fuse(signal: Tensor, weight: Tensor) -> bool:
    return (
        signal.is_cpu
        and weight.is_cpu
        and signal.dtype == weight.dtype == torch.float32
        and signal.shape[-1] >= MIN_SAMPLES
        # Tracers and exporters see only what goes through torch.
        and not (torch.compiler.is_compiling() or torch.jit.is_tracing())  # type: ignore[attr-defined]
        and not torch.is_autocast_enabled("cpu")
        and library() is not None
    )


class _Shape(NamedTuple):
    windows: int
    electrodes: int
    features: int
    filters: int
    width: int
    samples: int


class _Kernels:
    """The kernels for one shape, called by name with tensors."""

    def __init__(self, shape: _Shape) -> None:
        _, electrodes, features, filters, width, samples = shape
        rows = max(features + max(features, MARGIN), filters + electrodes)
        pitch = (samples + 3 * MARGIN - 1) // MARGIN * MARGIN
        room = rows * pitch + features * (samples + width * PATCH_SAMPLES)
        threads = torch.get_num_threads()
        self._scratch = torch.empty(threads, room, dtype=torch.float32, device="cpu")
        padded = self._scratch[:, : rows * pitch].unflatten(1, (rows, pitch))
        padded[..., :MARGIN] = padded[..., MARGIN + samples :] = 0
        fields = (*shape, threads, pitch, rows, room, self._scratch.data_ptr())
        self._shape = (ctypes.c_int64 * len(fields))(*fields)

    def __call__(self, name: str, *arguments: Tensor | int | None) -> None:
        # Outputs are contiguous already, so only inputs are ever copied.
        held = [each.contiguous() if isinstance(each, Tensor) else each for each in arguments]
        words = [each.data_ptr() if isinstance(each, Tensor) else each for each in held]
        getattr(library(), name)(self._shape, *map(ctypes.c_void_p, words))


class _Norm:
    """A group norm, from sums of shape (window, channel, row, 2) over rows of `samples` values."""

    def __init__(self, sums: Tensor, samples: int, groups: int, weight: Tensor, bias: Tensor):
        self._groups, self._weight = groups, weight.double()
        self._values = sums.shape[2] * samples
        mean, square = self._group_means(sums.sum(2)).unbind(-1)
        self._precision = ((square - mean * mean).clamp(min=0) + NORM_EPSILON).rsqrt()
        scale = self._precision * self._weight
        self.table = torch.stack([mean, scale, bias.double().expand_as(mean)], dim=-1).float()

    def _group_means(self, sums: Tensor) -> Tensor:
        grouped = sums.unflatten(1, (self._groups, -1))
        return grouped.mean(2, keepdim=True).expand_as(grouped).flatten(1, 2) / self._values

    def backward(self, sums: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the kernels' `Pull`, and the gradients of weight and bias."""
        sums, precision = sums.sum(2), self._precision
        level, spread = self._group_means(sums * self._weight[:, None]).unbind(-1)
        pull = [precision * self._weight, -(precision**3) * spread, -precision * level]
        d_weight, d_bias = (sums[..., 1] * precision).sum(0), sums[..., 0].sum(0)
        return torch.stack(pull, dim=-1).float(), d_weight.float(), d_bias.float()


def _sums_for(activation: Tensor) -> Tensor:
    return activation.new_empty(*activation.shape[:-1], 2, dtype=torch.float64)


def _forward(
    signal: Tensor,
    mix: Tensor,
    projection: Tensor,
    parameters: Sequence[Tensor],
    room_for: Callable[..., Tensor],
) -> tuple[Tensor, _Shape, list[_Norm], list[Tensor]]:
    """Run the forward kernels. `room_for(number, shape)` gives the memory of an activation."""
    windows, electrodes, samples = signal.shape
    features, filters, width = len(parameters[0]), mix.shape[-1], len(projection)
    shape = _Shape(windows, electrodes, features, filters, width, samples)
    run = _Kernels(shape)

    layers, table, norms = [signal], None, []
    for layer in range(LAYERS):
        weight, bias, *affine = parameters[4 * layer : 4 * layer + 4]
        out = room_for(layer, windows, electrodes, features, samples)
        sums = _sums_for(out)
        run("convolve", weight.shape[-1], layers[-1], table, weight, bias, out, sums)
        norms.append(_Norm(sums.transpose(1, 2), samples, NORM_GROUPS, *affine))
        layers.append(out)
        table = norms[-1].table

    mixed = room_for(LAYERS, windows, filters, features, samples)
    sums = _sums_for(mixed)
    run("mix", layers[-1], table, mix.mT, mixed, sums)
    norms.append(_Norm(sums, samples, 2 * NORM_GROUPS, *parameters[-2:]))
    shares = signal.new_empty(windows, filters, width, samples // PATCH_SAMPLES)
    run("project", mixed, norms[-1].table, projection, shares)
    return shares.sum(1).mT.contiguous(), shape, norms, [*layers, mixed]


class _Rooms(threading.local):
    """Two blocks of memory that take turns, which suffice when there is no backward pass.

    They are kept, since the page faults of new ones would cost as much as the arithmetic.
    """

    def __init__(self) -> None:
        self._blocks: dict[int, Tensor] = {}

    def __call__(self, number: int, *shape: int) -> Tensor:
        size, block = math.prod(shape), self._blocks.get(number % 2)
        if block is None or len(block) < size:
            block = self._blocks[number % 2] = torch.empty(size, dtype=torch.float32, device="cpu")
        return block[:size].view(shape)


_rooms = _Rooms()


def fused_front_end(signal: Tensor, mix: Tensor, projection: Tensor, *parameters: Tensor) -> Tensor:
    if torch.is_grad_enabled():
        return FusedFrontEnd.apply(signal, mix, projection, *parameters)
    return _forward(signal, mix, projection, parameters, _rooms)[0]


class FusedFrontEnd(torch.autograd.Function):
    """The front end as one autograd function, short of the projection's bias and GELU.

    `mix` is (window, electrode, filter). `parameters` are the weight and bias of each
    convolution and then of its norm, and last those of the filters' norm.
    """

    @staticmethod
    def forward(
        ctx: Any, signal: Tensor, mix: Tensor, projection: Tensor, *parameters: Tensor
    ) -> Tensor:
        tokens, ctx.shape, ctx.norms, activations = _forward(
            signal, mix, projection, parameters, lambda _, *shape: signal.new_empty(shape)
        )
        *layers, mixed = activations
        ctx.save_for_backward(mix, projection, mixed, *layers, *parameters[: 4 * LAYERS : 4])
        return tokens

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_tokens: Tensor) -> tuple[Tensor | None, ...]:
        mix, projection, mixed, *rest = ctx.saved_tensors
        layers, weights = rest[:-LAYERS], rest[-LAYERS:]
        windows, electrodes, features, filters, *_ = ctx.shape
        run, tables = _Kernels(ctx.shape), [None, *(norm.table for norm in ctx.norms)]

        d_normed, sums = torch.empty_like(mixed), _sums_for(mixed)
        d_projection = projection.new_empty(windows, *projection.shape)
        inputs = mixed, tables[-1], projection, d_tokens, d_tokens.mT
        run("project_back", *inputs, d_normed, d_projection, sums)
        d_projection = d_projection.sum(0) if windows > 1 else d_projection[0]
        pull, *gradients = ctx.norms[-1].backward(sums)

        gradient, sums = torch.empty_like(layers[-1]), _sums_for(layers[-1])
        d_mix = mix.new_empty(windows, features, filters, electrodes)
        mixing = layers[-1], tables[-2], mix, mixed, tables[-1], pull
        run("mix_back", *mixing, d_normed, gradient, d_mix, sums)

        d_signal = mix.new_empty(layers[0].shape) if ctx.needs_input_grad[0] else None
        for layer, weight in reversed(list(enumerate(weights))):
            pull, *d_affine = ctx.norms[layer].backward(sums.transpose(1, 2))
            d_weight = weight.new_empty(windows * electrodes, *weight.shape)
            d_bias = sums.new_empty(windows * electrodes, features)
            before = layers[layer], tables[layer], weight.flip(-1).movedim(0, -1)
            after = layers[layer + 1], tables[layer + 1], pull
            outputs = gradient, d_weight, d_bias, sums, d_signal
            run("convolve_back", weight.shape[-1], *before, *after, *outputs)
            gradients = [d_weight.sum(0), d_bias.sum(0).float(), *d_affine, *gradients]
        return d_signal, d_mix.sum(1).mT, d_projection, *gradients
