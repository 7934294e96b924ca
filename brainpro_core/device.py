"""Moving small things to a device without waiting for it."""

from collections.abc import Sequence

import torch
from torch import Tensor


def send(values: Tensor | Sequence[object], device: torch.device | str) -> Tensor:
    """Copy values to a device without waiting for its queued work, as a plain copy would."""
    tensor = values if isinstance(values, Tensor) else torch.tensor(values, device="cpu")
    if torch.device(device).type == "cuda" and tensor.is_cpu:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=tensor.is_cpu)


def take(tensor: Tensor, rows: Sequence[int]) -> Tensor:
    """Return `tensor[rows]`, as a view if the rows follow each other."""
    if list(rows) == list(range(rows[0], rows[0] + len(rows))):
        return tensor[rows[0] : rows[0] + len(rows)]
    return tensor.index_select(0, send(rows, tensor.device))
