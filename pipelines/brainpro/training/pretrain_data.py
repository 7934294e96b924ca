"""Pretraining's masked batches, from any step on and for any number of ranks."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brainpro.config import Plan
from brainpro.config.training import Pretraining
from brainpro.training.dataloader import Loader
from brainpro.training.distributed import Ranks
from brainpro.training.sampler import Catalogue, Numbers, Sampler, WindowOrigin, deal
from brainpro.training.steps import LocalBatch
from brainpro_core import SITES
from brainpro_core.batch import Batch
from brainpro_core.masking import seeded_mask

WINDOWS_IN_A_SAMPLE = 128


class _Order(NamedTuple):
    epoch: int
    windows: Numbers
    mask_seed: int


class PretrainLoader:
    def __init__(self, plan: Plan, home: Path, index: Path, ranks: Ranks) -> None:
        profile, self._processes = plan.profile, len(plan.model.processes)
        self._recipe, self._ranks = profile.pretraining, ranks
        self._catalogue = Catalogue(index, held_out=False)
        self.loader = Loader(home, ranks.device)
        self.sampler = Sampler(self._catalogue, profile.weights, self._recipe.seed)
        self.steps_per_epoch = math.ceil(len(self.sampler) / self._recipe.batch_size)

    def steps(
        self, first: int, total: int
    ) -> Iterator[tuple[int, list[WindowOrigin], LocalBatch | None]]:
        """Yield each step's epoch, the origins of its whole batch, and this rank's part of it."""
        device = self._ranks.device
        for order, (sources, local) in self.loader.ahead(self._load, self._orders(first, total)):
            yield order.epoch, sources, local and local.to(device)

    def sample(self) -> Batch:
        """Return a few windows as the model gets them, which are the same on every rank."""
        windows = self.sampler.epoch(0)[0][:WINDOWS_IN_A_SAMPLE]
        batch = self.loader.read(self._catalogue.places(windows))
        return masked_batch(self._recipe, range(len(batch)), batch, windows.tolist()).batch

    def _orders(self, first: int, total: int) -> Iterator[_Order]:
        size = self._recipe.batch_size
        for step in range(first, total):
            epoch, number = divmod(step, self.steps_per_epoch)
            if step == first or number == 0:
                windows, seed = self.sampler.epoch(epoch)
            yield _Order(epoch, windows[number * size :][:size], seed + number * size)

    def _load(self, order: _Order) -> tuple[list[WindowOrigin], LocalBatch | None]:
        sources = self._catalogue.sources(order.windows)
        if self._recipe.ablation == "random-cue":
            rng = np.random.default_rng(order.mask_seed)
            cues = rng.integers(self._processes, size=len(sources)).tolist()
            sources = [each._replace(y_proc=y) for each, y in zip(sources, cues, strict=True)]
        if not (places := deal(sources, self._ranks.rank, self._ranks.world_size)):
            return sources, None
        batch = self.loader.read(self._catalogue.places(order.windows[places]))
        seeds = [order.mask_seed + place for place in places]
        return sources, masked_batch(self._recipe, places, batch, seeds)


def masked_batch(
    recipe: Pretraining, places: Sequence[int], batch: Batch, seeds: Sequence[int]
) -> LocalBatch:
    """Mask a batch. What is drawn for a window depends on its seed, not on its batch or rank."""
    at_random = recipe.ablation == "random-retrieval"
    draws = recipe.electrodes or at_random  # the paper's recipe draws nothing here
    rngs = [np.random.default_rng([seed, 1]) for seed in seeds] if draws else []
    if recipe.electrodes:
        drawn = (rng.permutation(len(cap)) for rng, cap in zip(rngs, batch.caps, strict=True))
        batch = batch.keeping([sorted(each[: recipe.electrodes].tolist()) for each in drawn])
    if recipe.standardise:
        batch = batch.standardised()
    filter_rows = None
    if at_random:
        filter_rows = [
            tuple(rng.permutation(len(SITES))[: len(cap)].tolist())
            for rng, cap in zip(rngs, batch.caps, strict=True)
        ]
    return LocalBatch(places, batch, seeded_mask(batch, seeds, recipe.mask_ratio), filter_rows)
