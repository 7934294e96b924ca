"""A recording's mapped electrodes as one filtered signal, with its gaps and events."""

import hashlib
import json
import re
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Self

import mne
import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from brainpro.config.cut import Filter
from brainpro.errors import BrainProError
from brainpro.preprocess.filtering import resample_and_filter
from brainpro.preprocess.montage import Channel
from brainpro_core.template import SFREQ, SITES

# The median size of filtered scalp EEG, with room to spare but not a factor of 1,000.
PLAUSIBLE_MICROVOLTS = (0.3, 300.0)
# An electrode this many times larger or smaller than the others is broken, or in another unit.
MAX_SIZE_RATIO = 200
MIN_STRETCH_SECONDS = 0.1
_BREAK = re.compile(r"new segment|(bad |edge )?boundary|edge$", re.IGNORECASE)
_MARKER_TYPE = re.compile(r"^(Stimulus|Response|Comment|Marker|Event|Optic|Toggle)/")


def untyped(description: str) -> str:
    """MNE puts a BrainVision marker's type before its text, as in `Stimulus/S  1`."""
    return _MARKER_TYPE.sub("", description)


@dataclass(frozen=True)
class Continuous:
    signal: NDArray[np.float32]  # (site, time) at 200 Hz in µV, on the file's own time axis
    sites: list[str]  # in template order
    stretches: list[tuple[int, int]]  # the samples between gaps; the rest is NaN
    events: list[tuple[float, float, str]]  # onset and duration in seconds, and description
    dead_sites: list[str]
    samples_digest: str  # of the decoded samples, whatever the file's name and header

    def save(self, folder: Path) -> None:
        np.save(folder / "signal.npy", self.signal)
        rest = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        (folder / "signal.json").write_bytes(to_json(rest))

    @classmethod
    def load(cls, folder: Path) -> Self:
        rest = json.loads((folder / "signal.json").read_bytes())
        return cls(np.load(folder / "signal.npy", mmap_mode="r"), **rest)


def prepare(
    raw: mne.io.BaseRaw, channels: list[Channel], band: Filter, mains: int | None
) -> Continuous:
    source = {channel.site: channel.name for channel in channels if channel.site}
    mapped = [site for site in SITES if site in source]
    rows = [raw.ch_names.index(source[site]) for site in mapped]
    microvolts = raw.get_data(rows, verbose="error")
    microvolts *= 1e6
    digest = hashlib.sha256(np.ascontiguousarray(microvolts, np.float32).data).hexdigest()[:20]

    alive = np.array([_is_alive(channel) for channel in microvolts])
    if not alive.any():
        raise BrainProError("every mapped electrode is flat or not a number.")
    microvolts = microvolts[alive]

    sfreq, notes = raw.info["sfreq"], raw.annotations
    onsets = (notes.onset - raw.first_time).tolist()
    events = list(zip(onsets, notes.duration.tolist(), map(str, notes.description), strict=True))
    breaks = [round(onset * sfreq) for onset, _, text in events if _BREAK.match(untyped(text))]

    signal = np.full((len(microvolts), round(raw.n_times * SFREQ / sfreq)), np.nan, np.float32)
    stretches = []
    for start, stop in _gapless(np.isfinite(microvolts).all(0), breaks):
        if stop - start >= MIN_STRETCH_SECONDS * sfreq:
            first, last = round(start * SFREQ / sfreq), round(stop * SFREQ / sfreq)
            piece = resample_and_filter(microvolts[:, start:stop], sfreq, band, mains)
            last = min(last, first + piece.shape[1])
            signal[:, first:last] = piece[:, : last - first]
            stretches.append((first, last))
    if not stretches:
        raise BrainProError("it has no stretch of signal between its gaps.")
    plausible = _plausible_electrodes(signal)
    sites = np.array(mapped)[alive][plausible].tolist()
    dead = [site for site in mapped if site not in sites]
    return Continuous(signal[plausible], sites, stretches, events, dead, digest)


def _is_alive(channel: NDArray[np.float64]) -> bool:
    """An electrode that is mostly missing is dropped, so that it does not take the rest along."""
    finite = channel[np.isfinite(channel)]
    return 2 * len(finite) > len(channel) and bool(finite.max() > finite.min())


def _gapless(finite: NDArray[np.bool_], breaks: list[int]) -> list[tuple[int, int]]:
    changes = (np.flatnonzero(np.diff(finite)) + 1).tolist()
    edges = sorted({0, len(finite), *changes, *(at for at in breaks if 0 < at < len(finite))})
    return [(start, stop) for start, stop in pairwise(edges) if finite[start]]


def _plausible_electrodes(signal: NDArray[np.float32]) -> NDArray[np.bool_]:
    sizes = np.array([np.nanmedian(np.abs(channel)) for channel in signal])
    size = float(np.median(sizes))
    if not PLAUSIBLE_MICROVOLTS[0] <= size <= PLAUSIBLE_MICROVOLTS[1]:
        raise BrainProError(
            f"after filtering its typical amplitude is {size:.3g} µV, and scalp EEG has about 10. "
            "If the header gives no unit, set `unit: uV` (or mV, or V) in the dataset's YAML. "
            "If it gives a wrong one, correct the header."
        )
    return (size / MAX_SIZE_RATIO < sizes) & (sizes < size * MAX_SIZE_RATIO)
