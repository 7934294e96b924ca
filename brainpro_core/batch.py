"""A batch of equally long windows whose caps may differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import torch
from torch import Tensor

from brainpro_core.device import send, take
from brainpro_core.template import PATCH_SAMPLES, Cap, cap_of

MIN_ELECTRODES_TO_AVERAGE = 8  # the average of fewer holds much of what each one measures
SILENCE = 1e-8


@dataclass(frozen=True)
class Batch:
    """A batch whose `signal` is (window, channel, time) at 200 Hz, in microvolts divided by 100.

    Window `i` fills the first `len(caps[i])` channels and the rest is padding. Caps stay on the
    host, so that no decision about them waits for a GPU.
    """

    signal: Tensor
    caps: tuple[Cap, ...]
    fixed_sites: Tensor | None = None  # see `from_sites`

    def __post_init__(self) -> None:
        windows, channels, samples = self.signal.shape
        if not windows or not all(self.caps):
            raise ValueError("A batch needs at least one window and one channel.")
        if windows != len(self.caps) or channels < max(map(len, self.caps)):
            raise ValueError(f"The caps do not fit a signal of shape {tuple(self.signal.shape)}.")
        if not samples or samples % PATCH_SAMPLES:
            raise ValueError(f"Time must be a multiple of {PATCH_SAMPLES} samples, not {samples}.")

    @classmethod
    def from_names(cls, signal: Tensor, ch_names: Sequence[str]) -> Self:
        """Build a batch of windows that share one cap."""
        if signal.ndim != 3 or signal.shape[1] != len(ch_names):
            raise ValueError(
                f"Expected a signal of shape (batch, {len(ch_names)} channels, time), "
                f"not {tuple(signal.shape)}."
            )
        return cls(signal, (cap_of(ch_names),) * len(signal))

    @classmethod
    def from_windows(cls, windows: Sequence[Tensor], caps: Sequence[Cap]) -> Self:
        """Build a batch from (channel, time) windows, each with its own cap."""
        return cls(torch.nn.utils.rnn.pad_sequence(list(windows), batch_first=True), tuple(caps))

    @classmethod
    def from_sites(cls, signal: Tensor, sites: Tensor) -> Self:
        """Build a batch whose caps only the device knows, so that a CUDA graph can take others."""
        return cls(signal, (tuple(range(sites.shape[1])),) * len(signal), sites)

    def __len__(self) -> int:
        return len(self.caps)

    def to(self, device: torch.device | str) -> Self:
        return replace(self, signal=send(self.signal, device))

    def select(self, rows: Sequence[int]) -> Self:
        return replace(
            self, signal=take(self.signal, rows), caps=tuple(self.caps[row] for row in rows)
        )

    def keeping(self, channels: Sequence[Sequence[int]]) -> Self:
        """Return the batch with only these channels of each window."""
        windows = [take(window, own) for window, own in zip(self.signal, channels, strict=True)]
        caps = [tuple(cap[n] for n in own) for cap, own in zip(self.caps, channels, strict=True)]
        return self.from_windows(windows, caps)

    def standardised(self) -> Self:
        """Return each window with an RMS of 1, average-referenced if it has enough electrodes."""
        return replace(self, signal=standardised(self.signal, (self.sites() >= 0)[..., None]))

    def sites(self) -> Tensor:
        """Return the template indices as (window, channel), with -1 for padding."""
        if self.fixed_sites is not None:
            return self.fixed_sites
        width = self.signal.shape[1]
        return send(torch.stack([_padded(cap, width) for cap in self.caps]), self.signal.device)


@lru_cache(1024)
def _padded(cap: Cap, width: int) -> Tensor:
    return torch.tensor(cap + (-1,) * (width - len(cap)), device="cpu")


def standardised(signal: Tensor, present: Tensor) -> Tensor:
    count = present.sum(1, keepdim=True)
    signal = (signal - signal.mean(-1, keepdim=True)) * present
    average = signal.sum(1, keepdim=True) / count * (count >= MIN_ELECTRODES_TO_AVERAGE)
    signal = (signal - average) * present
    power = signal.square().mean(-1, keepdim=True).sum(1, keepdim=True) / count
    return signal * (power + SILENCE).rsqrt()


def rows_by(keys: Sequence[int]) -> dict[int, list[int]]:
    """Return the positions at which each key stands."""
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    return dict(groups)


def reassemble(parts: Sequence[Tensor], rows: Sequence[Sequence[int]]) -> Tensor:
    """Join results that were computed on groups of rows, in the rows' original order."""
    order = [row for group in rows for row in group]
    joined = parts[0] if len(parts) == 1 else torch.cat(list(parts))
    return take(joined, sorted(range(len(order)), key=order.__getitem__))
