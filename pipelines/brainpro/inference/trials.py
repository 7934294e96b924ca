"""MNE's epochs, and arrays of trials, as windows for a model."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import mne
import numpy as np

from brainpro.config.reading import Reading
from brainpro.datasets.readers import configured, require_signal
from brainpro.datasets.readers.mne_objects import from_epochs
from brainpro.datasets.readers.source import Source
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.inference.windows import Filtered, WindowSignal, filtered
from brainpro.models.metadata import ModelMetadata
from brainpro.preprocess.band import Band, present_band
from brainpro.preprocess.pipeline import choose_mains
from brainpro.preprocess.quality import MISSING
from brainpro.preprocess.screening import EXCERPTS, screen
from brainpro.preprocess.windows import SLACK_SECONDS
from brainpro_core.template import SFREQ, SITES

# A filter that reaches no further, such as a low-pass, differs only at the very edges of an epoch.
SHORT_FILTER_SECONDS = 0.5


class Trial(NamedTuple):
    window: WindowSignal
    sites: tuple[str, ...]
    band: Band  # that it came with


@dataclass(frozen=True)
class Trials:
    each: list[Trial]
    notch: int | None
    unmet_reach: float  # of a long filter for which some trial has no room, in seconds, or else 0

    @property
    def sites(self) -> list[str]:
        present = {site for trial in self.each for site in trial.sites}
        return [site for site in SITES if site in present]

    def lacking(self, sites: Sequence[str]) -> str:
        """Say how many of the trials with a signal lack some of `sites`, or return no text."""
        caps = [trial.sites for trial in self.each if trial.window.signal is not None]
        short = [absent for cap in caps if (absent := set(sites) - set(cap))]
        names = abbreviate([site for site in sites if any(site in each for each in short)], " ", 8)
        return f"{len(short)} of {len(self.each)} trials lack some of {names}" if short else ""


def as_epochs(
    trials: Any, ch_names: Sequence[str] | None, sfreq: float | None
) -> list[mne.BaseEpochs]:
    """Return Epochs, an array, or scikit-learn's list of single epochs as a list of Epochs."""
    if has_clock(trials):
        return [trials] if isinstance(trials, mne.BaseEpochs) else list(trials)
    if isinstance(trials, mne.io.BaseRaw):
        raise BrainProError("Give Epochs, as from mne.make_fixed_length_epochs(raw, duration).")
    wanted = (
        "Give MNE Epochs, or an array of (trial, channel, time) in volts with its `ch_names` "
        "and `sfreq`."
    )
    try:
        volts = np.asarray(trials, float)
    except (TypeError, ValueError):
        raise BrainProError(f"{wanted} This {type(trials).__name__} is neither.") from None
    is_shaped = volts.size and volts.ndim == 3
    if is_shaped and (ch_names is None or not sfreq):
        raise BrainProError("For an array, set the parameters `ch_names` and `sfreq`.")
    if ch_names is None or not sfreq or not is_shaped or volts.shape[1] != len(ch_names):
        raise BrainProError(f"{wanted} This has the shape {volts.shape}.")
    return [mne.EpochsArray(volts, mne.create_info([*ch_names], sfreq, "eeg"), verbose="error")]


def has_clock(trials: Any) -> bool:
    """Return whether the trials know their time from the event, as Epochs do and arrays do not."""
    parts = trials if isinstance(trials, list | tuple) else [trials]
    return bool(parts) and all(isinstance(each, mne.BaseEpochs) for each in parts)


