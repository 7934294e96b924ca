"""BrainVision, whose header, markers and samples are three files that labs rename."""

import re
from pathlib import Path

import mne
import numpy as np

from brainpro.config.reading import microvolts_in
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.mne_private import brainvision_layout
from brainpro.datasets.readers.source import Block, Source, cut_short, disagreeing, multiplexed
from brainpro.datasets.recordings import Event
from brainpro.datasets.sidecars import brainvision_files
from brainpro.datasets.spreadsheets import at_lines, text_of, whole
from brainpro.errors import SetAsideError

# Type, text, position and size. The first form allows for commas in the text, which should be \1.
_MARKERS = (
    re.compile(r"([^,]*),(.*?), *(\d+) *, *(\d*) *, *-?\d* *(, *\d{14,})?,?\s*"),
    re.compile(r"([^,]*),([^,]*), *(-?\d+) *, *(\d*).*"),
)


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
        _read_markers(source, markers)

    # MNE goes by the data file's size, which shifts every channel of a vectorised file.
    dtype, width, is_multiplexed = brainvision_layout(raw)
    frame = np.dtype(dtype).itemsize * width if dtype else 1
    promised = _number(header, b"DataPoints")
    if source.n_times < promised or data.stat().st_size % frame:
        raise cut_short(f"the size of {data.name} does not fit the header", source.seconds)
    if dtype and source.n_times > promised > 0:
        evidence = f"DataPoints is {promised}, and {data.name} holds {source.n_times} samples"
        raise disagreeing(evidence, source.seconds)
    beyond = sorted(each.onset for each in source.events if each.onset >= source.seconds)
    if not promised and len(beyond) > 1 and beyond[-1] > source.seconds + 1:  # one may be a slip
        late = beyond[-1] - source.seconds
        evidence = f"its markers go on {late:.0f} s longer (if it was cropped, remove those)"
        raise cut_short(evidence, beyond[-1])
    if beyond:
        source.notes.append(f"Markers that lie past its end: {len(beyond)}.")
    source.split_at(range(0, source.n_times, _number(header, b"SegmentDataPoints") or 2**62))

    _mend_units(source, raw, text_of(header))
    if dtype and is_multiplexed:
        _read_directly(source, raw, dtype, width)
    return source


def _read_markers(source: Source, file: Path) -> None:
    """Add the markers under MNE's names. MNE itself fails on the file for one odd line."""
    unread = []
    for number, line in enumerate(text_of(file.read_bytes()).splitlines(), start=1):
        key, _, entry = line.partition("=")
        if not re.fullmatch(r"Mk\d+", key.strip()):
            continue
        if not (found := next(filter(None, (form.fullmatch(entry) for form in _MARKERS)), None)):
            unread.append(number)
        elif found[1] != "New Segment" or int(found[3]) > 1:
            text = whole(f"{found[1]}/{found[2]}".replace("\\1", ","))
            onset, duration = (int(found[3]) - 1) / source.sfreq, int(found[4] or 0) / source.sfreq
            source.events.append(Event(onset, duration, text))
    if unread:
        source.notes.append(f"{file.name}, {at_lines(unread)}: no marker can be read.")


def _mend_units(source: Source, raw: mne.io.BaseRaw, header: str) -> None:
    """Restore the channels that MNE types as no EEG for their unit's spelling or position."""
    section = header.partition("[Channel Infos]")[2].partition("\n[")[0]
    units = dict(re.findall(r"(?im)^Ch(\d+)=[^,]*,[^,]*,[^,]*,([^,\r\n]+)", section))
    for number, channel in enumerate(raw.info["chs"], start=1):
        name, unit = channel["ch_name"], units.get(str(number), "µV").strip()
        source.units[name] = unit
        if name in source.microvolts:
            continue
        if name in source.triggers:  # its codes are in the header's unit, whichever that is
            source.microvolts[name] = 1 / channel["range"]
            continue
        if factor := microvolts_in(unit):
            source.microvolts[name] = factor / channel["range"]
        if factor or unit.lower() == "n/a":
            del source.unusable[name]
        else:
            source.unusable[name] = "not EEG (its unit is no voltage)"


def _read_directly(source: Source, raw: mne.io.BaseRaw, dtype: str, width: int) -> None:
    """Make `source` read multiplexed samples itself, without MNE's passes in float64."""
    steps = np.array([[each["cal"] * each["range"]] for each in raw.info["chs"]], np.float32)
    stored = multiplexed(raw.filenames[0], dtype, width)

    def values(rows: list[int], start: int, stop: int) -> Block:
        block = stored(rows, start, stop)
        block *= steps[rows]
        return block

    source.values = values


def _number(header: bytes, key: bytes) -> int:
    found = re.search(rb"(?im)^%b *= *(\d+)" % key, header)
    return int(found[1]) if found else 0
