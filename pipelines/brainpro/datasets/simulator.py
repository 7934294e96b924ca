"""Simulated EEG from a layered spherical head, written as ordinary EDF or BrainVision files.

Every person has 1/f activity all over the cortex, occipital alpha, a mu rhythm over each hand area
and alpha in each frontal lobe. People differ in where these lie, how strong they are, their
frequency, and how much a task changes them.
"""

from pathlib import Path

import mne
import numpy as np
import pybv
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from brainpro.config.dataset import Simulation
from brainpro.datasets.positions import Points, cap_positions, fit_cap, fit_sphere
from brainpro.errors import BrainProError, abbreviate
from brainpro_core import SITES

Signal = NDArray[np.float64]

TRIAL_SECONDS = 4
PAUSE_SECONDS = 1
BACKGROUND_SOURCES = 60
SOURCE_DEPTH = 0.72  # of the head's radius
POSITION_SPREAD = 0.06  # radians, about 4 mm at that depth
BACKGROUND_MICROVOLTS = 11.0
SENSOR_MICROVOLTS = 1.0
MAINS_MICROVOLTS = 3.0
# The site above each rhythm's source, and the rhythm's size there.
RHYTHM_MICROVOLTS = {"C3": 9.0, "C4": 9.0, "F3": 9.0, "F4": 9.0, "O1": 10.0, "O2": 10.0}
# For each task and class, the source that the class damps, and the share of amplitude lost.
# A hand damps the opposite mu rhythm; pleasant feeling damps left frontal alpha.
EFFECTS = {
    "imagery": {"left": ("C4", 0.55), "right": ("C3", 0.55)},
    "emotion": {"positive": ("F3", 0.45), "negative": ("F4", 0.45)},
    "rest": {},
}


def simulate(folder: Path, settings: Simulation, mains: int | None) -> None:
    """Write `sub-NN_task-TASK` for every person and task."""
    cap = cap_positions(settings.cap)
    names = settings.electrodes or list(cap)
    fit = fit_cap(np.array(list(cap.values())))
    if fit is None or not set(names) <= set(cap):
        raise BrainProError(f"Cannot simulate {abbreviate(names)} on the cap {settings.cap}.")
    electrodes = {name: fit.move(cap[name]) for name in names}
    centre, radius = fit_sphere(fit.head.sites)
    head = mne.make_sphere_model(centre, radius, verbose="error")
    rhythm_sites = fit.head.sites[[SITES.index(site) for site in RHYTHM_MICROVOLTS]]

    for subject in range(1, settings.subjects + 1):
        rng = np.random.default_rng([settings.seed, subject])
        person = _Person(rng, head, electrodes, rhythm_sites)
        for task in settings.tasks:
            signal, events = person.record(task, settings, mains)
            _write(folder, f"sub-{subject:02}_task-{task}", signal * 1e-6, names, events, settings)


