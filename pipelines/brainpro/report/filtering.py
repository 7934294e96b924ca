"""The spectrum of the same electrodes and moments before and after filtering."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import welch

from brainpro.artifacts import Workspace
from brainpro.datasets.readers import Source
from brainpro.datasets.recordings import Recording
from brainpro.models.arrays import Array
from brainpro.preprocess.continuous import Continuous
from brainpro.report.data import channels_of, mapped_names
from brainpro.report.drawing import BLUE, FAINT
from brainpro_core.template import SFREQ

EXCERPT_SECONDS, SEGMENT_SECONDS = 60, 4
HIGHEST_HZ = 130  # past the first harmonic of either mains
DECIBELS_SHOWN = 90


class Spectrum(NamedTuple):
    hz: Array
    decibels: Array  # of µV²/Hz, the median over electrodes


def before_and_after(
    workspace: Workspace, recording: Recording, source: Source
) -> tuple[Spectrum, Spectrum]:
    """Return a recording's two spectra, from the middle of its longest stretch without a gap."""
    filtered = workspace.open(recording.artifact)
    continuous = Continuous.load(filtered.path)
    first, last, onset = max(continuous.stretches, key=lambda each: each.last - each.first)
    length = min(last - first, EXCERPT_SECONDS * SFREQ)
    skipped = (last - first - length) // 2
    start, stop = source.sample_at(onset + np.array([skipped, skipped + length]) / SFREQ).tolist()
    name_at = mapped_names(channels_of(workspace.home / filtered.inputs["montage"]))
    recorded = source.read([name_at[site] for site in continuous.sites], start, stop)
    after = continuous.read(filtered.path, first + skipped, length)
    return _spectrum(recorded, source.sfreq), _spectrum(after, SFREQ)


def _spectrum(signal: Array, sfreq: float) -> Spectrum:
    segment = min(round(SEGMENT_SECONDS * sfreq), signal.shape[1])
    hz, power = welch(np.nan_to_num(signal.astype(float)), sfreq, nperseg=segment)
    shown = (hz > 0) & (hz <= HIGHEST_HZ)
    return Spectrum(hz[shown], 10 * np.log10(np.median(power, axis=0)[shown] + 1e-20))


def spectra_figure(recordings: Sequence[tuple[Spectrum, Spectrum]]) -> Figure:
    figure = Figure(figsize=(6.4, 3.2))
    axes = figure.subplots()
    styles = {"Before filtering": FAINT, "After": BLUE}
    for spectra, (label, colour) in zip(zip(*recordings, strict=True), styles.items(), strict=True):
        for each in spectra:
            axes.plot(*each, color=colour, lw=0.8, label=label if each is spectra[0] else None)
    low, high = axes.get_ylim()
    axes.set(xlabel="Hz", ylabel="dB of µV²/Hz", ylim=(max(low, high - DECIBELS_SHOWN), high))
    axes.set_title(f"Median over electrodes, in {len(recordings)} of the recordings")
    axes.legend()
    return figure
