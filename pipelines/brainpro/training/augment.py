"""Random changes to training windows, after which their class is still known."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from brainpro.config.training import Finetuning
from brainpro_core.batch import Batch
from brainpro_core.device import send, take
from brainpro_core.template import SITES, Cap, mirrored

# Windows that lose the same electrodes share their spatial filters, which saves most of that work.
DROPPING_PATTERNS = 4
_OPPOSITE = [SITES.index(mirrored(site)) for site in SITES]


def augmented(
    batch: Batch,
    targets: Sequence[int],
    recipe: Finetuning,
    rng: np.random.Generator,
    mirror_targets: Sequence[int] = (),
) -> tuple[Batch, list[int]]:
    """Return a changed batch and its targets. `mirror_targets` has each class's mirror image."""
    signal, caps, targets = batch.signal, list(batch.caps), list(targets)
    windows, channels, _ = signal.shape

    def on_device(values: np.typing.NDArray[np.float64]) -> torch.Tensor:
        return send(torch.from_numpy(values).float(), signal.device)

    if recipe.blend:
        # Unrelated signals add in power, so these weights keep the size.
        share = on_device(rng.uniform(0, recipe.blend, (windows, 1, 1)))
        partners = take(signal, _partners(list(zip(targets, caps, strict=True)), rng))
        signal = (1 - share).sqrt() * signal + share.sqrt() * partners
    if recipe.drop_electrodes:
        signal, caps = _with_fewer_electrodes(signal, caps, recipe.drop_electrodes, rng)
    if recipe.gain_jitter:
        gains = on_device(rng.lognormal(0, recipe.gain_jitter, (windows, channels, 1)))
        signal = signal * gains if signal is batch.signal else signal.mul_(gains)
    if mirror_targets:
        for row in np.flatnonzero(rng.random(windows) < 0.5):
            caps[row] = tuple(_OPPOSITE[site] for site in caps[row])
            targets[row] = mirror_targets[targets[row]]
    return Batch(signal, tuple(caps)), targets


def _with_fewer_electrodes(
    signal: torch.Tensor, caps: list[Cap], most: float, rng: np.random.Generator
) -> tuple[torch.Tensor, list[Cap]]:
    """Take up to the share `most` of the electrodes from half of the windows."""
    windows, channels, samples = signal.shape
    shares, ranks = (
        rng.uniform(0, most, DROPPING_PATTERNS),
        rng.random((DROPPING_PATTERNS, len(SITES))),
    )

    @cache
    def kept(cap: Cap, pattern: int) -> tuple[Cap, list[int]]:
        """Return the cap that is left, and its channels, padded to the batch's number."""
        if pattern >= DROPPING_PATTERNS:
            return cap, [*range(channels)]
        dropped = min(round(shares[pattern] * len(cap)), len(cap) - 1)
        own = np.argsort(ranks[pattern][list(cap)])[dropped:].tolist()
        return tuple(cap[n] for n in own), own + own[:1] * (channels - len(own))

    patterns = rng.integers(2 * DROPPING_PATTERNS, size=windows).tolist()
    left, orders = zip(*map(kept, caps, patterns), strict=True)
    rows = torch.from_numpy(np.array(orders) + channels * np.arange(windows)[:, None])
    taken = signal.flatten(0, 1).index_select(0, send(rows.flatten(), signal.device))
    return taken.view(windows, channels, samples), list(left)


def _partners(kinds: Sequence[object], rng: np.random.Generator) -> list[int]:
    """Pair each row with another of its kind, or with itself if there is none."""
    groups = defaultdict(list)
    for row in rng.permutation(len(kinds)).tolist():
        groups[kinds[row]].append(row)
    partner = {row: rows[place - 1] for rows in groups.values() for place, row in enumerate(rows)}
    return [partner[row] for row in range(len(kinds))]
