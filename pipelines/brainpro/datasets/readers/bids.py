"""What a BIDS recording's sidecars add to its header.

`mne_bids.read_raw_bids` is not used: it makes lock files among the user's data, forgets the
file's own gaps when there is an events table, and lists the whole dataset for each recording.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import mne
import numpy as np

from brainpro.config.reading import Reading, microvolts_in
from brainpro.datasets.event_rows import EventRows
from brainpro.datasets.readers.mne_private import mni_to_head
from brainpro.datasets.readers.source import Source, not_eeg
from brainpro.datasets.spreadsheets import Sheet, field_name, read_sheet, text_of
from brainpro.errors import BrainProError, SetAsideError, abbreviate

# The coordinate systems of BIDS that say where the nose is, by MNE's name for their frame.
FRAMES = {
    **dict.fromkeys(["CapTrak", "ChietiItab", "ElektaNeuromag"], "head"),
    **dict.fromkeys(["4DBti", "CTF", "EEGLAB", "EEGLAB-HJ", "KitYokogawa"], "ctf_head"),
    **dict.fromkeys(["fsaverage", "MNI152Lin", "MNI305", "MNIColin27", "Talairach"], "mni_tal"),
    **dict.fromkeys(["MNI152NLin6ASym", "MNI152NLin6Sym"], "mni_tal"),
    **{f"MNI152NLin2009{v}{kind}": "mni_tal" for v in "abc" for kind in ("Asym", "Sym")},
}
_ALS_TO_RAS = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}


def apply_sidecars(source: Source, files: Sequence[Path], reading: Reading) -> None:
    """Apply the BIDS sidecars among `files`, in which the nearest comes last."""
    nearest = {file.name.rpartition("_")[2].lower(): file for file in files}
    with _as_bad_sidecar(source, files):
        if file := nearest.get("channels.tsv"):
            _apply_channels(source, _sheet(file, "name", "type"))
        if (file := nearest.get("electrodes.tsv")) and (frame := nearest.get("coordsystem.json")):
            _apply_positions(source, _sheet(file, "name", "x", "y", "z"), _json(frame))
        stated = _described(files)
    sfreq, mains = stated.get("SamplingFrequency"), stated.get("PowerLineFrequency")
    source.mains = next((hz for hz in (50, 60) if mains in (hz, str(hz))), None)
    try:
        with _as_bad_sidecar(source, files):
            if file := nearest.get("events.tsv"):
                _apply_events(source, _sheet(file, "onset"), reading.event_column)
    except SetAsideError as why:
        source.events_problem = why
    if isinstance(sfreq, int | float) and abs(sfreq - source.sfreq) > 0.01 * sfreq:
        raise SetAsideError(
            "bad sidecar",
            f"its sidecar gives a rate of {sfreq:g} Hz, and its header {source.sfreq:g} Hz. "
            "Correct the wrong one.",
            source.seconds,
        )


@contextmanager
def _as_bad_sidecar(source: Source, files: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except SetAsideError:
        raise
    except BrainProError as error:
        detail = str(error).replace(f"{files[0].parent}/", "")
        raise SetAsideError("bad sidecar", detail, source.seconds) from None


def _described(files: Sequence[Path]) -> dict[str, object]:
    """Merge the recording's JSON sidecars, of which a nearer overrides a farther."""
    sidecars = [_json(file) for file in files if f"_{file.name.lower()}".endswith("_eeg.json")]
    return {key: value for sidecar in sidecars for key, value in sidecar.items()}


def _json(file: Path) -> dict[str, object]:
    try:
        return dict(json.loads(text_of(file.read_bytes())))
    except (ValueError, TypeError):
        raise BrainProError(f"{file} is not valid JSON. Correct it.") from None


def _sheet(file: Path, *columns: str) -> Sheet:
    return read_sheet(file, set(columns).issubset, f"the columns {abbreviate(columns)}")


def _own_names(source: Source, sheet: Sheet) -> dict[int, str]:
    """Return the file's spelling of the channel that each line names."""
    spellings = {name.strip().casefold(): name for name in source.names}
    names = {line: row.get("name", "").casefold() for line, row in sheet.rows.items()}
    return {line: spellings[name] for line, name in names.items() if name in spellings}


def _apply_channels(source: Source, sheet: Sheet) -> None:
    names = _own_names(source, sheet)
    unlisted = [n for n in source.names if n not in names.values() and n not in source.triggers]
    if unlisted and len(names) < len(sheet.rows):
        raise BrainProError(
            f"{sheet.file} does not name the channels as the recording does, which has "
            f"{abbreviate(unlisted, most=4)}. Make the two agree."
        )
    for line, name in names.items():
        row = sheet.rows[line]
        kind = row.get("type", "eeg").lower()
        if kind == "trig" and name not in source.triggers:
            source.triggers.append(name)
        if kind != "eeg":
            source.unusable[name] = not_eeg(kind)
        elif row.get("status", "").lower() == "bad":
            source.unusable[name] = "marked as bad"
        # The header wins: converters write volts here whatever the file holds.
        if kind != "trig" and (factor := microvolts_in(row.get("units", ""))):
            source.microvolts.setdefault(name, factor)
    units = {name: sheet.rows[line].get("units", "") for line, name in names.items()}
    source.note_units(units, sheet.file.name)


def _apply_positions(source: Source, sheet: Sheet, system: dict[str, object]) -> None:
    if not (frame := FRAMES.get(str(system.get("EEGCoordinateSystem")))):
        return
    x, y, z = sheet.numbers("x", "y", "z")
    for line, name in _own_names(source, sheet).items():
        if line in x and line in y and line in z and any(point := [x[line], y[line], z[line]]):
            if frame == "mni_tal":
                metres = np.multiply(point, _METRES.get(str(system.get("EEGCoordinateUnits")), 1))
                source.positions[name] = mne.transforms.apply_trans(mni_to_head(), metres)
            elif frame == "ctf_head":
                source.positions[name] = _ALS_TO_RAS @ point
            else:
                source.positions[name] = np.array(point)


def _apply_events(source: Source, sheet: Sheet, column: str | None) -> None:
    if column and field_name(column) not in sheet.columns:
        raise BrainProError(
            f"{sheet.file} has no column {column}. Set `event_column` to one of "
            f"{abbreviate(sheet.columns)}."
        )
    columns = [field_name(column)] if column else ["trial_type", "value"]
    if not column and any(row.get("trial_type", "").isdecimal() for row in sheet.rows.values()):
        columns.remove("value")  # or a number could mean either
    rows = EventRows(sheet)
    source.use_table([event for name in columns for event in rows.events(name).values()])
    # Pauses and bad spans count in whichever column they stand.
    for name in {"trial_type", "value"} - {*columns}:
        source.events += [e for e in rows.events(name).values() if e.is_break or e.is_bad]
    source.notes += rows.notes(sheet.file.name, sheet.rows, columns)
