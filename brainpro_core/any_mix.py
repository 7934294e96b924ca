"""Pretraining's losses with every window's weights picked on the GPU by its process.

`BrainPro.forward` splits a batch by process, so its shapes change with the mix. Here they never
do, and one CUDA graph serves every mix. A branch that no window uses gets a gradient of zero.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from brainpro_core.batch import Batch
from brainpro_core.kernels import dtype_on
from brainpro_core.kernels.gpu.front_end import PROJECTED, projection_of, tokens
from brainpro_core.losses import separation_loss
from brainpro_core.masking import apply_mask
from brainpro_core.model import BrainPro


class _Pick(torch.autograd.Function):
    """Each window's own of some stacked matrices, laid out as `bmm` and its gradient want them."""

    @staticmethod
    def forward(ctx: Any, stack: Tensor, choice: Tensor, hot: Tensor) -> Tensor:
        ctx.save_for_backward(hot)
        transposed = stack.mT.to(hot.dtype, memory_format=torch.contiguous_format)
        return transposed.index_select(0, choice).mT

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        # A product adds the windows up in a fixed order, which `index_add` does not.
        summed = (ctx.saved_tensors[0] @ gradient.mT.flatten(1)).unflatten(1, gradient.mT.shape[1:])
        return (
            summed.mT.to(torch.float32, memory_format=torch.contiguous_format).contiguous(),
            None,
            None,
        )


class _Stack:
    """The parameters of some modules of one kind, of which each window takes one module's."""

    def __init__(self, modules: Sequence[nn.Module], without: tuple[str, ...] = ()) -> None:
        named = [dict(each.named_parameters()) for each in modules]
        shapes = {name: own.shape for name, own in named[0].items() if not name.startswith(without)}
        large = [
            name for name, shape in shapes.items() if name.endswith("weight") and len(shape) == 2
        ]
        self._matrices = {name: torch.stack([own[name] for own in named]) for name in large}
        self._shapes = {name: shape for name, shape in shapes.items() if name not in large}
        # The many small ones are picked together, and stay in float32.
        small = [own[name].flatten() for own in named for name in self._shapes]
        self._small = torch.cat(small).view(len(modules), 1, -1)

    def pick(self, choice: Tensor) -> dict[str, Tensor]:
        hot = torch.arange(len(self._small), device=choice.device)[:, None] == choice
        rounded, sizes = (
            hot.to(dtype_on(choice.device)),
            [each.numel() for each in self._shapes.values()],
        )
        small = _Pick.apply(self._small, choice, hot.float())[:, 0].split(sizes, 1)
        picked = {
            k: v.unflatten(1, self._shapes[k]) for k, v in zip(self._shapes, small, strict=True)
        }
        return picked | {k: _Pick.apply(v, choice, rounded) for k, v in self._matrices.items()}


def pretraining_losses(
    model: BrainPro, batch: Batch, y_proc: Tensor, mask: Tensor, epoch: Tensor, filter_rows: Tensor
) -> Tensor:
    """Return each window's reconstruction and separation loss, as (window, 2)."""
    signal, windows = apply_mask(batch, mask, model.mask_token).signal, len(batch)
    front_ends = [each.get_submodule("front_end") for each in model.encoders]
    transformers = [each.get_submodule("transformer") for each in model.encoders]
    stacks = _Stack(front_ends, PROJECTED), _Stack(transformers)
    projection = projection_of(front_ends, dtype_on(signal.device))

    def encoded(*choices: Tensor) -> list[Tensor]:
        """Encode the batch once for each of `choices`, which number an encoder for each window."""
        choice, times = torch.cat(choices), len(choices)
        own, others = (each.pick(choice) for each in stacks)
        patches = tokens(
            own, projection, choice, signal.repeat(times, 1, 1), filter_rows.repeat(times, 1)
        )
        return [*functional_call(transformers[0], others, patches).split(windows)]

    last, processes = torch.full_like(y_proc, len(model.encoders) - 1), len(model.processes)
    if model.single_encoder:
        (both,), separation = encoded(last), signal.new_zeros(windows)
    else:
        active, shared = encoded(y_proc, last)
        with torch.no_grad():
            others = [(y_proc + step) % processes for step in range(1, processes)]
            inactive = encoded(*others) if others else []
        apart = torch.stack([shared, *inactive])
        both, separation = torch.cat([active, shared], -1), separation_loss(apart, active).sum(0)
    decoders = _Stack([*model.decoders]).pick(y_proc)
    predicted = functional_call(model.decoders[0], decoders, (both, batch.sites()))
    prior = model.priors[y_proc[:, None], batch.sites()]
    return torch.stack([model.reconstruction_loss(predicted, batch, prior, epoch), separation], 1)
