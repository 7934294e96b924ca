"""GDF. MNE knows only µV and mV, and takes every other unit, or none, for volts."""

import struct
from pathlib import Path

import mne

from brainpro.config.reading import microvolts_in
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.mne_private import gdf_layout, keep_gdf_units
from brainpro.datasets.readers.source import Source, cut_short

_UNIT_CODES = {4256: "V", 4274: "mV", 4275: "uV", 4276: "nV"}
_NEW_SEGMENT = str(0x7FFE)


def open_gdf(path: Path) -> Source:
    with path.open("rb") as file:
        fixed = file.read(256)
        is_old = float(fixed[4:8]) < 1.9
        (count,) = struct.unpack_from("<I" if is_old else "<H", fixed, 252)
        limits.require_channels(count)
        file.seek(256 + 96 * count)
        units = [file.read(8 if is_old else 6).decode("latin-1") for _ in range(count)]
        if not is_old:
            codes = struct.unpack(f"<{count}H", file.read(2 * count))
            units = [_UNIT_CODES.get(code, text) for code, text in zip(codes, units, strict=True)]
    raw = mne.io.read_raw_gdf(path)
    end, has_full_rate = gdf_layout(raw)
    if path.stat().st_size < end:
        raise cut_short("it is smaller than its header says", raw.duration)
    keep_gdf_units(raw)
    source = from_mne(raw)
    factors = zip(source.names, map(microvolts_in, units), strict=True)
    source.microvolts = {name: f for name, f in factors if f and name not in source.triggers}
    source.units = dict(zip(source.names, units, strict=True))
    for name, is_full in zip(source.names, has_full_rate, strict=True):
        if not is_full:
            source.unusable.setdefault(name, "recorded at another rate than the rest")
    restarts = [event.onset for event in source.events if event.text == _NEW_SEGMENT]
    source.split_at([round(onset * source.sfreq) for onset in restarts])
    return source
