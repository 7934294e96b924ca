"""EEGLAB, continuous or in epochs. Its samples are in µV by convention."""

from pathlib import Path

import mne
import numpy as np
from mne.io.eeglab.eeglab import _check_load_mat, _read_annotations_eeglab

from brainpro.datasets.readers import limits
from brainpro.datasets.readers.mne_objects import events_in, from_epochs, from_mne
from brainpro.datasets.readers.source import Source, cut_short
from brainpro.errors import SetAsideError

_ERPLAB_BOUNDARY = "-99"


def open_eeglab(path: Path) -> Source:
    limits.require_loadable_mat(path)
    eeg = _check_load_mat(path, None)
    limits.require_channels(eeg.nbchan)
    seconds, n_bytes = eeg.pnts * eeg.trials / eeg.srate, 4 * eeg.nbchan * eeg.pnts * eeg.trials
    limits.require_extent(eeg.srate, seconds)
    if isinstance(eeg.data, str) and Path(eeg.data).name != path.name:
        _require_own_samples(path, path.parent / eeg.data, n_bytes, seconds)
    # All of them, where MNE keeps one for each epoch.
    events = events_in(_read_annotations_eeglab(eeg))
    if eeg.trials == 1:
        del eeg
        source = from_mne(mne.io.read_raw_eeglab(path))
    else:
        limits.require_loadable(n_bytes)
        numbers = np.array([[trial, 0, 1] for trial in range(eeg.trials)])
        source = from_epochs(mne.read_epochs_eeglab(path, numbers, {"trial": 1}))
    source.events = [
        event._replace(text="boundary") if event.text == _ERPLAB_BOUNDARY else event
        for event in events
    ]
    return source


def _require_own_samples(path: Path, named: Path, n_bytes: int, seconds: float) -> None:
    """MNE prefers the file that the header names, which after a copy is another recording's."""
    own = path.with_suffix(".fdt")
    if not own.exists() or (named.exists() and not named.samefile(own)):
        raise SetAsideError(
            "unreadable",
            f"its samples should be in {own.name}, but that is missing or the header names "
            "another file. Give both files one name, or save it again from EEGLAB.",
            seconds,
        )
    if own.stat().st_size != n_bytes:
        raise cut_short(f"the size of {own.name} does not fit the header", seconds)
