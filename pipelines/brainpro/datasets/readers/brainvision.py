"""BrainVision, whose header, markers and samples are three files that labs rename."""

import re
from pathlib import Path

import mne
import numpy as np
from mne.io.brainvision.brainvision import _read_annotations_brainvision

from brainpro.config.reading import microvolts_in
from brainpro.datasets.companions import brainvision_files
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.mne_objects import events_in, from_mne
from brainpro.datasets.readers.source import Block, Source, cut_short
from brainpro.datasets.spreadsheets import text_of
from brainpro.errors import SetAsideError

_TYPES = {"short": "<i2", "int": "<i4", "single": "<f4"}  # by MNE's names for the formats
_TILE = 256  # frames that are transposed within the cache


def open_brainvision(path: Path, openable: Path) -> Source:
    header = path.read_bytes()
    limits.require_channels(_number(header, b"NumberOfChannels"))
    if re.search(rb"(?im)^(UseBigEndianOrder *= *YES|DataType *= *\w*FREQUENCY)", header):
        raise SetAsideError(
            "unreadable",
            "it holds spectra or big-endian samples. Export time-domain data in the usual order.",
        )
    data, markers = brainvision_files(path)
    overrides = {"data_fname": str(data.absolute()), "marker_fname": False}
    raw = mne.io.read_raw_brainvision(openable, overrides=overrides)
    source = from_mne(raw)
    if markers:
        source.events = events_in(_read_annotations_brainvision(markers, source.sfreq))

    # MNE goes by the data file's size, which shifts every channel of a vectorised file.
    layout = raw._raw_extras[0]
    is_binary = isinstance(layout["fmt"], str)
    frame = np.dtype(_TYPES[layout["fmt"]]).itemsize * layout["orig_nchan"] if is_binary else 1
    if source.n_times < _number(header, b"DataPoints") or data.stat().st_size % frame:
        raise cut_short(f"the size of {data.name} does not fit the header", source.seconds)
    if (last := max(source.events, default=None)) and last.onset > source.seconds + 1:
        late = last.onset - source.seconds
        evidence = f"its markers go on {late:.0f} s longer (if it was cropped, remove those)"
        raise cut_short(evidence, last.onset)
    source.split_at(range(0, source.n_times, _number(header, b"SegmentDataPoints") or 2**62))

    _mend_units(source, raw, text_of(header))
    if is_binary and layout["order"] == "F":
        _read_directly(source, raw, _TYPES[layout["fmt"]], layout["orig_nchan"])
    return source


def _mend_units(source: Source, raw: mne.io.BaseRaw, header: str) -> None:
    """MNE takes a channel for no EEG if its unit is spelled another way, or it has no position."""
    section = header.partition("[Channel Infos]")[2].partition("\n[")[0]
    units = dict(re.findall(r"(?im)^Ch(\d+)=[^,]*,[^,]*,[^,]*,([^,\r\n]+)", section))
    for number, channel in enumerate(raw.info["chs"], start=1):
        name, unit = channel["ch_name"], units.get(str(number), "µV").strip()
        if name in source.microvolts or name in source.triggers:
            continue
        if factor := microvolts_in(unit):
            source.microvolts[name] = factor / channel["range"]
        if factor or unit.lower() == "n/a":
            del source.unusable[name]
        else:
            source.unusable[name] = "not EEG (its unit is no voltage)"


def _read_directly(source: Source, raw: mne.io.BaseRaw, dtype: str, width: int) -> None:
    """The usual layout, a sample of every channel at a time, without MNE's passes in float64."""
    steps = np.array([[each["cal"] * each["range"]] for each in raw.info["chs"]], np.float32)
    file, frame = raw.filenames[0], width * np.dtype(dtype).itemsize

    def values(rows: list[int], start: int, stop: int) -> Block:
        frames = np.fromfile(file, dtype, (stop - start) * width, offset=start * frame)
        block = np.empty((len(rows), stop - start), np.float32)
        frames = frames.reshape(stop - start, width)
        for at in range(0, len(frames), _TILE):
            block[:, at : at + _TILE] = frames[at : at + _TILE].T[rows]
        block *= steps[rows]
        return block

    source.values = values


def _number(header: bytes, key: bytes) -> int:
    found = re.search(rb"(?im)^%b *= *(\d+)" % key, header)
    return int(found[1]) if found else 0
