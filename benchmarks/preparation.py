"""From files to shards: speed beside MNE, memory on a day-long file, and time by number of files.

All signals are simulated noise. Each measurement runs in a process of its own, on files in a
temporary folder, which needs about 20 GB for `memory`.
"""

import json
import os
import resource
import shutil
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import edfio
import mne
import numpy as np
import polars as pl
import pybv
import pyxdf
from joblib.externals.loky import get_reusable_executor
from numpy.typing import NDArray
from scipy.signal import lfilter

from brainpro import stages
from brainpro.artifacts import Artifact, Workspace
from brainpro.config import load_plan
from brainpro.config.plan import CORPUS
from brainpro.store.index import read_index
from brainpro.store.shards import WindowReader
from brainpro_core import SITES
from isolation import in_own_process

# All 64 are EEG, and the four beyond the template are mapped and left out as usual.
CHANNELS = [*SITES, "AF7", "AF8", "TP9", "TP10"]
SFREQ, MINUTES, REPEATS = 1000, 10, 5
PASS_BAND_HZ = (1, 45)
ONE_CORE = dict.fromkeys(
    ["LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1"
)


def noise(seed: int, channels: int, samples: int) -> NDArray[np.float64]:
    """Draw noise in µV whose power falls with frequency."""
    white = np.random.default_rng(seed).normal(0, 3, (channels, samples))
    return lfilter([1], [1, -0.98], white)


def write(file: Path, signal: NDArray[np.float64], sfreq: int = SFREQ) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    names = CHANNELS[: len(signal)]
    if file.suffix == ".vhdr":
        place = {"fname_base": file.stem, "folder_out": file.parent}
        pybv.write_brainvision(data=signal * 1e-6, sfreq=sfreq, ch_names=names, **place)
        return
    if file.suffix == ".set":
        info = mne.create_info(names, sfreq, "eeg")
        mne.io.RawArray(signal * 1e-6, info, verbose="error").export(file, verbose="error")
        return
    if file.suffix == ".csv":
        table = pl.DataFrame(signal.T, names, orient="row")
        times = pl.Series("time", np.arange(len(table)) / sfreq)
        table.insert_column(0, times).write_csv(file, float_precision=3)
        return
    if file.suffix == ".xdf":
        write_xdf(file, signal, names, sfreq)
        return
    kinds = {".edf": (edfio.Edf, edfio.EdfSignal), ".bdf": (edfio.Bdf, edfio.BdfSignal)}
    whole, part = kinds[file.suffix]
    rows = zip(names, signal, strict=True)
    whole([part(row, sfreq, label=name, physical_dimension="uV") for name, row in rows]).write(file)


def write_xdf(file: Path, signal: NDArray[np.float64], names: list[str], sfreq: int) -> None:
    """Write XDF in chunks of half a second, with a time stamp for each sample."""

    def chunk(tag: int, content: bytes) -> bytes:
        return struct.pack("<BIHI", 4, len(content) + 6, tag, 1) + content

    channels = "".join(f"<channel><label>{n}</label><unit>uV</unit></channel>" for n in names)
    header = (
        f"<info><name>amp</name><type>EEG</type><channel_count>{len(names)}</channel_count>"
        f"<nominal_srate>{sfreq}</nominal_srate><channel_format>float32</channel_format>"
        f"<desc><channels>{channels}</channels></desc></info>"
    )
    rows = np.zeros(signal.shape[1], [("size", "u1"), ("time", "<f8"), ("x", "<f4", len(names))])
    rows["size"], rows["time"], rows["x"] = 8, 1000 + np.arange(len(rows)) / sfreq, signal.T
    parts = np.split(rows, range(sfreq // 2, len(rows), sfreq // 2))
    samples = (chunk(3, struct.pack("<BI", 4, len(each)) + each.tobytes()) for each in parts)
    file.write_bytes(b"".join([b"XDF:", chunk(2, header.encode()), *samples]))


def to_shards(project: Path) -> tuple[float, Artifact]:
    """Time the four data stages on `project/lab`, from nothing, with the default settings."""
    shutil.rmtree(project / "data", ignore_errors=True)
    dataset = {"folder": "lab", "files": "{subject}.*", "process": "other", "mains": 50}
    if (project / "lab/1.csv").exists():
        dataset |= {"files": "{subject}.csv", "sfreq": SFREQ, "unit": "uV"}
    for name, settings in {
        "datasets/lab": dataset,
        "profiles/bench": {"model": "tiny", "corpus": "lab"},
    }.items():
        (file := project / "configs" / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))
    workspace, plan, start = Workspace(project / "data"), load_plan("bench", project), time.time()
    made: Any = stages.raw(workspace, plan, "lab")
    for stage in (stages.montage, stages.filtered, stages.windows):
        made = stage(workspace, plan, "lab", made, report=lambda _: None)
    return time.time() - start, made[CORPUS]


def read_by_peer(file: Path) -> mne.io.BaseRaw:
    """Read a file with MNE, or with polars or pyxdf for CSV and XDF, which MNE lacks."""
    if file.suffix == ".csv":
        microvolts = pl.read_csv(file).drop("time").to_numpy()
    elif file.suffix == ".xdf":
        microvolts = pyxdf.load_xdf(file, synchronize_clocks=False)[0][0]["time_series"]
    else:
        return mne.io.read_raw(file, preload=True)
    volts = np.multiply(microvolts.T, 1e-6, dtype=float, order="C")
    return mne.io.RawArray(volts, mne.create_info(CHANNELS, SFREQ, "eeg"))


def by_mne(file: Path, **resampling: Any) -> tuple[float, mne.io.BaseRaw]:
    start = time.time()
    with mne.use_log_level("error"):
        raw = read_by_peer(file)
        raw.filter(0.1, 75).notch_filter(50).resample(200, **resampling)
    return time.time() - start, raw


def pass_band_error(project: Path, file: Path, windows: Artifact) -> tuple[float, float]:
    """Return how far the filtered signal and its int16 shards are from MNE's, off the edges."""
    # MNE's default padding stretches time by a fraction of a sample.
    expected = by_mne(file, npad=1000)[1].get_data(list(SITES)) * 1e6
    (signal,) = (project / "data/filtered").rglob("signal.f32")
    reader, places = WindowReader(project / "data"), read_index(windows).select("shard", "row")
    stored = np.hstack([reader.read(*place)[0] for place in places.iter_rows()])

    def in_band(part: NDArray[Any]) -> float:
        inner = part[:, 4000:-4000]
        spectrum = np.fft.rfft(inner * np.hanning(inner.shape[1]))
        hz = np.fft.rfftfreq(inner.shape[1], 1 / 200)
        return float(np.linalg.norm(spectrum[:, (hz >= PASS_BAND_HZ[0]) & (hz <= PASS_BAND_HZ[1])]))

    filtered = np.fromfile(signal, "<f4").reshape(-1, len(SITES)).T
    return in_band(filtered - expected) / in_band(expected), in_band(stored - expected) / in_band(
        expected
    )


def side_by_side(project: Path, ending: str) -> str:
    if hasattr(os, "sched_setaffinity"):  # also for the threads that zarr and polars start
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    write(file := project / f"lab/1{ending}", noise(0, len(CHANNELS), MINUTES * 60 * SFREQ))
    # The first round pays for imports, and brings the file into the system's cache.
    rounds = [(to_shards(project)[0], by_mne(file)[0]) for _ in range(REPEATS + 1)][1:]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    errors = pass_band_error(project, file, to_shards(project)[1])
    return (
        f"{ending:6} ours {ours:.2f} s, MNE {theirs:.2f} s, {theirs / ours:.1f} times as fast; "
        f"pass band differs by {errors[0]:.4%} filtered, {errors[1]:.3%} in int16 shards"
    )


def write_hours(file: Path, hours: int) -> None:
    """Write a long EDF by repeating one minute of records."""
    write(file, noise(0, len(CHANNELS), 60 * SFREQ))
    content, size = file.read_bytes(), 256 * (len(CHANNELS) + 1)
    with file.open("wb") as stream:
        stream.write(content[:236] + b"%-8d" % (3600 * hours) + content[244:size])
        for _ in range(60 * hours):
            stream.write(content[size:])


def peak_memory(project: Path, hours: int) -> str:
    write_hours(project / "lab/1.edf", hours)
    seconds, windows = to_shards(project)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
    count = windows.summary["windows"]
    return f"{hours:2} h: {megabytes:.0f} MB at most, {seconds:.0f} s, {count} windows"


def many_files(project: Path, count: int) -> str:
    for number in range(count):
        write(project / f"lab/{number}.edf", noise(number, 8, 20 * 250), 250)
    seconds, windows = to_shards(project)
    get_reusable_executor().shutdown()  # or this process would wait for its idle workers
    return (
        f"{count:6} files, {os.environ.get('LOKY_MAX_CPU_COUNT', 'all')} of the cores: "
        f"{seconds:.0f} s, {1000 * seconds / count:.1f} ms each, "
        f"{windows.summary['windows']} windows"
    )


def measure(function: Callable[[Path, Any], str], argument: Any, variables: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(" ", in_own_process(function, Path(folder), argument, **variables), flush=True)


def speed() -> None:
    print(f"{MINUTES} min of 64 channels at {SFREQ} Hz on one core, median of {REPEATS}")
    for ending in (".edf", ".bdf", ".vhdr", ".set", ".xdf", ".csv"):
        measure(side_by_side, ending, ONE_CORE)


def memory() -> None:
    print(f"An EDF file of 64 channels at {SFREQ} Hz")
    for hours in (1, 24):
        measure(peak_memory, hours, ONE_CORE)


def files() -> None:
    print("EDF files of 20 s and 8 channels at 250 Hz")
    measure(many_files, 1000, ONE_CORE)
    for count in (1000, 10_000):
        measure(many_files, count, {})


if __name__ == "__main__":
    parts = {each.__name__: each for each in (speed, memory, files)}
    if unknown := set(sys.argv[1:]) - parts.keys():
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        parts[name]()
