"""MNE's epochs, and arrays of trials, as windows for a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mne
import numpy as np

from brainpro.config.reading import Reading
from brainpro.datasets.readers import configured, require_signal
from brainpro.datasets.readers.mne_objects import from_epochs
from brainpro.errors import BrainProError
from brainpro.ledger.accounts import KEPT
from brainpro.preprocess.windows import SLACK_SECONDS, Window, flaws_of, outcome_of
from brainpro.store.shards import as_stored
from brainpro.using.cutting import Piece, filtered
from brainpro.using.usage import Usage
from brainpro_core.template import SFREQ


class Trials(NamedTuple):
    pieces: list[Piece]  # one for each
    sites: list[str]
    notch: int | None
    coverage: str


def as_epochs(trials: Any, ch_names: Sequence[str] | None, sfreq: float | None) -> mne.BaseEpochs:
    """scikit-learn hands on a part of some epochs as a list of single ones."""
    if isinstance(trials, mne.BaseEpochs):
        return trials
    if isinstance(trials, mne.io.BaseRaw):
        raise BrainProError("Give Epochs, as from mne.make_fixed_length_epochs(raw, duration).")
    if len(trials) and isinstance(first := trials[0], mne.BaseEpochs):
        if any(each.ch_names != first.ch_names for each in trials):
            raise BrainProError("The epochs differ in their channels.")
        volts = np.concatenate([each.get_data(verbose="error") for each in trials])
        return mne.EpochsArray(volts, first.info, tmin=first.tmin, proj=False, verbose="error")
    volts = np.asarray(trials, float)
    if ch_names is None or not sfreq or volts.ndim != 3 or volts.shape[1] != len(ch_names):
        raise BrainProError(
            "Give MNE Epochs, or an array of (trial, channel, time) in volts with its `ch_names` "
            f"and `sfreq`. This has the shape {volts.shape}."
        )
    return mne.EpochsArray(volts, mne.create_info([*ch_names], sfreq, "eeg"), verbose="error")


def cut_trials(epochs: mne.BaseEpochs, reading: Reading, usage: Usage) -> Trials:
    """Each is filtered by itself. A model of events takes its time after them, others the start."""
    settings, first = usage.preprocessing.windows, float(epochs.tmin)
    start = settings.offset if usage.events else first
    last, slack = first + len(epochs.times) / epochs.info["sfreq"], 2 * SLACK_SECONDS
    if start < first - slack or start + settings.seconds > last + SLACK_SECONDS:
        raise BrainProError(
            f"The model needs {start:g} to {start + settings.seconds:g} s of each epoch, and they "
            f"run from {first:g} to {last:g} s."
        )
    source = configured(require_signal(from_epochs(epochs)), reading)
    with filtered(source, reading, usage) as found:
        stretches = found.continuous.stretches
        whole = {round(each.onset, 6): each for each in stretches}
        flaws = flaws_of(found.continuous, [], usage.preprocessing.keep_faults)
        length = round((last - first) * SFREQ)
        skipped = min(max(round((start - first) * SFREQ), 0), length - settings.samples)
        pieces = []
        for segment in source.segments:
            own = whole.get(round(segment.onset, 6))
            fits = own and own.first + skipped + settings.samples <= own.last
            at = own.first + skipped if own and fits else None
            signal = None if at is None else found.read(at, settings.samples)
            peaks = np.abs(signal).max(1) if signal is not None else np.zeros(1, np.float32)
            window = Window(segment.onset + skipped / SFREQ, at, None, 0)
            outcome = outcome_of(window, settings, flaws, lambda _, peaks=peaks: peaks)  # type: ignore[misc]
            if signal is not None and outcome == KEPT:
                pieces.append(Piece(start, None, as_stored(signal, float(peaks.max()))))
            else:
                pieces.append(Piece(start, None, None, outcome))
        return Trials(pieces, found.sites, found.notch, found.coverage())
