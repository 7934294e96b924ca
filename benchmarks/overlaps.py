"""The signatures of the leak check: what they find, what they cost, and how look-up scales.

    python benchmarks/overlaps.py cost scale     # simulated
    python benchmarks/overlaps.py real FOLDER…   # EDF files with 10-20 names

`real` looks for overlaps among the files, and then for altered 15 s copies of each.
"""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import product
from pathlib import Path

import mne
import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, filtfilt, iirnotch, sosfilt, sosfiltfilt

from brainpro.datasets.readers.source import BLOCK_SAMPLES
from brainpro.evaluation.overlaps import overlaps
from brainpro.preprocess.names import electrodes, plain_label
from brainpro.preprocess.signature import Signature
from brainpro.store.signatures import encode, time_line, tracks_of
from brainpro_core import SITES

Signal = NDArray[np.float64]
SECONDS = 15
BANDS = [(1, 40), (0.5, 45), (4, 38), (8, 30)]
RATES = [100, 125, 128, 200, 250, 256, 512]
FILTERS: dict[str, Callable[[Signal, float, tuple[float, float]], Signal]] = {
    "FIR": lambda x, sfreq, band: mne.filter.filter_data(x, sfreq, *band),
    "IIR": lambda x, sfreq, band: sosfiltfilt(butter(4, band, "band", fs=sfreq, output="sos"), x),
    "causal IIR": lambda x, sfreq, band: sosfilt(
        butter(4, band, "band", fs=sfreq, output="sos"), x - x[:, :1]
    ),
}
FILTERS |= dict.fromkeys(["FIR, standardised", "FIR, same reference, standardised"], FILTERS["FIR"])
CAPS = ["all but one", "four, then three"]


def signature_of(signal: Signal, sites: list[str], sfreq: float) -> bytes:
    signature = Signature(sites, sfreq)
    for at in range(0, signal.shape[1], BLOCK_SAMPLES):
        signature.see(signal[:, at : at + BLOCK_SAMPLES].astype(np.float32, copy=False))
    return signature.encoded()


def read(file: Path) -> tuple[Signal, list[str], float]:
    raw = mne.io.read_raw(file)
    sites = {name: electrodes().get(plain_label(name), "") for name in raw.ch_names}
    names = [name for name, site in sites.items() if site in SITES]
    return raw.get_data(names) * 1e6, [sites[name] for name in names], raw.info["sfreq"]


def altered(
    signal: Signal, sites: list[str], sfreq: float, kind: str, rng: np.random.Generator
) -> bytes:
    """Sign a cropped, re-referenced, filtered, resampled, rescaled, rounded, reordered copy.

    It also lacks one of the signature's own sites.
    """
    length = round(SECONDS * sfreq)
    start = rng.integers(signal.shape[1] - length + 1)
    signal = signal[:, start : start + length]
    # The outermost two sites stand in for mastoids, which most files lack.
    ears = [sites.index(site) for site in ("T7", "T8") if site in sites] or [0, -1]
    references = [signal.mean(0), signal[rng.integers(len(sites))], signal[ears].mean(0)]
    if "same reference" not in kind:
        signal = signal - references[rng.integers(3)]
    signal = FILTERS[kind](signal, sfreq, BANDS[rng.integers(len(BANDS))])
    signal = filtfilt(*iirnotch(rng.choice([50, 60]), 30, sfreq), signal)
    rate = float(rng.choice(RATES))
    signal = mne.filter.resample(signal, rate, sfreq, npad="auto")
    if kind.endswith("standardised"):
        signal = 10 * signal / signal.std(1, keepdims=True).clip(1e-9)
    signal = np.round(signal * rng.uniform(0.5, 2), 1)
    lost = rng.choice([site for site in ("C3", "C4", "O1", "F4", "Pz") if site in sites])
    rows = [row for row in rng.permutation(len(sites)) if sites[row] != lost and signal[row].any()]
    return signature_of(signal[rows], [sites[row] for row in rows], rate)


def real(recordings: dict[str, Callable[[], tuple[Signal, list[str], float]]]) -> None:
    rng, names, seconds = np.random.default_rng(0), list(recordings), 0.0
    whole, small, copies = [], [], {case: list[bytes]() for case in product(FILTERS, CAPS)}
    for load in recordings.values():
        signal, sites, sfreq = load()
        seconds += signal.shape[1] / sfreq
        rows = [sites.index(site) for site in ("C3", "C4", "F4", "O1")]
        four = signal[rows], [sites[row] for row in rows], sfreq
        whole.append(signature_of(signal, sites, sfreq))
        small.append(signature_of(*four))
        for (kind, cap), made in copies.items():
            made.append(altered(*((signal, sites, sfreq) if cap == CAPS[0] else four), kind, rng))
    size = sum(map(len, whole)) / seconds * 3.6
    print(f"{len(names)} recordings, {seconds / 3600:.1f} h, {size:.0f} kB of signature an hour")
    among = overlaps(whole)
    print(f"Overlaps among them: {len(among)}")
    for each in among:
        print(f"  {names[each.other]} and {names[each.one]}, {each.in_words}")
    known = {each[:2] for each in among}
    for (kind, cap), made in copies.items():
        found = overlaps(whole if cap == CAPS[0] else small, made)
        counts = Counter(
            "right" if each.one == each.other else "false"
            for each in found
            if tuple(sorted(each[:2])) not in known
        )
        print(f"{kind}, {cap}: found {counts['right']} of {len(made)}, {counts['false']} false")


def cost() -> None:
    for sfreq in (160, 250, 1000):
        signal = np.random.default_rng(0).normal(0, 10, (60, 600 * sfreq)).astype(np.float32)
        times = []
        for _ in range(7):
            start = time.process_time()
            signature_of(signal, list(SITES), sfreq)
            times.append(time.process_time() - start)
        print(f"Ten minutes of 60 channels at {sfreq} Hz: {1000 * np.median(times):.0f} ms of CPU")


def scale() -> None:
    """Time the look-up among signatures of a minute, drawn from noise, of which 100 are copies."""
    rng = np.random.default_rng(0)
    sites = ["C3", "C4", "O1", "F4", "Pz"]
    tracks = tracks_of(signature_of(rng.normal(size=(5, 3600 * 128)), sites, 128))
    intervals = np.diff(time_line([(0, next(iter(tracks.values())))]))
    pairs = [(SITES[one - 1], SITES[other - 1]) for one, other in tracks]
    peaks = len(intervals) // 60

    def drawn() -> bytes:
        ticks = rng.choice(intervals, (len(pairs), peaks)).cumsum(1)
        return encode(zip(pairs, ticks, strict=True))

    corpus = [drawn() for _ in range(100_000)]
    tested = [*corpus[:100], *(drawn() for _ in range(900))]
    for count in (1000, 10_000, 100_000):
        cases = {
            "against 1,000": (tested, corpus[:count]),
            "among themselves": ([*corpus[: count - 100], *corpus[:100]], None),
        }
        for case, (ones, others) in cases.items():
            start = time.process_time()
            found = overlaps(ones, others)
            spent, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF)[2]
            print(
                f"{count:,} {case}: {spent:.1f} s of CPU, {len(found)} found where 100 are, "
                f"peak memory so far {peak / 1024:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    mne.set_log_level("error")
    if sys.argv[1:2] == ["real"]:
        files = [file for each in sys.argv[2:] for file in sorted(Path(each).rglob("*.edf"))]
        real({str(file): lambda file=file: read(file) for file in files})  # type: ignore[misc]
    else:
        for name in sys.argv[1:] or ["cost", "scale"]:
            {"cost": cost, "scale": scale}[name]()
