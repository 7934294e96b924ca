"""Random changes to training windows that leave their class as it is."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from brainpro.config.training import Finetuning
from brainpro_core.batch import Batch
from brainpro_core.device import send, take


def augmented(
    batch: Batch, targets: Sequence[int], recipe: Finetuning, rng: np.random.Generator
) -> Batch:
    signal = batch.signal
    windows, channels, samples = signal.shape

    def on_device(values: np.typing.NDArray[np.float64]) -> torch.Tensor:
        return send(torch.from_numpy(values).float(), signal.device)

    if crop := recipe.crop_samples(samples):
        starts = rng.integers(samples - crop + 1, size=windows)
        signal = torch.stack([own[:, a : a + crop] for own, a in zip(signal, starts, strict=True)])
    if recipe.blend:
        # Unrelated signals add in power, so these weights keep the size.
        share = on_device(rng.uniform(0, recipe.blend, (windows, 1, 1)))
        partners = take(signal, _partners(list(zip(targets, batch.caps, strict=True)), rng))
        signal = (1 - share).sqrt() * signal + share.sqrt() * partners
    if recipe.gain_jitter:
        signal = signal * on_device(rng.lognormal(0, recipe.gain_jitter, (windows, channels, 1)))
    return Batch(signal, batch.caps)


def _partners(kinds: Sequence[object], rng: np.random.Generator) -> list[int]:
    """Pair each row with another of its kind, or with itself if there is none."""
    groups = defaultdict(list)
    for row in rng.permutation(len(kinds)).tolist():
        groups[kinds[row]].append(row)
    partner = {row: rows[place - 1] for rows in groups.values() for place, row in enumerate(rows)}
    return [partner[row] for row in range(len(kinds))]
