"""The kernels as autograd functions.

The sums for each norm are differentiable outputs, so the norms' small algebra is left to autograd.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from brainpro_core.config import NORM_GROUPS
from brainpro_core.kernels.gpu import kernels

ROWS, TAPS = kernels.ROWS.value, kernels.TAPS.value
# Each kernel's warps and pipeline stages, as tuned on an H100.
LAUNCH = {
    "first": (4, 3),
    "first_backward": (8, 5),
    "convolve": (4, 5),
    "convolve_backward": (4, 3),
    "mix": (4, 3),
    "mix_backward": (4, 3),
}
CHUNKS = (40, 20)  # samples for each program: the first that divides a window
SAMPLES_ADDED_AT_ONCE = 16


class _Launch:
    """One kernel's programs, for activations of (window, time, electrode, feature)."""

    def __init__(self, name: str, like: Tensor) -> None:
        windows, samples, _, features = like.shape
        chunk = next(each for each in CHUNKS if samples % each == 0)
        self._kernel, self._like, self._grid = (
            getattr(kernels, name),
            like,
            (samples // chunk, windows),
        )
        warps, stages = LAUNCH[name]
        self._options = {"T": samples, "N": features, "CHUNK": chunk}
        self._options |= {"num_warps": warps, "STAGES": stages, "enable_fp_fusion": True}
        if "EXACT" in self._kernel.arg_names:
            self._options["EXACT"] = like.dtype == torch.float32

    def partials(self, *shape: int) -> Tensor:
        """Return room for each program's result. Atomic sums would differ from run to run."""
        return self._like.new_empty(*self._grid[::-1], *shape, dtype=torch.float32)

    def __call__(self, *tensors: Tensor, **options: int) -> None:
        with torch.cuda.device_of(self._like):
            self._kernel[self._grid](
                *(each.contiguous() for each in tensors), **self._options, **options
            )


class First(torch.autograd.Function):
    """The first convolution, of a signal that is (window, padded time, electrode)."""

    @staticmethod
    def forward(
        ctx: Any, signal: Tensor, weight: Tensor, counts: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        signal, weight = _as(signal, dtype), _as(weight, dtype)
        (windows, padded, rows), features = signal.shape, weight.shape[-1]
        out = signal.new_empty(windows, padded - TAPS, rows, features)
        launch = _Launch("first", out)
        launch(signal, weight, counts, out, sums := launch.partials(2, features))
        ctx.save_for_backward(signal, weight, counts)
        return out, sums.sum(1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_sums: Tensor) -> tuple[Tensor | None, ...]:
        signal, weight, counts = ctx.saved_tensors
        (windows, samples, rows, features), launch = d_out.shape, _Launch("first_backward", d_out)
        d_taps, d_weight = (
            signal.new_empty(windows, samples, TAPS, rows),
            launch.partials(TAPS, features),
        )
        launch(signal, weight, counts, d_out, d_sums, d_taps, d_weight)
        d_signal = None
        if ctx.needs_input_grad[0]:  # for the mask token
            d_signal = torch.empty_like(signal, dtype=torch.float32)
            grid = -(-(samples + TAPS) // SAMPLES_ADDED_AT_ONCE), windows
            kernels.overlap_add[grid](
                d_taps,
                counts,
                d_signal,
                samples,
                SAMPLES_ADDED_AT_ONCE,
                enable_fp_fusion=True,
            )
        return d_signal, d_weight.sum(1), None, None


class Convolve(torch.autograd.Function):
    """A norm, GELU and the next convolution."""

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, norm: Tensor, weight: Tensor, counts: Tensor
    ) -> tuple[Tensor, Tensor]:
        weight, out, launch = _as(weight, z.dtype), torch.empty_like(z), _Launch("convolve", z)
        launch(z, norm, weight, counts, out, sums := launch.partials(2, z.shape[-1]))
        ctx.save_for_backward(z, norm, weight, counts, out)
        return out, sums.sum(1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_sums: Tensor) -> tuple[Tensor | None, ...]:
        features, launch = d_out.shape[-1], _Launch("convolve_backward", d_out)
        d_norm, d_weight = launch.partials(2, features), launch.partials(3, features, features)
        launch(
            *ctx.saved_tensors, d_out, d_sums, d_z := d_out.new_empty(d_out.shape), d_norm, d_weight
        )
        return d_z, d_norm.sum(1), d_weight.sum(1), None


class Mix(torch.autograd.Function):
    """A norm, GELU, the spatial filters and GELU, giving (group, window, time, filter, feature)."""

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, norm: Tensor, mix: Tensor, counts: Tensor
    ) -> tuple[Tensor, Tensor]:
        (windows, samples, _, features), filters, groups = z.shape, mix.shape[1], 2 * NORM_GROUPS
        mix, launch = _as(mix, z.dtype), _Launch("mix", z)
        out = z.new_empty(groups, windows, samples, filters // groups, features)
        launch(z, norm, mix, counts, out, sums := launch.partials(2, filters), K=filters)
        ctx.save_for_backward(z, norm, mix, counts)
        return out, sums.sum(1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_sums: Tensor) -> tuple[Tensor | None, ...]:
        z, norm, mix, counts = ctx.saved_tensors
        launch, d_z = _Launch("mix_backward", z), torch.empty_like(z)
        d_norm, d_mix = launch.partials(2, z.shape[-1]), launch.partials(*mix.shape[1:])
        launch(z, norm, mix, counts, d_out, d_sums, d_z, d_norm, d_mix, K=mix.shape[1])
        return d_z, d_norm.sum(1), d_mix.sum(1), None


def _as(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype, memory_format=torch.contiguous_format).contiguous()
