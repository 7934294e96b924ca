"""Opening a recording of any format, or setting it aside with the cause and the fix."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import mne

from brainpro.config.paths import (
    ALL_FORMATS,
    ARRAY_FORMATS,
    TEXT_FORMATS,
    ending_of,
    stem_of,
)
from brainpro.config.reading import Reading, microvolts_in
from brainpro.config.selection import canonical
from brainpro.datasets.readers import limits
from brainpro.datasets.readers.arrays import open_array
from brainpro.datasets.readers.bids import apply_sidecars
from brainpro.datasets.readers.brainvision import open_brainvision
from brainpro.datasets.readers.columns import open_columns
from brainpro.datasets.readers.edf import open_edf
from brainpro.datasets.readers.eeglab import open_eeglab
from brainpro.datasets.readers.fif import open_fif
from brainpro.datasets.readers.gdf import open_gdf
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.neuroscan import open_neuroscan
from brainpro.datasets.readers.published import READERS, Release
from brainpro.datasets.readers.source import Source, cut_short, needs, not_eeg, parsing
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError, some

__all__ = ["Source", "configured", "open_source", "require_signal"]


def open_source(
    files: Sequence[Path],
    reading: Reading,
    events: Sequence[Event] = (),
    fields: Mapping[str, str] | None = None,
) -> Source:
    """`files` are the recording's own, then its companions and sidecars. `events` are a table's."""
    ending = ending_of(files[0].name)
    kind = ALL_FORMATS.get(ending)
    if not kind:
        endings = ", ".join(ALL_FORMATS)
        raise SetAsideError("unreadable", f"its ending is none of {endings}. Give one of those.")
    with parsing(kind):
        scratch, openable = _with_lower_case_endings(files)
        general = partial(_open, ending, files, openable, reading)
        if reading.reader:
            source = READERS[reading.reader](Release(files, reading, fields or {}, general))
        else:
            source = general()
        source.scratch = (source.scratch, scratch)
        require_signal(source)
        apply_sidecars(source, files, reading)
    return configured(source, reading, events)


def configured(source: Source, reading: Reading, events: Sequence[Event] = ()) -> Source:
    listed = [Event(each.onset, each.end - each.onset, each.event) for each in reading.trials or []]
    source.use_table(events or listed)
    source.break_at_markers()
    try:
        _apply_settings(source, reading)
    except SetAsideError as why:
        why.seconds = source.seconds
        raise
    return source


def _open(ending: str, files: Sequence[Path], path: Path, reading: Reading) -> Source:
    match ending:
        case ".edf" | ".bdf":
            return open_edf(path, reading.trigger)
        case ".gdf":
            return open_gdf(path)
        case ".vhdr" | ".ahdr":
            return open_brainvision(files[0], path)
        case ".set":
            return open_eeglab(path)
        case ".fif" | ".fif.gz":
            return open_fif(path, files)
        case ".cnt":
            with path.open("rb") as file:
                if file.read(4) not in (b"RIFF", b"RF64"):
                    return open_neuroscan(path, reading.sample_bits)
            _require_package("antio")
            return from_mne(mne.io.read_raw_ant(path))
        case ".raw" | ".egi":
            return from_mne(mne.io.read_raw_egi(path))
        case ".data":
            return from_mne(mne.io.read_raw_nicolet(path, ch_type="eeg"))
        case ".eeg":
            with path.open("rb") as file:
                if not file.read(4).startswith((b"EEG-", b"QI-", b"DAE-")):  # as Nihon Kohden's do
                    why = "if it holds BrainVision samples, put their .vhdr header beside it."
                    raise SetAsideError("unreadable", why)
        case ".mefd":
            _require_package("pymef")
        case _ if ending in TEXT_FORMATS:
            return open_columns(path, reading)
        case _ if ending in ARRAY_FORMATS:
            return open_array(path, reading)
    return from_mne(mne.io.read_raw(path))


def _require_package(name: str) -> None:
    if not find_spec(name):
        raise SetAsideError("unreadable", f"MNE needs a package for it. Run `pip install {name}`.")


def _with_lower_case_endings(files: Sequence[Path]) -> tuple[object, Path]:
    """Several of MNE's readers refuse `.VHDR` or miss a `.FDT`, so give them links."""
    lowered = {stem_of(file.name) + ending_of(file.name): file for file in reversed(files)}
    if files[0].is_dir() or all(name == file.name for name, file in lowered.items()):
        return None, files[0]
    scratch = tempfile.TemporaryDirectory()
    for name, file in ({file.name: file for file in files} | lowered).items():
        if not (link := Path(scratch.name, name)).exists():
            link.symlink_to(file.absolute())
    return scratch, Path(scratch.name, stem_of(files[0].name) + ending_of(files[0].name))


def require_signal(source: Source) -> Source:
    if not source.n_times:
        raise cut_short("it has no samples")
    if not source.names:
        raise SetAsideError("no EEG", "it holds no signal. List it under `exclude`.", 0.0)
    limits.require_channels(len(source.names))
    limits.require_extent(source.sfreq, source.seconds)
    if source.sfreq < limits.MIN_SFREQ and not math.isclose(source.sfreq, limits.MIN_SFREQ):
        raise SetAsideError(
            "rate too low",
            f"its rate of {source.sfreq:g} Hz is under {limits.MIN_SFREQ} Hz. Export it at the "
            "rate at which it was recorded.",
            source.seconds,
        )
    source.read(source.names[-1:], source.n_times - 1, source.n_times)  # fails if cut short
    return source


def _apply_settings(source: Source, reading: Reading) -> None:
    if reading.sfreq and not math.isclose(reading.sfreq, source.sfreq, rel_tol=0.01):
        raise needs(f"its header gives {source.sfreq:g} Hz. Keep `sfreq` to the arrays")
    given = reading.channels or {}
    if isinstance(given, list):
        signals = [name for name in source.names if name not in source.triggers]
        named = signals if len(given) == len(signals) else source.names
        if len(given) != len(named):
            raise needs(f"it has {len(signals)} channels, not {len(given)}. Correct `channels`")
        source.given_names = dict(zip(named, given, strict=True))
    else:
        given = {canonical(name): new for name, new in given.items()}
        source.given_names = {n: given[canonical(n)] for n in source.names if canonical(n) in given}
    if reading.trigger:
        labels = {canonical(name): name for name in source.names}
        labels |= {canonical(new): name for name, new in source.given_names.items() if new}
        if not (name := labels.get(canonical(reading.trigger))):
            last = some(source.names[-5:])
            raise needs(f"it has no channel {reading.trigger}; its last are {last}. Set `trigger`")
        source.triggers, source.unusable[name] = [name], not_eeg("stim")
    for name in source.names:
        factor = source.microvolts.get(name) or microvolts_in(reading.unit or "")
        if factor and name not in source.triggers:
            source.microvolts[name] = factor * (reading.scale or 1)
