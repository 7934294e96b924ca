"""A pass's forward and backward as a CUDA graph, since launching its kernels takes far longer."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from brainpro_core.kernels import disagreement

REPLAY_TOLERANCE = 0.01  # atomic sums may come in another order
LOSSES = "the loss"  # among a pass's results, beside each parameter's gradient
Results = dict[str, Tensor]


class RouteError(Exception):
    """The fast route cannot be trusted here. The message says why."""


class _Graph(NamedTuple):
    inputs: list[Tensor]
    replay: Callable[[], Results]


class Graphs:
    """A function of tensors, with a graph for each set of shapes that it meets.

    A call fills that graph's fixed buffers. Its results hold until the next call.
    """

    def __init__(self, function: Callable[..., Results], model: nn.Module) -> None:
        self._function, self._model = function, model
        self._graphs: dict[tuple[torch.Size, ...], _Graph] = {}
        self._pool: torch.cuda._POOL_HANDLE | None = None

    def __len__(self) -> int:
        return len(self._graphs)

    def __call__(self, *inputs: Tensor) -> Results:
        if (key := tuple(each.shape for each in inputs)) not in self._graphs:
            self._graphs[key] = self._captured([each.clone() for each in inputs])
        graph = self._graphs[key]
        for buffer, values in zip(graph.inputs, inputs, strict=True):
            buffer.copy_(values)
        return graph.replay()

    def _captured(self, inputs: list[Tensor]) -> _Graph:
        if not inputs[0].is_cuda:
            return _Graph(inputs, lambda: self._function(*inputs))
        graph, side, main = torch.cuda.CUDAGraph(), torch.cuda.Stream(), torch.cuda.current_stream()
        with undone(self._model):
            side.wait_stream(main)
            with torch.cuda.stream(side):  # which also builds all that is lazy
                expected = self._function(*inputs)
            main.wait_stream(side)
        # The loader's threads go on pinning memory meanwhile.
        capture = torch.cuda.graph(graph, self._pool, side, capture_error_mode="thread_local")
        with torch.cuda.stream(side), capture:  # a capture that fails does not leave its stream
            results = self._function(*inputs)
        self._pool = graph.pool()
        with undone(self._model):
            graph.replay()
        if differs := differences(results, expected, REPLAY_TOLERANCE):
            raise RouteError(f"a CUDA graph disagrees with its own step in {differs}")

        def replay() -> Results:
            graph.replay()
            return results

        return _Graph(inputs, replay)


def differences(found: Results, expected: Results, tolerance: float) -> str | None:
    """Compare losses and gradients. Where a model has diverged, that is for its loop to say."""
    norms = torch.stack([each.norm() for name, each in expected.items() if name != LOSSES])
    if not math.isfinite(whole := norms.norm().item()):
        return None
    losses = disagreement(found, {LOSSES: expected[LOSSES]}, tolerance / 5)
    return losses or disagreement(found, expected, tolerance, floor=0.02 * whole)


@contextmanager
def undone(model: nn.Module) -> Iterator[None]:
    """Put back the random state and the model's buffers, so that a trial changes no result."""
    device = next(model.parameters()).device
    saved = [(each, each.clone()) for each in model.buffers()]
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        for buffer, values in saved:
            buffer.copy_(values)
