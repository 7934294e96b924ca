"""What is peculiar to some publishers' files. A dataset names one of these as its `reader`."""

from collections.abc import Callable

from brainpro.datasets.readers.published.atten import open_atten
from brainpro.datasets.readers.published.bcic2020 import open_bcic2020_test
from brainpro.datasets.readers.published.bnci import open_bnci
from brainpro.datasets.readers.published.release import Release
from brainpro.datasets.readers.published.seed_vii import open_seed_vii
from brainpro.datasets.readers.source import Source

__all__ = ["READERS", "Release"]

READERS: dict[str, Callable[[Release], Source]] = {
    "atten": open_atten,
    "bcic2020-test": open_bcic2020_test,
    "bnci": open_bnci,
    "seed-vii": open_seed_vii,
}
