"""Opening EDF, BDF and BrainVision files with MNE, and refusing those it would misread."""

import re
from pathlib import Path

import mne

from brainpro.errors import BrainProError

MIN_SFREQ = 100.0
VOLTS = {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "µv": 1e-6, "nv": 1e-9}
_SAMPLE_BYTES = {"short": 2, "int": 4, "single": 4}  # by MNE's names for BrainVision formats
# Byte ranges in the header, from the EDF+ specification. MNE reads past both without an error.
_VARIANT = slice(192, 197)
_RECORD_COUNT = slice(236, 244)


def open_recording(path: Path, unit: str | None = None) -> mne.io.BaseRaw:
    """`unit` applies to the channels of an EDF or BDF file whose header gives no known one."""
    try:
        raw = mne.io.read_raw(path, verbose="error")
    except Exception as error:  # MNE raises whatever its parser runs into
        raise BrainProError(f"cannot be read as {path.suffix} ({error!r}).") from None
    if not raw.ch_names or not raw.n_times:
        raise BrainProError("it holds no signal.")
    if path.suffix.lower() == ".vhdr":
        _require_whole_brainvision(path, raw)
    else:
        _require_whole_and_continuous(path, raw)
        _apply_units(raw, unit or "V")
        _mark_slow_channels(raw)
    if raw.info["sfreq"] < MIN_SFREQ:
        raise BrainProError(f"its rate of {raw.info['sfreq']:g} Hz is below {MIN_SFREQ:g} Hz.")
    return raw


def _require_whole_and_continuous(path: Path, raw: mne.io.BaseRaw) -> None:
    with path.open("rb") as file:
        header = file.read(256)
    if header[_VARIANT] in (b"EDF+D", b"BDF+D"):
        raise BrainProError(
            "it is marked as discontinuous (EDF+D), and would be read as if it had no gaps. "
            "Export each continuous part as a file of its own."
        )
    promised = int(header[_RECORD_COUNT].strip(b" \0"))
    found = raw._raw_extras[0]["n_records"]
    if found < promised:
        raise BrainProError(
            f"it is cut short: the header promises {promised} data records, and there are {found}."
        )


def _apply_units(raw: mne.io.BaseRaw, default: str) -> None:
    """MNE takes all but `uV` and `mV` for volts, and its `units` option refuses mixed files."""
    scales = raw._raw_extras[0]["units"]
    for row, name in enumerate(raw.ch_names):
        if scales[row] == 1:
            scales[row] = VOLTS.get(raw._orig_units.get(name, "").lower(), VOLTS[default.lower()])


def _mark_slow_channels(raw: mne.io.BaseRaw) -> None:
    """MNE brings every EDF channel up to the rate of the fastest, which hides their own."""
    header = raw._raw_extras[0]
    rates = header["n_samps"][header["sel"]] * raw.info["sfreq"] / header["max_samp"]
    raw.info["bads"] = [
        name for name, hz in zip(raw.ch_names, rates, strict=True) if hz < MIN_SFREQ
    ]


def _require_whole_brainvision(path: Path, raw: mne.io.BaseRaw) -> None:
    """MNE goes by the data file's size, which shifts every channel of a vectorised file."""
    layout, data = raw._raw_extras[0], Path(raw.filenames[0])
    promised = re.search(rb"(?im)^DataPoints *= *(\d+)", path.read_bytes())
    is_binary = isinstance(layout["fmt"], str)
    if (promised and raw.n_times < int(promised[1])) or (
        is_binary and data.stat().st_size % (_SAMPLE_BYTES[layout["fmt"]] * layout["orig_nchan"])
    ):
        raise BrainProError(f"{data.name} is cut short: its size does not fit the header.")
