"""FIF, continuous or in epochs."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import mne

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.mne_objects import from_epochs, from_mne
from brainpro.datasets.readers.mne_private import FIF_CUT_SHORT
from brainpro.datasets.readers.source import Source, cut_short
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError, abbreviate


def open_fif(path: Path, files: Sequence[Path]) -> Source:
    is_packed = path.suffix == ".gz"
    if is_packed:
        limits.require_loadable_gzip(path)
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("always")
        try:
            # Each read from a packed file would unpack it from its start.
            raw = mne.io.read_raw_fif(path, allow_maxshield="yes", preload=is_packed)
        except ValueError:
            raw = None
    if any(FIF_CUT_SHORT in str(each.message) for each in caught):
        raise cut_short("it ends within its data", raw.duration if raw else None)
    if raw is None:
        return _open_epochs(path, files)
    parts = {Path(file).name.lower() for file in raw.filenames}
    listed = {file.name.lower() for file in files if ".fif" in file.name.lower()}
    if parts != listed:
        raise SetAsideError(
            "unreadable",
            f"by their names {abbreviate(sorted(listed))} are the parts of one recording, and by "
            "their headers they are not. Rename separate recordings so that none ends in -1, -2 "
            "and so on, and save a split one again.",
        )
    return from_mne(raw)


def _open_epochs(path: Path, files: Sequence[Path]) -> Source:
    limits.require_loadable(sum(file.stat().st_size for file in files))
    epochs = mne.read_epochs(path, proj=False)
    source = from_epochs(epochs)
    if not epochs.tmin <= 0 <= epochs.tmax:  # keep each event nearest to its own epoch
        pause = 3 * float(max(abs(epochs.tmin), abs(epochs.tmax)))
        source.segments = [
            each._replace(onset=each.onset + (number + 1) * pause)
            for number, each in enumerate(source.segments)
        ]
    texts = {code: text for text, code in epochs.event_id.items()}
    source.events = [
        Event(trial.onset - float(epochs.tmin), 0.0, texts[code])
        for trial, code in zip(source.segments, epochs.events[:, 2], strict=True)
    ]
    return source
