"""BCI2000. MNE's reader loads it whole, and leaves out its gains and its channels' names."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from brainpro.config.reading import microvolts_in
from brainpro.config.selection import canonical
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import (
    Source,
    cut_short,
    disagreeing,
    not_eeg,
    numbered,
    told_apart,
    transposed,
)

STARTS = (b"BCI2000V", b"HeaderLen")
_TYPES = {"int16": "<i2", "int32": "<i4", "float32": "<f4"}
_EVENT_STATES = ("stimuluscode", "targetcode")
_QUANTITY = re.compile(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)(\D*)")


def open_bci2000(path: Path, trigger: str | None) -> Source:
    """Open a BCI2000 file. Its states with event codes become trigger channels."""
    with path.open("rb") as file:
        first = dict(re.findall(r"(\w+)=\s*(\S+)", file.readline(1024).decode("latin-1").lower()))
        count, start = int(first["sourcech"]), int(first["headerlen"])
        limits.require_channels(count)
        header = file.read(min(start, path.stat().st_size) - file.tell()).decode("latin-1")
    defined, _, parameters = header.partition("[ Parameter Definition ]")
    wanted = (*_EVENT_STATES, canonical(trigger or ""))
    states = {
        name: (int(length), 8 * int(byte) + int(bit))
        for name, length, byte, bit in re.findall(r"(?m)^(\w+) (\d+) \d+ (\d+) (\d+)", defined)
        if canonical(name) in wanted
    }
    state_bytes = int(first.get("statevectorlen") or first["statevectorlength"])
    kind = _TYPES[first.get("dataformat", "int16")]
    frame = np.dtype([("signal", kind, (count,)), ("states", "u1", (state_bytes,))])
    n_times, rest = divmod(path.stat().st_size - start, frame.itemsize)
    if rest or n_times < 0:
        raise cut_short("it ends within a sample")

    gains, offsets, labels = (
        _listed(parameters, name, count)
        for name in ("SourceChGain", "SourceChOffset", "ChannelNames")
    )
    zeros = np.array([_quantity(each)[0] for each in offsets] or [0] * count, np.float32)
    names = told_apart([unquote(label) for label in labels] or numbered(count))

    def values(rows: list[int], first: int, stop: int) -> NDArray[Any]:
        frames = np.fromfile(path, frame, stop - first, offset=start + first * frame.itemsize)
        own = [min(row, count - 1) for row in rows]
        block = transposed(frames["signal"], own) - zeros[own, None]
        for at, row in enumerate(rows):
            if row >= count:
                length, bit = list(states.values())[row - count]
                bits = np.unpackbits(frames["states"], axis=1, bitorder="little")
                block[at] = bits[:, bit : bit + length] @ 2.0 ** np.arange(length)
        return block

    rate, unit = _quantity(_parameter(parameters, "SamplingRate")[0])
    # A gain without a unit gives µV.
    factors = [
        n * (microvolts_in(u.replace("mu", "u") or "uV") or 0) for n, u in map(_quantity, gains)
    ]
    return Source(
        [*names, *states],
        rate * (1000 if unit == "kHz" else 1),
        n_times,
        values,
        {name: factor for name, factor in zip(names, factors, strict=False) if factor},
        dict.fromkeys(states, not_eeg("stim")),
        triggers=list(states),
    )


def _parameter(parameters: str, name: str) -> list[str]:
    found = re.search(rf"(?im)^\S+ +\w+ +{name}=(.*?)(//|$)", parameters)
    return found[1].split() if found else []


def _listed(parameters: str, name: str, count: int) -> list[str]:
    """Return a list parameter's values, which follow its length or its labels in braces."""
    words = _parameter(parameters, name) or ["0"]
    skipped = words.index("}") + 1 if words[0] == "{" else 1
    length = skipped - 2 if words[0] == "{" else int(words[0])
    values = words[skipped : skipped + length]
    if values == ["auto"] or not values:
        return []
    if length < count:
        raise disagreeing(f"it has {count} channels, and {length} values of {name}")
    return values[:count]


def _quantity(word: str) -> tuple[float, str]:
    if not (found := _QUANTITY.fullmatch(word)):
        raise ValueError(f"{word} is no number")
    return float(found[1]), found[2]
