"""What describes a model: its sizes, its mental processes and its classification head."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from brainpro_core.template import PREFIXES, SITES, prefix_of

SHARED = "shared"
NORM_GROUPS = 4
NORM_EPSILON = 1e-5

Pooling = Literal["all", "avg", "bins", "mean"]
ObjectiveName = Literal["signal", "spectra"]


@dataclass(frozen=True)
class Architecture:
    """The model's widths and depths. The defaults are the paper's."""

    temporal_features: int = 32
    filters: int = 32  # in each of the two banks, channel and region
    width: int = 64
    blocks: int = 4
    heads: int = 32
    head_width: int = 32
    mlp_width: int = 64
    decoder_blocks: int = 2

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}")
            if name in ("temporal_features", "filters") and value % NORM_GROUPS:
                raise ValueError(f"{name} must be a multiple of {NORM_GROUPS}, not {value}")


@dataclass(frozen=True)
class Compact:
    """The compact encoder's numbers of maps, each of which is a spatial and a temporal filter."""

    power_maps: int = 96
    evoked_maps: int = 32
    average_reference: bool = True  # whether each spatial filter sums to zero

    def __post_init__(self) -> None:
        if min(self.power_maps, 8 * self.evoked_maps) < 8:
            raise ValueError("the compact encoder needs 8 power maps and 1 evoked map, or more")

    @property
    def width(self) -> int:
        return self.power_maps + self.evoked_maps


Backbone = Architecture | Compact
BACKBONES: dict[str, type[Backbone]] = {"paper": Architecture, "compact": Compact}
SIZES = {
    "base": Architecture(),
    "small": Architecture(
        temporal_features=8,
        filters=8,
        width=32,
        blocks=2,
        heads=4,
        head_width=8,
        mlp_width=32,
        decoder_blocks=1,
    ),
    "tiny": Architecture(
        temporal_features=4,
        filters=8,
        width=16,
        blocks=1,
        heads=2,
        head_width=8,
        mlp_width=32,
        decoder_blocks=1,
    ),
}


@dataclass(frozen=True)
class Process:
    """A kind of mental process, and the site prefixes that its reconstruction loss favours."""

    name: str
    prefixes: tuple[str, ...] = PREFIXES

    def __post_init__(self) -> None:
        if self.name == SHARED or not re.fullmatch(r"[a-z][a-z0-9_-]*", self.name):
            raise ValueError(
                f"{self.name!r} cannot name a process: use lower-case letters, digits, - and _, "
                f"and not {SHARED!r}"
            )
        unknown = [prefix for prefix in self.prefixes if prefix not in PREFIXES]
        if unknown:
            raise ValueError(f"unknown prefixes {unknown}; choose from {' '.join(PREFIXES)}")

    @property
    def prior(self) -> tuple[float, ...]:
        """Return the weight of each template site, which the paper calls `w`."""
        return tuple(float(prefix_of(site) in self.prefixes) for site in SITES)


PAPER_PROCESSES = (
    Process("affective", ("Fp", "AF", "F", "FT", "FC", "T", "C", "TP", "CP")),
    Process("motor", ("FC", "C", "TP", "CP", "P", "PO")),
    Process("other"),
)


def require_distinct(names: Sequence[str], what: str) -> None:
    if not names or len(set(names)) != len(names):
        raise ValueError(f"{what} must be one or more different names, not {list(names)}")


@dataclass(frozen=True)
class Head:
    """The settings that turn the tokens of the shared encoder and `branches` into logits."""

    n_classes: int
    n_times: int
    branches: tuple[str, ...]
    pooling: Pooling = "avg"
    hidden_factor: int = 1  # the paper's H
    dropout: float = 0.1
    linear_probe: bool = False
    standardise: bool = False  # as the encoders were pretrained
    piece_samples: int | None = None  # the encoders see pieces this long, by default up to 10 s
    spectral: bool = False  # whether a SpectralHead has a share in the logits

    def __post_init__(self) -> None:
        if SHARED in self.branches:
            raise ValueError("branches are process encoders; the shared encoder always runs")
        require_distinct((SHARED, *self.branches), "branches")
        if self.n_classes < 2:
            raise ValueError(f"a classifier needs two classes or more, not {self.n_classes}")
        if self.pooling not in get_args(Pooling):
            raise ValueError(f"pooling is one of {get_args(Pooling)}, not {self.pooling!r}")

    @property
    def logits(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes
