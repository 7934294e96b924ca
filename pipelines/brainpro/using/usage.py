"""What a model folder says about how to use it, under `usage` in its `model.json`."""

import json
from pathlib import Path

from pydantic import Field

from brainpro.artifacts import Summary, require_readable
from brainpro.config.base import Settings
from brainpro.config.cut import Shaping
from brainpro.config.reading import AUTO, Mains
from brainpro.config.recipes import Imported
from brainpro.errors import BrainProError

WEIGHTS, DESCRIPTION, CARD = "model.safetensors", "model.json", "README.md"


class Usage(Settings):
    sites: list[str]  # that it was trained on
    preprocessing: Shaping
    mains: Mains = AUTO  # of its data
    events: list[str] = Field(default=[])  # at which its windows were cut
    classes: list[str] = Field(default=[])
    branches: list[str] = Field(default=[])  # that pretraining trained
    simulated: bool = False
    licence: str = ""  # of the weights that it stems from, where they have one
    imported: Imported | None = None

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
    """Saving must cost no model, and no README."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BrainProError(f"{folder} exists. Choose a new folder.")
