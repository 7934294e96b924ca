"""Opening a recording of any format, or setting it aside with the cause and the fix."""

import math
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import h5py
import mne

from brainpro.config.paths import ALL_FORMATS, ARRAY_FORMATS, TEXT_FORMATS, ending_of, stem_of
from brainpro.config.reading import Reading
from brainpro.datasets.readers import bci2000, limits
from brainpro.datasets.readers.arrays import open_array
from brainpro.datasets.readers.bids import apply_sidecars
from brainpro.datasets.readers.brainvision import open_brainvision
from brainpro.datasets.readers.columns import open_columns
from brainpro.datasets.readers.edf import open_edf
from brainpro.datasets.readers.eeglab import open_eeglab
from brainpro.datasets.readers.fif import open_fif
from brainpro.datasets.readers.gdf import open_gdf
from brainpro.datasets.readers.headsets import headset_in
from brainpro.datasets.readers.mne_objects import from_mne
from brainpro.datasets.readers.neuroscan import open_neuroscan
from brainpro.datasets.readers.published import READERS, Release
from brainpro.datasets.readers.settings import apply_settings
from brainpro.datasets.readers.source import Source, cut_short, parsing
from brainpro.datasets.readers.through_mne import open_ant, open_curry, open_eximia, open_nedf
from brainpro.datasets.readers.xdf import open_xdf
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError
from brainpro.isolation import isolated

__all__ = ["Source", "configured", "open_source", "require_signal"]


def open_source(
    files: Sequence[Path],
    reading: Reading,
    events: Sequence[Event] = (),
    fields: Mapping[str, str] | None = None,
    project: Path = Path(),
) -> Source:
    """Open a recording, and apply its sidecars and the dataset's settings.

    `files` are its own, then its companions and sidecars. `events` come from a table, and
    `project` may have headsets of its own.
    """
    ending = ending_of(files[0].name)
    kind = ALL_FORMATS.get(ending)
    if not kind:
        endings = ", ".join(ALL_FORMATS)
        raise SetAsideError("unreadable", f"its ending is none of {endings}. Give one of those.")
    with parsing(kind):
        scratch, openable = _with_lower_case_endings(files)
        general = partial(_open, ending, files, openable, reading, project)
        if reading.reader:
            source = READERS[reading.reader](Release(files, reading, fields or {}, general))
        else:
            source = general()
        source.scratch = (source.scratch, scratch)
        require_signal(source)
        if ending in (".edf", ".bdf") and not reading.headset:
            source.worn = headset_in(project, reading, source.names)
        apply_sidecars(source, files, reading)
    return configured(source, reading, events, project)


def configured(
    source: Source, reading: Reading, events: Sequence[Event] = (), project: Path = Path()
) -> Source:
    listed = [Event(each.onset, each.end - each.onset, each.event) for each in reading.trials or []]
    source.use_table(events or listed)
    try:
        if reading.headset and not source.worn:
            signals = [name for name in source.names if name not in source.triggers]
            source.worn = headset_in(project, reading, signals)
        apply_settings(source, reading)
    except SetAsideError as why:
        why.seconds = source.seconds
        raise
    return source


def _open(
    ending: str, files: Sequence[Path], path: Path, reading: Reading, project: Path
) -> Source:
    match ending:
        case ".edf" | ".bdf":
            return open_edf(path, reading.trigger)
        case ".gdf":
            return open_gdf(path)
        case ".vhdr" | ".ahdr":
            return open_brainvision(files[0], path)
        case ".set":
            return open_eeglab(files[0])
        case ".fif" | ".fif.gz":
            return open_fif(path, files)
        case ".xdf":
            return open_xdf(path, reading, project)
        case ".cnt" if _starts_with(path, b"RIFF", b"RF64"):
            _require_package("antio")
            return _read_apart(partial(open_ant, path, files))
        case ".cnt":
            return open_neuroscan(path, reading.sample_bits)
        case ".dat" if _starts_with(path, *bci2000.STARTS):
            return bci2000.open_bci2000(path, reading.trigger)
        case ".dat" | ".cdt":
            return open_curry(path, files)
        case ".nedf":
            return open_nedf(path)
        case ".nxe":
            return open_eximia(path)
        case ".raw" | ".egi":
            return from_mne(mne.io.read_raw_egi(path))
        case ".data":
            return from_mne(mne.io.read_raw_nicolet(path, ch_type="eeg"))
        case ".eeg" if not _starts_with(path, b"EEG-", b"QI-", b"DAE-"):  # as Nihon Kohden's do
            why = "if it holds BrainVision samples, put their .vhdr header beside it."
            raise SetAsideError("unreadable", why)
        case ".mefd":
            _require_package("pymef")
            return _read_apart(lambda: from_mne(mne.io.read_raw(path)))
        case ".mat" if h5py.is_hdf5(path):
            return _read_apart(partial(open_array, path, reading, project))
        case _ if ending in TEXT_FORMATS:
            return open_columns(path, reading, project)
        case _ if ending in ARRAY_FORMATS:
            return open_array(path, reading, project)
    return from_mne(mne.io.read_raw(path))


def _starts_with(path: Path, *starts: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith(starts)


def _read_apart(opened: Callable[[], Source]) -> Source:
    """Open and read in child processes, for a C library that may crash on any block."""
    isolated(lambda: opened().n_times)
    source = opened()
    source.values = partial(isolated, source.values)
    source.block_samples *= 8  # as each read starts a process
    return source


def _require_package(name: str) -> None:
    if not find_spec(name):
        raise SetAsideError("unreadable", f"MNE needs a package for it. Run `pip install {name}`.")


def _with_lower_case_endings(files: Sequence[Path]) -> tuple[object, Path]:
    """Link the files under lower-case endings, as MNE refuses `.VHDR` and misses `.FDT`."""
    endings = re.compile(r"(\.fif|\.cdt)?\.[^.]*$", re.IGNORECASE)
    lowered = {endings.sub(lambda e: e[0].lower(), file.name): file for file in reversed(files)}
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