def cut_trials(
    parts: Sequence[mne.BaseEpochs],
    reading: Reading,
    metadata: ModelMetadata,
    start: float | None,
    band: tuple[float, float] | None = None,
) -> Trials:
    """Cut each trial as a recording of its own, so that no other trial's faults change it.

    Its window begins at `start` on the epochs' clock, or else with the trial. `band` stands in
    for the filters that arrays cannot record.
    """
    if metadata.preprocessing.ica_eog:
        raise BrainProError("This model removes eye components, which needs a whole recording.")
    recorded: dict[str, Any] = {"highpass": band[0], "lowpass": band[1]} if band else {}
    sources = [
        (configured(replace(source, **recorded), reading), _seconds_before(start, epochs, metadata))
        for epochs in parts
        for source in _one_by_one(epochs)
    ]

    def usual_hum() -> int | None:
        spread = sources[:: -(-len(sources) // EXCERPTS)]
        hum, votes = Counter(screen(each, reading).hum for each, _ in spread).most_common(1)[0]
        return hum if 2 * votes >= len(spread) else None

    mains = choose_mains(reading.mains, sources[0][0], usual_hum, metadata.fixed_mains)
    reading = reading.model_copy(update={"mains": mains})
    trials, problems, notch, unmet = [], [], None, 0.0
    seconds = metadata.preprocessing.windows.seconds

    def cut(source: Source, skipped: float) -> tuple[Trial, Filtered]:
        with filtered(source, reading, metadata) as found:
            windows = found.only_window(skipped)
            return Trial(next(windows.each), tuple(windows.sites), found.band), found

    for source, skipped in sources:
        try:
            if metadata.preprocessing.detrend:  # so that a fault in its margin costs it nothing
                first = round(skipped * source.sfreq)
                length = min(math.ceil(seconds * source.sfreq - 1e-6), source.n_times)
                trial, found = cut(_part(source, min(first, source.n_times - length), length), 0)
            if not metadata.preprocessing.detrend or found.reach > SHORT_FILTER_SECONDS:
                trial, found = cut(source, skipped)
            trials.append(trial)
            notch, margin = found.notch, min(skipped, source.seconds - skipped - seconds)
            if found.reach > max(margin + 2 * SLACK_SECONDS, SHORT_FILTER_SECONDS):
                unmet = max(unmet, found.reach)
        except SetAsideError as why:
            problems.append(why)
            is_whole = np.isfinite(source.read(source.names, 0, source.n_times)).all()
            window = WindowSignal(skipped, None, None, why.reason if is_whole else MISSING)
            trials.append(Trial(window, (), present_band(source)))
    if len(problems) == len(trials):
        raise problems[0]
    return Trials(trials, notch, unmet)


def _one_by_one(epochs: mne.BaseEpochs) -> Iterator[Source]:
    if not len(epochs.drop_bad(verbose="error")):
        raise BrainProError("The epochs are empty.")
    whole, length = require_signal(from_epochs(epochs)), len(epochs.times)
    return (_part(whole, first, length) for first in range(0, whole.n_times, length))


def _part(whole: Source, first: int, length: int) -> Source:
    """Return some samples of a source as a recording of their own."""

    def values(rows: list[int], start: int, stop: int) -> Any:
        return whole.values(rows, first + start, first + stop)

    own: dict[str, Any] = {"microvolts": {**whole.microvolts}, "unusable": {**whole.unusable}}
    return replace(whole, n_times=length, values=values, segments=[], joins=set(), **own)


def _seconds_before(start: float | None, epochs: mne.BaseEpochs, metadata: ModelMetadata) -> float:
    seconds, first = metadata.preprocessing.windows.seconds, float(epochs.tmin)
    start = first if start is None else start
    last = first + len(epochs.times) / epochs.info["sfreq"]
    if start < first - 2 * SLACK_SECONDS or start + seconds > last + SLACK_SECONDS:
        raise BrainProError(
            f"The model needs {start:g} to {start + seconds:g} s of each epoch, and they "
            f"run from {first:g} to {last:g} s."
        )
    spare = round((last - first) * SFREQ) - metadata.preprocessing.windows.samples
    if metadata.preprocessing.detrend:  # whose windows start at the recording's own samples
        skipped = round((start - first) * epochs.info["sfreq"]) / epochs.info["sfreq"]
        return min(max(skipped, 0), (spare + 0.499) / SFREQ)
    return min(max(round((start - first) * SFREQ), 0), spare) / SFREQ
