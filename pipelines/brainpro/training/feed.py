"""Pretraining's masked batches, from any step on and for any number of ranks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from brainpro.config.profile import Profile
from brainpro.training.batches import Loader
from brainpro.training.ranks import Ranks
from brainpro.training.sampler import Catalogue, Numbers, Sampler, Source, deal
from brainpro.training.steps import Share
from brainpro_core.masking import seeded_mask
from brainpro_core.transfer import send


class _Order(NamedTuple):
    epoch: int
    windows: Numbers
    mask_seed: int


class Feed:
    def __init__(self, profile: Profile, home: Path, index: Path, ranks: Ranks) -> None:
        self._recipe, self._ranks = profile.pretraining, ranks
        self._catalogue = Catalogue(index, held_out=False)
        self.loader = Loader(home, ranks.device)
        self.sampler = Sampler(self._catalogue, profile.weights, self._recipe.seed)
        self.steps_per_epoch = math.ceil(len(self.sampler) / self._recipe.batch_size)

    def steps(self, first: int, total: int) -> Iterator[tuple[int, list[Source], Share | None]]:
        """Each step's epoch, the sources of its whole batch, and this rank's share of it."""
        device = self._ranks.device
        for order, (sources, share) in self.loader.ahead(self._load, self._orders(first, total)):
            if share:
                share = replace(share, batch=share.batch.to(device), mask=send(share.mask, device))
            yield order.epoch, sources, share

    def _orders(self, first: int, total: int) -> Iterator[_Order]:
        size = self._recipe.batch_size
        for step in range(first, total):
            epoch, number = divmod(step, self.steps_per_epoch)
            if step == first or number == 0:
                windows, seed = self.sampler.epoch(epoch)
            yield _Order(epoch, windows[number * size :][:size], seed + number * size)

    def _load(self, order: _Order) -> tuple[list[Source], Share | None]:
        sources = self._catalogue.sources(order.windows)
        if not (places := deal(sources, self._ranks.own, self._ranks.count)):
            return sources, None
        batch = self.loader.read(self._catalogue.places(order.windows[places]))
        seeds = [order.mask_seed + place for place in places]
        return sources, Share(places, batch, seeded_mask(batch, seeds, self._recipe.mask_ratio))
