import os
from collections import Counter

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brainpro.errors import BrainProError
from brainpro.store import index as stored
from brainpro.store.shards import write_windows
from brainpro.training.dataloader import Loader
from brainpro.training.sampler import Catalogue, Sampler, WindowOrigin, deal

SIZES = {"big": 600, "medium": 300, "small": 100}


@pytest.fixture
def catalogue(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "ROWS_AT_ONCE", 70)  # so that parts end within recordings
    rows = [
        (name, f"{n // 25}.edf", f"{name}/{n // 25}", n // 25 % 3, n % 25, n >= size)
        for name, size in SIZES.items()
        for n in range(size + 100)
    ]
    table = pl.DataFrame(rows, [*WindowOrigin._fields, "row", "held_out"], orient="row")
    stored.write_table(tmp_path / "index.parquet", table)
    return Catalogue(tmp_path / "index.parquet", held_out=False)


def test_epoch_has_each_training_window_once_and_interleaves_datasets(catalogue):
    sampler = Sampler(catalogue, {}, seed=0)
    order, _ = sampler.epoch(0)
    expected = [(f"{k}/{n // 25}", n % 25) for k, size in SIZES.items() for n in range(size)]
    assert sorted(catalogue.places(order)) == sorted(expected)
    for part in order.reshape(5, -1):
        assert 10 < Counter(source.dataset for source in catalogue.sources(part))["small"] < 30
    assert np.array_equal(order, Sampler(catalogue, {}, seed=0).epoch(0)[0])
    assert not np.array_equal(order, sampler.epoch(1)[0])


def test_weights_repeat_or_thin_a_dataset(catalogue):
    sampler, halves = Sampler(catalogue, {"big": 0.5, "small": 2.5}, seed=0), []
    for epoch in (0, 1):
        visits = np.bincount(sampler.epoch(epoch)[0], minlength=len(catalogue))
        found = {name: Counter(visits[catalogue.windows_of(name)]) for name in SIZES}
        assert found == {"big": {0: 300, 1: 300}, "medium": {1: 300}, "small": {2: 50, 3: 50}}
        halves.append(visits[catalogue.windows_of("big")])
    assert len(sampler) == 850
    assert not np.array_equal(*halves)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 7))
def test_ranks_get_every_window_once_and_each_dataset_evenly(kinds, ranks):
    sources = [WindowOrigin(f"{kind}", "", "", kind % 2) for kind in kinds]
    shares = [deal(sources, rank, ranks) for rank in range(ranks)]
    assert sorted(place for share in shares for place in share) == list(range(len(kinds)))
    for kind in set(kinds):
        counts = [sum(kinds[place] == kind for place in share) for share in shares]
        assert max(counts) - min(counts) <= 1


def test_loader_pads_keeps_the_order_and_holds_no_file_open(tmp_path):
    for number in range(12):
        sites = ["C3", "Cz", "C4"][: 1 + number % 3]
        windows = np.full((1, len(sites), 20), 100 * number, np.float32)
        write_windows(tmp_path / f"{number}", windows, (1, 20), sites, windows.max())
    index = pl.DataFrame({"shard": [f"{number}" for number in range(12)], "row": 0})
    before, loader = len(os.listdir("/dev/fd")), Loader(tmp_path, torch.device("cpu"))  # noqa: PTH208
    batches = [batch for batch, _ in loader.batches(index, 2, np.arange(12)[::-1])]
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208
    assert (
        torch.cat([each.signal[:, 0, 0] for each in batches]).round().tolist() == [*range(12)][::-1]
    )
    assert batches[0].signal[1, :, 0].round().tolist() == [10, 10, 0]

    os.truncate(tmp_path / "3/c/0/0/0", 10)
    with pytest.raises(BrainProError, match="cut short"):
        list(loader.batches(index, 2))
