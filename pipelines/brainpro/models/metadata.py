"""What a model folder says about how to use it, under `usage` in its `model.json`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from brainpro.artifacts import Summary, require_readable
from brainpro.config.base import Settings
from brainpro.config.preprocessing import SignalSettings
from brainpro.config.reading import AUTO, Mains
from brainpro.config.training import Imported
from brainpro.errors import BrainProError

WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"
MIN_COVERAGE = 0.8  # for a decoder that was trained on whole caps


class Limits(Settings):
    """The range of one of a window's measures, in decibels."""

    low: float
    usual: float
    high: float


class Domain(Settings):
    """What a decoder's training data looked like."""

    caps: Annotated[list[Annotated[list[str], Field(min_length=1)]], Field(min_length=1)]
    # The pass bands of its recordings, in Hz. Empty if they are not known.
    bands: list[Annotated[list[float], Field(min_length=2, max_length=2)]]
    method: Literal["fir", "iir"] = "fir"  # of most of those filters
    limits: dict[str, Limits]
    min_coverage: Annotated[float, Field(gt=0, le=1)] = MIN_COVERAGE  # of one of those caps

    @property
    def widest(self) -> tuple[float, float]:
        return min(low for low, _ in self.bands), max(high for _, high in self.bands)


class ModelMetadata(Settings):
    sites: list[str]  # that it was trained on
    preprocessing: SignalSettings
    mains: Mains = AUTO  # of its data
    events: list[str] = Field(default=[])  # at which its windows were cut
    classes: list[str] = Field(default=[])
    branches: list[str] = Field(default=[])  # that pretraining trained
    simulated: bool = False
    licence: str = ""  # of the weights that it stems from, where they have one
    imported: Imported | None = None
    domain: Domain | None = None

    @property
    def fixed_mains(self) -> int | None:
        return None if self.mains == AUTO else self.mains


def read_description(folder: Path) -> Summary:
    if absent := [name for name in (DESCRIPTION, WEIGHTS) if not (folder / name).is_file()]:
        raise BrainProError(f"{folder} is not a model folder: it has no {absent[0]}.")
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        require_readable(folder, description["format_version"])
    except (ValueError, TypeError, KeyError) as error:
        raise BrainProError(f"{folder} is damaged, or not wholly fetched: {error!r}") from None
    return description


def require_free(folder: Path) -> None:
    """Raise unless `folder` is absent or empty, so that saving overwrites nothing."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BrainProError(f"{folder} exists. Choose a new folder.")
