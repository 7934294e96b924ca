"""Crops, dropped electrodes and mirror images keep each sample with its site and class."""

import numpy as np
import polars as pl
import pytest
import torch

from brainpro.config.benchmark import Benchmark
from brainpro.config.training import Finetuning
from brainpro.store.shards import write_windows
from brainpro.training.augment import augmented
from brainpro.training.dataloader import Crops, Loader, last_crop_starts
from brainpro_core import SITES
from brainpro_core.batch import Batch
from brainpro_core.template import mirrored


def numbered(caps):
    """Each channel holds its site's number."""
    windows = [torch.tensor(cap).float()[:, None].expand(-1, 20) for cap in caps]
    return Batch.from_windows(windows, caps)


@pytest.mark.parametrize("seed", range(3))
def test_half_of_the_windows_lose_up_to_the_share_of_their_electrodes(seed):
    caps, rng = [tuple(range(0, 60, 3)), (7,), (4, 9, 11)] * 100, np.random.default_rng(seed)
    batch, _ = augmented(numbered(caps), [0] * 300, Finetuning(drop_electrodes=0.4), rng)
    for window, left, cap in zip(batch.signal, batch.caps, caps, strict=True):
        assert window[: len(left), 0].tolist() == list(left)
        assert len({*left} & {*cap}) == len(left) >= round(0.6 * len(cap))
    assert 20 < sum(len(left) < 20 for left in batch.caps[::3]) < 65


def test_mirror_swaps_the_sides_and_the_paired_classes_together():
    benchmark = Benchmark(
        dataset="lab",
        windows={"seconds": 1},
        classes={name: {"task": name} for name in ("left", "feet", "right")},
        mirrored=["Right", "LEFT"],
        finetuning={"mirror": True},
    )
    cap, before = (SITES.index("C3"), SITES.index("Cz"), SITES.index("F8")), [0, 1, 2] * 20
    rng = np.random.default_rng(0)
    batch, after = augmented(
        numbered([cap] * 60), before, Finetuning(), rng, benchmark.mirror_targets
    )
    opposite = tuple(SITES.index(mirrored(SITES[site])) for site in cap)
    assert {*zip(before, batch.caps, after, strict=True)} == {
        *((target, cap, target) for target in range(3)),
        *((target, opposite, 2 - target) for target in range(3)),
    }
    assert not benchmark.model_copy(update={"finetuning": Finetuning()}).mirror_targets


def test_crop_goes_on_only_into_the_next_training_window_of_its_class():
    rows = [("a", 0, 0, 0), ("a", 1, 1, 0), ("a", 2, 2, 1), ("a", 3, 4, 1), ("a", 5, 5, 1)]
    train = pl.DataFrame([*rows, ("b", 6, 6, 1)], ["shard", "row", "onset", "target"], orient="row")
    assert last_crop_starts(train.with_columns(part=1), 200, 60).tolist() == [199] + [140] * 5


@pytest.mark.parametrize("detrended", [False, True])
def test_crop_across_two_windows_is_the_continuous_signal(tmp_path, detrended):
    signal = np.float32([np.arange(400), -np.arange(400)])
    windows = [signal[:, :200], signal[:, 200:] + 50 * detrended]
    write_windows(tmp_path / "a", windows, (2, 200), ["C3", "C4"], 450)
    crops = Crops(np.array([0, 140, 141, 199]), 60, detrended)
    batch = Loader(tmp_path, torch.device("cpu")).read([("a", 0)] * 4, crops)
    expected = np.stack([signal[:, start : start + 60] for start in crops.starts])
    assert 100 * batch.signal.numpy() == pytest.approx(expected, abs=1.01 if detrended else 0.01)
