"""A model's passes on a GPU: through the kernels and in CUDA graphs, once they prove right."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro.training.graphs import LOSSES, Graphs, Results, RouteError, differences, undone
from brainpro_core.batch import Batch
from brainpro_core.frontend import FrontEnd
from brainpro_core.kernels import plain_route, why_not_gpu_kernels
from brainpro_core.template import SITES

WINDOWS_CHECKED = 4  # which the plain route can hold in float32 on any GPU
TOLERANCE = 0.15  # of a gradient in bfloat16, through the whole model

# It gives the number to minimise, and the losses to report.
Loss = Callable[..., tuple[Tensor, Tensor]]


class FastRoute:
    """A `loss` of tensors alone, which is run with its backward pass as one graph."""

    def __init__(
        self, model: nn.Module, loss: Loss, precision: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        self.model, self._loss, self._precision = model, loss, precision
        self._parameters = {k: v for k, v in model.named_parameters() if v.requires_grad}
        self.graphs = Graphs(self._results, model)

    def require_agreement(
        self, inputs: tuple[Tensor, ...], plain: Callable[[], tuple[Tensor, Tensor]]
    ) -> None:
        """Raise unless `inputs` give the loss and the gradients that the plain route does."""
        was_training = self.model.training
        try:
            with undone(self.model.eval()):  # without dropout
                found = self._results(*inputs)
                with plain_route():
                    expected = self._differentiated(plain, nullcontext())
        finally:
            self.model.train(was_training)
        if differs := differences(found, expected, TOLERANCE):
            raise RouteError(f"its step disagrees with the plain one in {differs}")

    def accumulate(self, inputs: tuple[Tensor, ...], is_only_pass: bool) -> Tensor:
        """Add a pass's gradients to the parameters', and return its losses."""
        results, parameters = self.graphs(*inputs), [*self._parameters.values()]
        gradients = [results[name] for name in self._parameters]
        if parameters[0].grad is None:
            # The next pass would overwrite them.
            kept = gradients if is_only_pass else torch._foreach_mul(gradients, 1)
            for parameter, gradient in zip(parameters, kept, strict=True):
                parameter.grad = gradient
        else:
            torch._foreach_add_([cast(Tensor, each.grad) for each in parameters], gradients)
        return results[LOSSES].clone()

    def _results(self, *inputs: Tensor) -> Results:
        with self._precision():
            for each in self.model.modules():
                if isinstance(each, FrontEnd) and (why := why_not_gpu_kernels(each, inputs[0])):
                    raise RouteError(why)
        return self._differentiated(lambda: self._loss(*inputs), self._precision())

    def _differentiated(
        self, loss: Callable[[], tuple[Tensor, Tensor]], precision: AbstractContextManager[Any]
    ) -> Results:
        with precision:
            total, losses = loss()
        gradients = torch.autograd.grad(total, [*self._parameters.values()], materialize_grads=True)
        # The fused AdamW wants each gradient laid out as its parameter is.
        named = zip(self._parameters, map(Tensor.contiguous, gradients), strict=True)
        return {LOSSES: losses.detach(), **dict(named)}


def fixed_size(batch: Batch) -> Batch:
    """Pad a batch to the most channels that there can be, so that caps need no graphs."""
    absent = len(SITES) - batch.signal.shape[1]
    return Batch(F.pad(batch.signal, (0, 0, 0, absent)) if absent else batch.signal, batch.caps)
