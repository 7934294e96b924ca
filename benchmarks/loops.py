"""Windows a second through the real training loops, from shards of noise. It is meant for a GPU.

python loops.py [CASE...] runs some of the cases below, or all.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import torch

from brainpro.config import load_plan
from brainpro.config.launcher import Launcher
from brainpro.config.loading import with_changes
from brainpro.progress import Callbacks
from brainpro.store.shards import write_windows
from brainpro.training.device import choose_device, describe
from brainpro.training.distributed import Ranks
from brainpro.training.finetune import Finetuner, initial_classifier
from brainpro.training.pretrain import TrainingPaths, pretrain
from brainpro.training.pretrain_data import PretrainLoader
from brainpro_core import SITES, SIZES, Compact

WARM_UP_STEPS, TIMED_STEPS = 60, 150
WINDOWS_PER_SHARD = 128
MIXED = [60, 51, 58, 50, 32, 27, 20, 19]  # the caps of the paper's corpora


class TimedError(Exception):
    pass


def rate(train, batch_size: int) -> float:
    """Time a loop by the question that it asks after each step."""
    times: list[float] = []

    def warned() -> bool:
        if len(times) in (WARM_UP_STEPS, WARM_UP_STEPS + TIMED_STEPS) and torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter())
        if len(times) > WARM_UP_STEPS + TIMED_STEPS:
            raise TimedError
        return False

    started = time.perf_counter()
    try:
        train(Callbacks(print, warned=warned))
    except TimedError:
        print(f"the first step ended after {times[0] - started:.0f} s")
    return TIMED_STEPS * batch_size / (times[WARM_UP_STEPS + TIMED_STEPS] - times[WARM_UP_STEPS])


def index_of(home: Path, caps: list[int], samples: int, windows: int) -> pl.DataFrame:
    """Write a shard for each cap, and list its windows as often as it takes."""
    rng, rows = np.random.default_rng(0), []
    for number, count in enumerate(caps):
        noise = 30 * rng.standard_normal((WINDOWS_PER_SHARD, count, samples), np.float32)
        sites = [SITES[each] for each in sorted(rng.permutation(len(SITES))[:count])]
        write_windows(home / str(number), noise, (WINDOWS_PER_SHARD, samples), sites, 300)
        own = range(windows // len(caps) + 1)
        rows += [(str(number), n % WINDOWS_PER_SHARD, number % 3, n % 4) for n in own]
    index = pl.DataFrame(rows, ["shard", "row", "y_proc", "target"], orient="row")
    return index.with_columns(dataset="shard", recording="shard", held_out=False)


def pretraining(home: Path, caps: list[int], batch_size: int, only_load: bool = False) -> float:
    plan = with_changes(load_plan("paper"), {"pretraining": {"batch_size": batch_size}}, "")
    profile = plan.profile.model_copy(update={"launcher": Launcher()})
    plan, ranks = plan.model_copy(update={"profile": profile}), Ranks(choose_device())
    steps, file = WARM_UP_STEPS + TIMED_STEPS + 2, home / "index.parquet"
    index_of(home, caps, 2000, steps * batch_size).write_parquet(file)
    paths = TrainingPaths(home, file, None, home / "checkpoints", home / "board")

    def load(callbacks: Callbacks) -> None:
        for _ in PretrainLoader(plan, home, file, ranks).steps(0, steps):
            callbacks.warned()

    return rate(load if only_load else lambda own: pretrain(plan, paths, ranks, own), batch_size)


def finetuning(home: Path, size: str) -> float:
    """BCI-IV-2a's 22 channels and 4 s, with the row's own recipe."""
    plan = load_plan("paper")
    rows = {row.model: row.recipe for row in plan.rows("bci-iv-2a")}
    recipe = rows["compact" if size == "compact" else "brainpro"]
    benchmark = plan.benchmarks["bci-iv-2a"].model_copy(update={"finetuning": recipe})
    train = index_of(home, [22], 800, (WARM_UP_STEPS + TIMED_STEPS + 2) * recipe.batch_size)
    model = initial_classifier(SIZES.get(size, Compact()), benchmark, False, 22)
    finetuner = Finetuner(model, home, benchmark, Launcher(), 0)
    return rate(lambda own: finetuner.fit(train, train.clear(), home, own), recipe.batch_size)


CASES = {
    "loader": lambda home: pretraining(home, [60] * 3, 32, only_load=True),
    "batch-32": lambda home: pretraining(home, [60] * 3, 32),
    "batch-32-mixed": lambda home: pretraining(home, MIXED, 32),
    "batch-160": lambda home: pretraining(home, [60] * 3, 160),
    **{
        size: lambda home, size=size: finetuning(home, size)
        for size in ("base", "small", "compact")
    },
}

if __name__ == "__main__":
    print(f"On {describe(choose_device())}, with torch {torch.__version__}")
    for name in sys.argv[1:] or CASES:
        with TemporaryDirectory() as folder:
            print(f"{name}: {CASES[name](Path(folder)):,.0f} windows a second", flush=True)
