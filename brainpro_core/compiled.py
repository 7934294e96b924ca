"""torch.compile for the front end on a GPU, where the run is long enough to repay the wait."""

import warnings
from functools import partial

import torch
from torch import Tensor, nn

from brainpro_core.frontend import FrontEnd

WORTH_COMPILING_WINDOWS = 200_000


def compile_if_worthwhile(model: nn.Module, device: torch.device, windows: int) -> bool:
    """Compile the model on a GPU if enough `windows` are left to train on, and say if it did."""
    if worthwhile := device.type == "cuda" and windows >= WORTH_COMPILING_WINDOWS:
        compile_front_ends(model)
    return worthwhile


def compile_front_ends(model: nn.Module) -> None:
    """Compile all front ends into six shared graphs: three sizes, with gradients or without."""
    compiled, has_failed = torch.compile(FrontEnd.tokens, dynamic=False), False

    def tokens(front_end: FrontEnd, *tensors: Tensor) -> Tensor:
        nonlocal has_failed
        # One window, or other strides, would each need graphs of their own.
        if has_failed or len(tensors[0]) == 1:
            return FrontEnd.tokens(front_end, *tensors)
        plain = [each.clone(memory_format=torch.contiguous_format) for each in tensors]
        for tensor in plain:
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        try:
            return compiled(front_end, *plain)
        except torch._dynamo.exc.TorchDynamoException as error:  # as without a C++ compiler
            has_failed, why = True, str(error).partition("\n")[0]
            warnings.warn(f"Training goes on without torch.compile: {why}", stacklevel=1)
            return FrontEnd.tokens(front_end, *tensors)

    for module in model.modules():
        if isinstance(module, FrontEnd):
            module.tokens = partial(tokens, module)  # type: ignore[method-assign]
