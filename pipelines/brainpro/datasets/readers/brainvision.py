"""BrainVision, whose header, markers and samples are three files that labs rename."""

import re
from pathlib import Path

import mne
from mne.io.brainvision.brainvision import _read_annotations_brainvision

from brainpro.config.reading import microvolts_in
from brainpro.datasets.companions import brainvision_files
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.source import Source, cut_short, events_in, from_mne
from brainpro.errors import SetAsideError

_SAMPLE_BYTES = {"short": 2, "int": 4, "single": 4}  # by MNE's names for the formats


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
    frame = _SAMPLE_BYTES[layout["fmt"]] * layout["orig_nchan"] if is_binary else 1
    if source.n_times < _number(header, b"DataPoints") or data.stat().st_size % frame:
        raise cut_short(f"the size of {data.name} does not fit the header", source.seconds)
    if (last := max(source.events, default=None)) and last.onset > source.seconds + 1:
        raise cut_short(f"its markers go on for {last.onset - source.seconds:.0f} s", last.onset)
    source.split_at(range(0, source.n_times, _number(header, b"SegmentDataPoints") or 2**62))

    for name, unit in raw._orig_units.items():
        if name in source.names and name not in source.microvolts:
            if microvolts_in(unit):  # MNE also retypes a channel that lacks a position
                source.microvolts[name] = 1e6
                if name not in source.triggers:
                    del source.unusable[name]
            else:
                source.unusable[name] = "not EEG (its unit is no voltage)"
    return source


def _number(header: bytes, key: bytes) -> int:
    found = re.search(rb"(?im)^%b *= *(\d+)" % key, header)
    return int(found[1]) if found else 0
