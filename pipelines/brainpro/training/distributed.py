"""The processes that train one model together. Alone, a process does none of the talking."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist

from brainpro.training.device import choose_device


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Sum over the ranks, in place."""
        if self.world_size > 1:
            dist.all_reduce(tensor)
        return tensor

    def any(self, *flags: bool) -> list[bool]:
        """Return whether any rank set each flag. It runs on the CPU, and so waits for no GPU."""
        return self.all_reduce(torch.tensor(flags, dtype=torch.int32)).bool().tolist()

    def broadcast[T](self, value: T) -> T:
        """Return the main rank's value on every rank."""
        box: list[Any] = [value]
        if self.world_size > 1:
            dist.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return box[0]

    def all_reduce_gradients(self, parameters: Sequence[nn.Parameter], figures: Tensor) -> Tensor:
        """Sum these gradients, and `figures` with them, in one exchange.

        DistributedDataParallel has to ask the GPU which parameters went unused. Here every rank
        knows the whole batch, so it passes the same `parameters` whatever its local batch held.
        """
        if self.world_size == 1:
            return figures
        parts = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        flat = self.all_reduce(torch.cat([part.flatten() for part in (*parts, figures)]))
        *sums, summed_figures = flat.split([*(part.numel() for part in parts), figures.numel()])
        for parameter, summed in zip(parameters, sums, strict=True):
            parameter.grad = summed.view_as(parameter)
        return summed_figures.view_as(figures).clone()  # a view would keep the gradients alive


@contextmanager
def joined(gpus: int | None, world_size: int) -> Iterator[Ranks]:
    """Join the process group of the `world_size` ranks that torchrun started."""
    if world_size == 1:
        yield Ranks(choose_device(gpus))
        return
    device = choose_device(gpus, int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    yield Ranks(device, dist.get_rank(), dist.get_world_size())
    # Not after an error: the other ranks may never come, and torchrun ends them.
    dist.destroy_process_group()
