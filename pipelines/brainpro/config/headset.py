"""`configs/headsets/NAME.yaml`: what a consumer headset's exports leave unsaid."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from brainpro.config.base import Note, OneOrMore, Settings, suggestion
from brainpro.config.files import SHIPPED, load, names
from brainpro.config.reading import Unit
from brainpro.config.selection import Text
from brainpro.errors import BrainProError


def _valid(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_valid)]


class WithoutHeader(Settings):
    """The layout of an export that has no headings. Columns count from 1."""

    widths: OneOrMore[PositiveInt]
    first_eeg: PositiveInt
    counter: PositiveInt | None = None
    ends_in_marker: OneOrMore[PositiveInt] = Field(default=[])  # at these widths


class Headset(Settings):
    description: Note = ""
    says: Pattern | None = None  # in a file's first lines, or in the name of a stream
    sfreq: Annotated[OneOrMore[PositiveFloat], Field(min_length=1)]
    unit: Unit
    electrodes: list[Text] | PositiveInt  # the maker's default in order, or only how many
    # Headings. A group in `eeg` is the electrode's name.
    eeg: Pattern | None = None
    markers: Pattern | None = None
    lost_if_set: Pattern | None = None
    lost_unless_set: Pattern | None = None
    without_header: WithoutHeader | None = None

    @property
    def default_names(self) -> list[str]:
        return self.electrodes if isinstance(self.electrodes, list) else []

    @property
    def n_electrodes(self) -> int:
        return self.electrodes if isinstance(self.electrodes, int) else len(self.electrodes)


def own_headsets(project: Path) -> dict[str, Headset]:
    own = names(project, "headsets")
    return {name.lower(): load(Headset, project, "headsets", name) for name in own}


@cache
def _shipped() -> dict[str, Headset]:
    return own_headsets(SHIPPED.parent)


def headsets_of(project: Path) -> dict[str, Headset]:
    """Return every headset by name, with the project's own first."""
    own = {} if project == SHIPPED.parent else own_headsets(project)
    return own | {name: each for name, each in _shipped().items() if name not in own}


def headset_named(project: Path, name: str) -> Headset:
    if name not in (known := headsets_of(project)):
        raise BrainProError(f"There is no headset {name}. {suggestion(name, known)}")
    return known[name]
