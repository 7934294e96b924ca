"""A hash of a recording's samples that its copies share, also in another format."""

import numpy as np
from xxhash import xxh3_128

from brainpro.datasets.readers.source import Block, Source
from brainpro.preprocess.names import plain_label, why_not_scalp

_SIZE_STEPS = 50  # for each factor of e, so sizes differ from about 2% on


def hashed_channels(source: Source) -> list[str]:
    """Return the scalp channels by the file's own labels, so that no setting hides a copy."""
    others = {*source.resampled, *source.auxiliary}
    return [n for n in source.names if n not in others and not why_not_scalp(plain_label(n))]


class Digest:
    """A hash of where channels rise and of their ranges, which survive a file's conversion."""

    def __init__(self, n_channels: int) -> None:
        self._hashes = [xxh3_128() for _ in range(n_channels)]
        self._last = np.full((n_channels, 1), np.nan, np.float32)
        self._lowest = self._highest = self._last[:, 0]

    def see(self, block: Block) -> None:
        rises = np.empty(block.shape, bool)
        np.greater(block[:, :1], self._last, out=rises[:, :1])
        np.greater(block[:, 1:], block[:, :-1], out=rises[:, 1:])
        for running, row in zip(self._hashes, rises, strict=True):
            running.update(row.data)
        self._last = block[:, -1:].copy()
        self._lowest = np.fmin(self._lowest, block.min(1))
        self._highest = np.fmax(self._highest, block.max(1))

    def text(self) -> str:
        with np.errstate(all="ignore"):
            sizes = np.rint(_SIZE_STEPS * np.log(self._highest.astype(float) - self._lowest))
        pairs = zip(self._hashes, sizes, strict=True)
        parts = sorted(f"{running.hexdigest()} {size + 0.0};" for running, size in pairs)
        return xxh3_128("".join(parts).encode()).hexdigest()
