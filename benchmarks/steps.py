"""A pretraining step beside the literal implementation. It needs only torch and NumPy.

Each variant runs on noise in a process of its own. On a bare machine:
`PYTHONPATH=.:pipelines python benchmarks/steps.py`.
"""

import resource
from dataclasses import replace

import torch

import literal
from brainpro.bench import steps
from brainpro.bench.steps import Case, Step, Timer
from brainpro.text import markdown_table
from brainpro.training.device import choose_device, describe, keep_freed_memory, precision
from brainpro.training.distributed import Ranks
from brainpro.training.optimiser import PRETRAINING_BETAS
from brainpro.training.steps import Stepper
from brainpro_core import SIZES, BrainPro
from brainpro_core.masking import random_mask
from isolation import in_own_process

ON_GPU = torch.cuda.is_available()
# Caps of the paper's corpora, each with one process. On a CPU the whole batch is of one kind.
CAPS = {60: 0, 51: 0, 58: 1, 50: 1, 32: 1, 27: 2, 20: 2, 19: 2}
CASE = Case(SIZES["base"], [60] * 8, y_proc=[0] * 8)
if ON_GPU:
    electrodes = [size for size in CAPS for _ in range(4)]
    CASE = replace(CASE, electrodes=electrodes, y_proc=[CAPS[size] for size in electrodes])
KEEP_EVERYTHING = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**40))
ROUNDS = 7


def literal_step(device: torch.device) -> Step:
    model, batch = BrainPro(CASE.architecture).to(device), CASE.batch().to(device)
    mask = random_mask(batch)
    adamw = torch.optim.AdamW(
        model.parameters(), steps.SCHEDULE.peak, PRETRAINING_BETAS, weight_decay=steps.WEIGHT_DECAY
    )

    def step() -> None:
        with precision(device, mixed=True):
            loss = literal.loss(model, batch, list(CASE.y_proc), mask, epoch=1)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), steps.MAX_GRADIENT_NORM)
        adamw.step()
        adamw.zero_grad()

    return step


def measure(is_literal: bool, our_allocator: bool, fast: bool) -> tuple[float, str, float]:
    """Measure windows a second, their share of a CPU's matrix rate, and peak memory in GB."""
    device = choose_device() if ON_GPU else torch.device("cpu")
    if our_allocator:
        keep_freed_memory()
    timer = Timer(Stepper(Ranks(device), fast=fast))
    step = literal_step(device) if is_literal else timer.pretraining(CASE)
    seconds, limit = timer.seconds([step, timer.ceiling()], ROUNDS)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = torch.cuda.max_memory_allocated() if ON_GPU else peak
    rate = len(CASE.electrodes) / seconds
    ceiling, share = timer.share_of_ceiling(rate, limit).values()
    # The share holds only for 60-channel windows.
    return rate, "" if ON_GPU else f"{share:.0%} of {ceiling:.0f}", peak / 1e9


def main() -> None:
    variants = {"Literal": ({}, True, False, False)}
    if ON_GPU:
        variants["Ours, on the plain route"] = ({}, False, True, False)
    else:
        variants["Literal, with our allocator settings"] = ({}, True, True, False)
        variants["Literal, with glibc keeping all memory"] = (KEEP_EVERYTHING, True, False, False)
        variants["Ours, without a C compiler"] = ({"CC": "false"}, False, True, False)
    variants["Ours"] = ({}, False, True, True)
    figures = {
        name: in_own_process(measure, *switches, **variables)
        for name, (variables, *switches) in variants.items()
    }

    rows = [["Step", "Windows a second", "× literal", "Share of matmul rate", "Peak memory"]]
    for name, (rate, share, peak) in figures.items():
        faster = rate / figures["Literal"][0]
        rows.append([name, f"{rate:,.2f}", f"{faster:.1f}", share, f"{peak:.1f} GB"])
    print(f"Base model, batch {len(CASE.electrodes)}, on {describe(choose_device())}\n")
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
