"""Formats that MNE reads, once a fault of its reader is put right."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mne
from numpy.typing import NDArray

from brainpro.config.paths import ending_of
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.mne_private import calibrations
from brainpro.datasets.readers.source import Source, cut_short, disagreeing
from brainpro.datasets.spreadsheets import text_of

_NEDF_BLOCK = 5  # samples
_EXIMIA_FRAME_BYTES = 128
# libeep's codes for a discontinuity and a DC reset, and what MNE makes of a lost connection.
_ANT_STOPS = re.compile(r"__|Rs|Amplifier (dis|re)connected|BAD_disconnection")


def open_nedf(path: Path) -> Source:
    """Open an NEDF file, and read from the start of a block, as MNE fails within one."""
    source = from_mne(mne.io.read_raw_nedf(path))
    aligned = source.values

    def values(rows: list[int], start: int, stop: int) -> NDArray[Any]:
        return aligned(rows, start - start % _NEDF_BLOCK, stop)[:, start % _NEDF_BLOCK :]

    source.values = values
    return source


def open_eximia(path: Path) -> Source:
    """Open an eXimia file, of which MNE would only warn that it is cut short."""
    if path.stat().st_size % _EXIMIA_FRAME_BYTES:
        raise cut_short("it ends within a sample")
    return from_mne(mne.io.read_raw_eximia(path))


def open_curry(path: Path, files: Sequence[Path]) -> Source:
    """Open a Curry file. MNE trusts its size, and silently scales the channels beside the EEG."""
    raw = mne.io.read_raw_curry(path)
    if not isinstance(raw, mne.io.BaseRaw):
        raise ValueError("it holds epochs")
    header = next(each for each in files if ending_of(each.name) in (".dpa", ".dpo", ".dap"))
    counted = re.search(r"NumSamples\s*=\s*(\d+)", text_of(header.read_bytes()))
    if counted and (promised := int(counted[1])) and promised != raw.n_times:
        evidence = f"its header counts {promised} samples, and it holds {raw.n_times}"
        raise cut_short(evidence) if promised > raw.n_times else disagreeing(evidence)
    source = from_mne(raw)
    factors = zip(source.names, calibrations(raw), strict=True)
    source.microvolts |= {name: 1e6 for name, factor in factors if factor == 1e-6}
    return source


def open_ant(path: Path, files: Sequence[Path]) -> Source:
    """Open an ANT file, and split it where the recording was stopped, which MNE does not."""
    source = from_mne(mne.io.read_raw_ant(path))
    stops = [event for event in source.events if _ANT_STOPS.fullmatch(event.text)]
    if table := next((each for each in files if ending_of(each.name) == ".seg"), None):
        # A line for each part but the first: its date, the fraction of a second, and its samples.
        lengths = re.findall(r"(?m)^\s*\S+\s+\S+\s+(\d+)\s*$", text_of(table.read_bytes()))
        starts = [source.n_times - sum(map(int, lengths[at:])) for at in range(len(lengths))]
        if min(starts, default=0) < 0:
            raise disagreeing(f"{table.name} counts more samples than it holds")
        source.split_at(starts)
    else:  # impedances are measured at each stop and start
        marked = [event for event in source.events if event.text == "impedance"]
        stops += [event for event in marked if 1 < event.onset < source.seconds - 1]
    source.break_at([time for e in stops for time in (e.onset, e.onset + e.duration)])
    return source
