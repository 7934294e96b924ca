"""Times whole steps on noise. On a bare machine: `python -m brainpro.bench.steps`."""

import json
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from brainpro.training.device import choose_device, describe
from brainpro.training.distributed import Ranks
from brainpro.training.optimiser import PRETRAINING_BETAS, Optimiser, Schedule
from brainpro.training.steps import Criterion, LocalBatch, Stepper
from brainpro_core import SITES, SIZES, Architecture, BrainPro, Classifier, Head
from brainpro_core.batch import Batch
from brainpro_core.masking import random_mask
from brainpro_core.template import MAX_SAMPLES

GFLOP_PER_WINDOW = 24  # a pretraining step of the base model on 60 channels for 10 s
# What the GPU's kernels read and write of that window's activations, at 7.7 MB each in bfloat16:
# eight times in each of four forward passes, and fourteen times in each of two backward ones.
GB_PER_WINDOW = 0.46
MATRIX_SIZE, COPIED_BYTES = 2048, 2**28
BATCH_SIZES = {"cpu": 8, "cuda": 32}
WARM_UP_STEPS = 2
SCHEDULE = Schedule(peak=1e-4, final=1e-4, steps=1)
WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.05, 3.0

Step = Callable[[], object]


@dataclass(frozen=True)
class Case:
    architecture: Architecture
    electrodes: Sequence[int]  # of each window
    samples: int = MAX_SAMPLES
    y_proc: Sequence[int] = ()

    def batch(self) -> Batch:
        draw = torch.Generator().manual_seed(0)
        sites = torch.randperm(len(SITES), generator=draw).tolist()
        windows = [0.3 * torch.randn(n, self.samples, generator=draw) for n in self.electrodes]
        return Batch.from_windows(windows, [tuple(sorted(sites[:n])) for n in self.electrodes])

    def processes(self) -> Sequence[int]:
        """Return each window's process. By default all three come in order, as from the sampler."""
        return self.y_proc or sorted(number % 3 for number in range(len(self.electrodes)))


class Timer:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self.device = stepper, stepper.ranks.device
        self.batch_size = BATCH_SIZES[self.device.type]

    def _ready(self, model: torch.nn.Module) -> tuple[Stepper, Optimiser]:
        model.to(self.device)
        optimiser = Optimiser(model, SCHEDULE, WEIGHT_DECAY, MAX_GRADIENT_NORM, PRETRAINING_BETAS)
        return replace(self._stepper), optimiser  # a stepper keeps one model's graphs

    def pretraining(self, case: Case) -> Step:
        model, batch = BrainPro(case.architecture), case.batch().to(self.device)
        stepper, optimiser = self._ready(model)
        local = LocalBatch(range(len(batch)), batch, random_mask(batch))
        return lambda: stepper.pretrain(model, optimiser, case.processes(), local, epoch=1)

    def finetuning_and_inference(self, case: Case, head: Head) -> tuple[Step, Step]:
        model, batch = Classifier(case.architecture, head), case.batch().to(self.device)
        (stepper, optimiser), criterion = self._ready(model), Criterion(0.1)
        targets = torch.arange(len(batch), device=self.device) % head.n_classes
        return (
            lambda: stepper.finetune(model.train(), optimiser, batch, targets, criterion),
            lambda: stepper.classify(model.eval(), batch),
        )

    def ceiling(self) -> Step:
        """Return what shows the machine's limit: a product on a CPU, and a copy on a GPU."""
        if self.device.type == "cuda":
            source, target = torch.randn(2, COPIED_BYTES // 4, device=self.device)
            return lambda: target.copy_(source)
        matrix = torch.randn(MATRIX_SIZE, MATRIX_SIZE)
        return lambda: matrix @ matrix

    def share_of_ceiling(self, windows_per_s: float, seconds: float) -> dict[str, float]:
        """Compare the base model's pretraining with the `seconds` that `ceiling` takes."""
        if self.device.type == "cuda":
            rate = 2 * COPIED_BYTES / seconds / 1e9  # read and written
            return {
                "memory_gb_per_s": rate,
                "share_of_bandwidth": windows_per_s * GB_PER_WINDOW / rate,
            }
        rate = 2 * MATRIX_SIZE**3 / seconds / 1e9
        return {"matmul_gflops": rate, "share_of_matmul": windows_per_s * GFLOP_PER_WINDOW / rate}

    def seconds(self, steps: Sequence[Step], rounds: int = 5) -> list[float]:
        """Return each step's median time. They take turns, so a busy machine slows all alike."""
        # A GPU is given several at a time, since the host runs ahead of it as in training.
        repeats = 1 if self.device.type == "cpu" else 10
        times: list[list[float]] = [[] for _ in steps]
        for _ in range(WARM_UP_STEPS + rounds):
            for step, own in zip(steps, times, strict=True):
                started = time.perf_counter()
                for _ in range(repeats):
                    step()
                if self.device.type == "cuda":
                    torch.cuda.synchronize(self.device)
                own.append((time.perf_counter() - started) / repeats)
        return [statistics.median(own[WARM_UP_STEPS:]) for own in times]


def machine_speed(timer: Timer) -> dict[str, Any]:
    """Time the base model on 60-channel, 10 s windows."""
    case = Case(SIZES["base"], [len(SITES)] * timer.batch_size)
    head = Head(n_classes=4, n_times=case.samples, branches=("motor",))
    steps = [timer.pretraining(case), *timer.finetuning_and_inference(case, head)]
    *times, limit = timer.seconds([*steps, timer.ceiling()])
    pretrain, finetune, inference = (timer.batch_size / seconds for seconds in times)
    return {
        "device": describe(timer.device),
        "torch": torch.__version__,
        "batch_size": timer.batch_size,
        "pretrain_windows_per_s": pretrain,
        "finetune_windows_per_s": finetune,
        "inference_windows_per_s": inference,
        **timer.share_of_ceiling(pretrain, limit),
    }


if __name__ == "__main__":
    print(json.dumps(machine_speed(Timer(Stepper(Ranks(choose_device())))), indent=1))
