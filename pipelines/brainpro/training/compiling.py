"""torch.compile for the front end on a GPU, where the run is long enough to repay the wait."""

from functools import partial

import torch
from torch import Tensor, nn

from brainpro_core.frontend import FrontEnd

WORTH_COMPILING_WINDOWS = 200_000


def compile_if_worthwhile(model: nn.Module, device: torch.device, windows: int) -> bool:
    """`windows` is how many the run has yet to train on."""
    if worthwhile := device.type == "cuda" and windows >= WORTH_COMPILING_WINDOWS:
        compile_front_ends(model)
    return worthwhile


def compile_front_ends(model: nn.Module) -> None:
    """All encoders and caps share four graphs: with gradients or not, for one window or more."""
    torch._dynamo.config.suppress_errors = True  # without a compiler, run as before
    compiled = torch.compile(FrontEnd.tokens)

    def tokens(front_end: FrontEnd, *tensors: Tensor) -> Tensor:
        for tensor in tensors:
            torch._dynamo.maybe_mark_dynamic(tensor, [0, 1])
        return compiled(front_end, *tensors)

    for module in model.modules():
        if isinstance(module, FrontEnd):
            module.tokens = partial(tokens, module)  # type: ignore[method-assign]
