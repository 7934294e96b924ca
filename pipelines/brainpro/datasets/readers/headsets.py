"""Which headset saved a file, and which of its channels are electrodes."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brainpro.config.headset import Headset, headset_named, headsets_of
from brainpro.config.reading import Reading
from brainpro.datasets.readers.source import Source, Worn, needs, not_eeg, numbered
from brainpro.errors import SetAsideError, abbreviate

UNNAMED = "no electrode names"


def headset_in(
    project: Path, reading: Reading, names: list[str], title: str = "", is_brainflow: bool = False
) -> Worn | None:
    """Return the headset that `reading` names, or else the one that `title` and `names` show.

    BrainFlow's files tell only by their number of columns.
    """
    if reading.headset:
        headset = headset_named(project, reading.headset)
        if not (found := _electrodes(headset, names, title)):
            raise needs(
                f"its {len(names)} channels ({abbreviate(names, most=4)}) are not laid out as "
                f"those of {reading.headset}. Correct `headset`"
            )
        return Worn(reading.headset, headset, found)
    text, fitting = f"{title}\n{','.join(names)}", []
    for name, headset in headsets_of(project).items():
        says = headset.says and re.search(headset.says, text, re.IGNORECASE | re.MULTILINE)
        if (says or is_brainflow) and (found := _electrodes(headset, names, title)):
            fitting.append(Worn(name, headset, found))
    worn = min(fitting, key=lambda w: len(w.electrodes) != w.headset.n_electrodes, default=None)
    if worn and not any(worn.electrodes.values()):
        placeholders = matching(rf"Ch\d+|\d+|{worn.headset.eeg}", [*worn.electrodes])
        if len(placeholders) < len(worn.electrodes):  # its channels have names of their own
            return None
    # A width is too little to go against what the user says of the columns.
    is_described = isinstance(reading.channels, dict) or len(reading.channels or []) == len(names)
    return None if is_brainflow and is_described else worn


def matching(pattern: str | None, names: Sequence[str]) -> list[str]:
    return [name for name in names if pattern and re.fullmatch(pattern, name, re.IGNORECASE)]


def _electrodes(headset: Headset, names: list[str], title: str) -> dict[str, str | None]:
    """Return the headset's EEG channels, each with its electrode's name if the file gives it."""
    found = [each for n in names if (each := re.fullmatch(headset.eeg or "$^", n, re.IGNORECASE))]
    if found and found[0].groups():
        return {each.string: each[1] for each in found}
    columns, layout = [each.string for each in found], headset.without_header
    # pandas numbers the columns from 0, after one for the rows.
    plain = names if names == numbered(len(names)) else [n for n in names if n.isdecimal()]
    if not found and len(names) == headset.n_electrodes:
        columns = names
    elif not found and layout:
        counted = re.search(r"Number of channels\W*(\d+)", title)
        fits = int(counted[1]) == headset.n_electrodes if counted else len(plain) in layout.widths
        columns = plain[layout.first_eeg - 1 :][: headset.n_electrodes] if fits else []
    return dict.fromkeys(columns) if len(columns) == headset.n_electrodes else {}


def apply_flags(source: Source, worn: Worn) -> None:
    """Take the headset's markers for triggers, and the samples that it made up for lost."""
    for name in matching(worn.headset.markers, source.names):
        if name not in source.triggers:
            source.triggers.append(name)
        source.unusable[name] = not_eeg("stim")
    for pattern, is_lost in (
        (worn.headset.lost_if_set, lambda flags: flags > 0.5),
        (worn.headset.lost_unless_set, lambda flags: flags < 0.5),
    ):
        for name in matching(pattern, source.names):
            lost = np.hstack([is_lost(row) for (row,) in source.blocks([name], 0, source.n_times)])
            edges = np.flatnonzero(np.diff(lost, prepend=False, append=False)).tolist()
            source.lost += zip(edges[::2], edges[1::2], strict=True)


def unnamed(worn: Worn) -> SetAsideError:
    """Return the error for a file that does not say where its electrodes were."""
    default, count = worn.headset.default_names, len(worn.electrodes)
    offer = (
        f"If they were at the maker's default ({' '.join(default)}), give `--headset {worn.name}`. "
        "Otherwise list"
        if default
        else "List"
    )
    return SetAsideError(
        UNNAMED,
        f"it is from {worn.headset.description or worn.name}, and does not say where its "
        f"electrodes were. {offer} their {count} names in order with `--channels`. In a dataset's "
        "YAML, the settings are `headset` and `channels`.",
    )