class _Person:
    def __init__(
        self,
        rng: np.random.Generator,
        head: mne.bem.ConductorModel,
        electrodes: dict[str, Points],
        rhythm_sites: Points,
    ) -> None:
        self.rng = rng
        self.peak_hz = rng.uniform(9, 11.5)
        self.slope = rng.uniform(1.0, 1.4)
        self.responsiveness = rng.uniform(0.8, 1.2)
        self.gain = rng.lognormal(0, 0.15) * rng.lognormal(0, 0.03, (len(electrodes), 1))

        rhythms = _unit(rhythm_sites - head["r0"])
        rhythms += rng.normal(0, POSITION_SPREAD, rhythms.shape)
        background = rng.normal(size=(BACKGROUND_SOURCES, 3))
        background[:, 2] = np.abs(background[:, 2])
        # Probes above the rhythms set their size, even on a cap with no electrode there.
        probes = {f"probe {number}": point for number, point in enumerate(rhythm_sites)}
        field = _lead_field(head, electrodes | probes, _unit(np.vstack([rhythms, background])))
        count = len(rhythms)
        on_cap, at_probes = field[:-count], field[-count:]
        # Left and right sources are listed in pairs, and share their strength.
        strength = np.repeat(rng.lognormal(0, 0.15, count // 2), 2) * rng.lognormal(0, 0.04, count)
        wanted = strength * np.array(list(RHYTHM_MICROVOLTS.values()))
        self.rhythm_field = on_cap[:, :count] * wanted / np.diag(at_probes)
        spread = on_cap[:, count:]
        usual = np.linalg.norm(spread, axis=1).mean()
        self.background_field = spread * BACKGROUND_MICROVOLTS / usual

    def record(
        self, task: str, settings: Simulation, mains: int | None
    ) -> tuple[Signal, list[tuple[int, str]]]:
        """Return the signal in µV, and each trial's onset in seconds and class."""
        rng, sfreq = self.rng, settings.sfreq
        samples = (PAUSE_SECONDS + settings.trials * (TRIAL_SECONDS + PAUSE_SECONDS)) * sfreq
        hz = np.fft.rfftfreq(samples, 1 / sfreq)
        one_over_f = np.maximum(hz, 0.5) ** (-self.slope / 2)
        peak = np.exp(-0.25 * ((hz - self.peak_hz) / 1.2) ** 2)
        harmonic = 0.3 * np.exp(-0.25 * ((hz - 2 * self.peak_hz) / 2.0) ** 2)

        envelope = np.ones((len(RHYTHM_MICROVOLTS), samples))
        events = []
        if classes := list(EFFECTS[task]):
            for trial, number in enumerate(rng.permutation(settings.trials)):
                label = classes[number % len(classes)]
                onset = PAUSE_SECONDS + trial * (TRIAL_SECONDS + PAUSE_SECONDS)
                site, loss = EFFECTS[task][label]
                during = slice(onset * sfreq, (onset + TRIAL_SECONDS) * sfreq)
                envelope[list(RHYTHM_MICROVOLTS).index(site), during] -= loss * self.responsiveness
                events.append((onset, label))
        envelope = uniform_filter1d(envelope, sfreq // 4, axis=1)

        rhythms = envelope * _noise(rng, len(envelope), peak + harmonic, samples)
        background = _noise(rng, BACKGROUND_SOURCES, one_over_f, samples)
        signal = self.gain * (self.rhythm_field @ rhythms + self.background_field @ background)
        signal += rng.normal(0, SENSOR_MICROVOLTS, signal.shape)
        if mains and mains < sfreq / 2:
            hum = np.sin(2 * np.pi * mains * np.arange(samples) / sfreq)
            signal += MAINS_MICROVOLTS * rng.uniform(0.5, 1.5, (len(signal), 1)) * hum
        return signal, events


def _unit(vectors: Points) -> Points:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _noise(rng: np.random.Generator, sources: int, amplitude: Signal, samples: int) -> Signal:
    """Draw Gaussian noise of unit variance with the given amplitude spectrum."""
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=(sources, samples))) * amplitude, samples)
    return noise / noise.std(axis=1, keepdims=True)


def _lead_field(
    head: mne.bem.ConductorModel, electrodes: dict[str, Points], directions: Points
) -> Signal:
    """Return (electrode, source) gains of radial dipoles in these directions from the centre."""
    info = mne.create_info(list(electrodes), 1.0, "eeg")
    info.set_montage(mne.channels.make_dig_montage(electrodes, coord_frame="head"), verbose="error")
    places = {"rr": head["r0"] + SOURCE_DEPTH * head.radius * directions, "nn": directions}
    sources = mne.setup_volume_source_space(pos=places, verbose="error")
    forward = mne.make_forward_solution(info, None, sources, head, meg=False, verbose="error")
    by_axis = forward["sol"]["data"].reshape(len(electrodes), len(directions), 3)
    return np.einsum("esa,sa->es", by_axis, directions)


def _write(
    folder: Path,
    stem: str,
    volts: Signal,
    names: list[str],
    events: list[tuple[int, str]],
    settings: Simulation,
) -> None:
    sfreq = settings.sfreq
    if settings.format == "brainvision":
        shared = {"duration": TRIAL_SECONDS * sfreq, "type": "Comment"}
        markers = [{"onset": at * sfreq, "description": label, **shared} for at, label in events]
        pybv.write_brainvision(
            data=volts,
            sfreq=sfreq,
            ch_names=names,
            fname_base=stem,
            folder_out=folder,
            events=markers or None,
            fmt="binary_int16",
        )
    else:
        raw = mne.io.RawArray(volts, mne.create_info(names, sfreq, "eeg"), verbose="error")
        for onset, label in events:
            raw.annotations.append(onset, TRIAL_SECONDS, label)
        raw.export(folder / f"{stem}.edf", verbose="error")
