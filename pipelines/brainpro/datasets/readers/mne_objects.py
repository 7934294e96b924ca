"""Turning MNE's raw recordings and epochs into sources."""

import mne
import numpy as np
from numpy.typing import NDArray

from brainpro.config.selection import canonical
from brainpro.datasets.readers.source import Source, Values, joined, not_eeg, trigger_labels
from brainpro.datasets.recordings import Event
from brainpro.datasets.spreadsheets import whole


def from_mne(raw: mne.io.BaseRaw) -> Source:
    source = described_by(raw.info, int(raw.n_times), raw.get_data)
    source.events = events_in(raw.annotations, raw.first_time)
    return source


def from_epochs(epochs: mne.BaseEpochs) -> Source:
    """Join the epochs into one source, with a break after each."""
    trials = epochs.get_data(copy=False)
    values = joined([trials.shape[2]] * len(trials), lambda trial, time: trials[trial, :, time])
    source = described_by(epochs.info, len(trials) * trials.shape[2], values)
    source.split_at(range(0, source.n_times, trials.shape[2]))
    return source


def described_by(info: mne.Info, n_times: int, values: Values) -> Source:
    kinds = dict(zip(info.ch_names, info.get_channel_types() if info.ch_names else [], strict=True))
    volts = [name for name, kind in kinds.items() if kind in ("eeg", "eog", "ecg", "emg")]
    kinds |= {name: "stim" for name in kinds if canonical(name) in trigger_labels(None)}
    unusable = dict.fromkeys(info["bads"], "marked as bad")
    unusable |= {name: not_eeg(kind) for name, kind in kinds.items() if kind != "eeg"}
    return Source(
        list(kinds),
        float(info["sfreq"]),
        n_times,
        values,
        dict.fromkeys(volts, 1e6),
        unusable,
        triggers=[name for name, kind in kinds.items() if kind == "stim"],
        positions=positions_in(info),
        highpass=float(info["highpass"] or 0),
        lowpass=float(info["lowpass"] or np.inf),
    )


def positions_in(info: mne.Info) -> dict[str, NDArray[np.float64]]:
    return {
        channel["ch_name"]: channel["loc"][:3]
        for channel in info["chs"]
        if channel["kind"] == mne.io.constants.FIFF.FIFFV_EEG_CH
        and np.isfinite(channel["loc"][:3]).all()
        and channel["loc"][:3].any()
    }


def events_in(notes: mne.Annotations, first_time: float = 0.0) -> list[Event]:
    onsets, durations = (notes.onset - first_time).tolist(), np.nan_to_num(notes.duration).tolist()
    texts = (whole(str(text)) for text in notes.description)
    return list(map(Event, onsets, durations, texts, map(tuple, notes.ch_names)))
