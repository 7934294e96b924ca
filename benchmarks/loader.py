"""Shuffled batches beside zarr-python and h5py, and the sampler on very large corpora.

All signals are simulated noise, in a temporary folder that needs 2 GB. The page cache is warm.
"""

import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import torch
import zarr

from brainpro.store.index import write_in_parts
from brainpro.store.shards import MICROVOLTS_PER_STEP, write_windows
from brainpro.text import markdown_table
from brainpro.training.dataloader import Loader
from brainpro.training.device import keep_freed_memory
from brainpro.training.sampler import Catalogue, Sampler
from brainpro_core import SITES
from brainpro_core.template import MAX_SAMPLES, MICROVOLTS_PER_UNIT
from isolation import in_own_process

RECORDINGS, EACH, BATCH, ROUNDS = 200, 16, 32, 7
SHAPE = (len(SITES), MAX_SAMPLES)
SCALE = np.float32(MICROVOLTS_PER_STEP / MICROVOLTS_PER_UNIT)
PAPER_WINDOWS, WINDOWS_PER_RECORDING = 784_937, 50


def write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    with h5py.File(folder / "all.h5", "w") as file:
        whole = file.create_dataset("windows", (RECORDINGS * EACH, *SHAPE), "int16")
        for number in range(RECORDINGS):
            windows = 30 * rng.standard_normal((EACH, *SHAPE), np.float32)
            write_windows(folder / f"{number}", windows, (EACH, MAX_SAMPLES), list(SITES), 300)
            whole[number * EACH : (number + 1) * EACH] = np.rint(windows / MICROVOLTS_PER_STEP)


def reading(folder: Path) -> None:
    """Time each reader on the same float32 batches, with its files already open."""
    keep_freed_memory()
    write(folder)
    orders = np.random.default_rng(1).permutation(RECORDINGS * EACH).reshape(-1, BATCH).tolist()
    arrays = [zarr.open_array(folder / f"{number}", mode="r") for number in range(RECORDINGS)]
    whole, loader = h5py.File(folder / "all.h5")["windows"], Loader(folder, torch.device("cpu"))

    def one_by_one(read: Callable[[int], np.ndarray]) -> Iterator[torch.Tensor]:
        for order in orders:
            batch = torch.empty(BATCH, *SHAPE)
            for number, target in zip(order, batch.numpy(), strict=True):
                np.multiply(read(number), SCALE, out=target)
            yield batch

    def ours(order: list[int]) -> torch.Tensor:
        return loader.read([(f"{number // EACH}", number % EACH) for number in order]).signal

    readers = {
        "zarr-python, in a loop": lambda: one_by_one(lambda n: arrays[n // EACH][n % EACH]),
        "h5py, one contiguous file": lambda: one_by_one(whole.__getitem__),
        "Ours, on one thread": lambda: map(ours, orders),
        "Ours": lambda: (batch for _, batch in loader.ahead(ours, orders)),
    }
    first, *others = (next(batches()) for batches in readers.values())
    assert all(torch.equal(first, other) for other in others)
    rates: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(ROUNDS):
        for name, batches in readers.items():
            started = time.perf_counter()
            rates[name].append(sum(map(len, batches())) / (time.perf_counter() - started))
    medians = {name: statistics.median(own) for name, own in rates.items()}
    by_zarr, by_h5py, *_ = medians.values()
    rows = [
        [k, f"{v:,.0f}", f"{v / by_zarr:.1f}", f"{v / by_h5py:.2f}"] for k, v in medians.items()
    ]
    print(markdown_table([["Reader", "Windows a second", "× zarr", "× h5py"], *rows]))


def write_index(file: Path, windows: int) -> None:
    def parts() -> Iterator[pl.DataFrame]:
        for start in range(0, windows, 100_000):
            number = pl.int_range(start, min(windows, start + 100_000))
            recording = number // WINDOWS_PER_RECORDING
            yield pl.select(
                dataset=pl.format("dataset-{}", recording * WINDOWS_PER_RECORDING * 17 // windows),
                recording=pl.format("edf/train/subject/session/recording-{}.edf", recording),
                shard=pl.format("windows/dataset/recordings/{}/windows.zarr", recording + 10**17),
                y_proc=recording % 3,
                row=(number % WINDOWS_PER_RECORDING).cast(pl.Int32),
                held_out=pl.lit(False),
            )

    write_in_parts(file, parts())


def sampling(file: Path) -> list[str]:
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    sampler = Sampler(Catalogue(file, held_out=False), {}, seed=0)
    loaded = time.perf_counter()
    order, _ = sampler.epoch(0)
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6
    times = [f"{seconds:.2f} s" for seconds in (loaded - started, time.perf_counter() - loaded)]
    return [f"{len(order):,}", *times, f"{added:.0f} MB"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        in_own_process(reading, Path(name))
        rows = [["Windows", "Reading the index", "Shuffling an epoch", "Peak memory added"]]
        for windows in (PAPER_WINDOWS, 10 * PAPER_WINDOWS):
            in_own_process(write_index, index := Path(name) / f"{windows}.parquet", windows)
            rows.append(in_own_process(sampling, index))
        print(f"\n{markdown_table(rows)}")


if __name__ == "__main__":
    main()
