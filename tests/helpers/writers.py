"""One signal, saved in each format that we read. Each writer takes values in `unit`."""

import gzip
import shutil
import struct
from datetime import UTC, datetime

import edfio
import h5py
import mffpy
import mne
import numpy as np
import pybv
from mffpy.bin_writer import BinWriter
from scipy.io import savemat

VOLTS = {"V": 1, "mV": 1e-3, "uV": 1e-6, "nV": 1e-9}


def raw_of(microvolts, names, sfreq, events=(), kinds="eeg"):
    info = mne.create_info(list(names), sfreq, kinds)
    raw = mne.io.RawArray(microvolts * 1e-6, info, verbose="error")
    for event in events:
        raw.annotations.append(*event)
    return raw


def in_unit(microvolts, unit):
    return microvolts * 1e-6 / VOLTS[unit]


def edf(path, microvolts, names, sfreq, events=(), unit="uV", **header):
    is_bdf = path.suffix.lower() == ".bdf"
    signal, file = (edfio.BdfSignal, edfio.Bdf) if is_bdf else (edfio.EdfSignal, edfio.Edf)
    # The header has eight characters for each end of the range.
    most = float(f"{1.5 * np.abs(in_unit(microvolts, unit)).max():.1g}")
    signals = [
        signal(row, sfreq, label=name, physical_dimension=unit, physical_range=(-most, most))
        for name, row in zip(names, in_unit(microvolts, unit), strict=True)
    ]
    notes = [edfio.EdfAnnotation(*event) for event in events]
    file(signals, annotations=notes, **header).write(path)


def gdf(path, microvolts, names, sfreq, events=(), unit="uV"):
    """Version 2, with float32 samples in records of a second."""
    count, seconds = len(names), microvolts.shape[1] // sfreq
    fixed = bytearray(256)
    fixed[:8] = b"GDF 2.20"
    struct.pack_into("<H", fixed, 184, count + 1)
    struct.pack_into("<qIIH", fixed, 236, seconds, 1, 1, count)
    code = {"V": 4256, "mV": 4274, "uV": 4275, "nV": 4276}[unit]
    fields = [
        b"".join(name.encode().ljust(16) for name in names),
        bytes(86 * count),
        np.full(count, code, "<u2"),
        *(np.full(count, end, "<f8") for end in (-1, 1, -1, 1)),
        bytes(80 * count),
        np.full(count, sfreq, "<i4"),
        np.full(count, 16, "<i4"),
        bytes(32 * count),
    ]
    records = in_unit(microvolts, unit).reshape(count, seconds, sfreq).swapaxes(0, 1)
    table = [
        b"\x01" + len(events).to_bytes(3, "little") + struct.pack("<f", sfreq),
        np.array([round(onset * sfreq) + 1 for onset, _, _ in events], "<u4"),
        np.array([int(text) for _, _, text in events], "<u2"),
    ]
    parts = (fixed, *fields, np.ascontiguousarray(records, "<f4"), *table)
    path.write_bytes(b"".join(map(bytes, parts)))


def brainvision(path, microvolts, names, sfreq, events=(), unit="uV"):
    markers = [
        {
            "onset": round(onset * sfreq),
            "duration": round(duration * sfreq),
            "description": text,
            "type": "Comment",
        }
        for onset, duration, text in events
    ]
    pybv.write_brainvision(
        data=microvolts * 1e-6,
        sfreq=sfreq,
        ch_names=list(names),
        fname_base=path.stem,
        folder_out=path.parent,
        events=markers or None,
        unit=unit.replace("u", "µ"),
        overwrite=True,
    )


def eeglab(path, microvolts, names, sfreq, events=()):
    raw_of(microvolts, names, sfreq, events).export(path, overwrite=True, verbose="error")


def eeglab_pair(path, microvolts, names, sfreq, events=(), trials=1):
    """A header with its samples beside it. Epochs follow each other in `microvolts`."""
    microvolts.T.astype("<f4").tofile(path.with_suffix(".fdt"))
    length = microvolts.shape[1] // trials
    latencies = [(text, onset * sfreq + 1) for onset, _, text in events]
    header = {
        "data": path.with_suffix(".fdt").name,
        "nbchan": len(names),
        "pnts": length,
        "trials": trials,
        "srate": float(sfreq),
        "xmin": 0.0,
        "xmax": (length - 1) / sfreq,
        "chanlocs": np.rec.fromarrays([list(names)], names=["labels"]),
        "event": np.array(latencies, [("type", "O"), ("latency", "O")]),
    }
    savemat(path, {"EEG": header}, appendmat=False)


def fif(path, microvolts, names, sfreq, events=()):
    # Its first sample is not number 0, as after cropping.
    lead = np.zeros((len(names), sfreq))
    later = [(onset + 1, *rest) for onset, *rest in events]
    raw = raw_of(np.hstack([lead, microvolts]), names, sfreq, later).crop(1)
    plain = path.with_name(path.name.removesuffix(".gz"))
    raw.save(plain, overwrite=True, verbose="error")
    if plain != path:
        path.write_bytes(gzip.compress(plain.read_bytes(), 1))
        plain.unlink()


def neuroscan(path, microvolts, names, sfreq, events=(), bits=32):
    """As many real ones, without the number of samples in its header."""
    step = 0.1 if bits == 16 else 0.01
    samples = np.rint(microvolts.T / step).astype(f"<i{bits // 8}").tobytes()
    header = bytearray(900 + 75 * len(names))
    struct.pack_into("<H4xH", header, 370, len(names), sfreq)
    struct.pack_into("<i", header, 886, len(header) + len(samples))
    for row, name in enumerate(names):
        struct.pack_into("<10s9xff", header, 900 + 75 * row, name.encode(), row, row * row)
        struct.pack_into("<f8xf", header, 900 + 75 * row + 59, 204.8, step)
    frame = len(names) * bits // 8
    table = b"".join(
        struct.pack("<HBBi", int(text), 0, 0, len(header) + (round(onset * sfreq) + 1) * frame)
        for onset, _, text in events
    )
    path.write_bytes(header + samples + struct.pack("<Bii", 1, len(table), 0) + table)


def egi(path, microvolts, names, sfreq, events=()):
    """Simple binary, whose channels have no names."""
    codes = sorted({text for _, _, text in events})
    marks = np.zeros((len(codes), microvolts.shape[1]))
    for onset, _, text in events:
        marks[codes.index(text), round(onset * sfreq)] = 1
    start = (2020, 1, 2, 3, 4, 5, 0)
    sizes = (sfreq, len(names), 1, 0, 0, microvolts.shape[1], len(codes))
    header = (
        struct.pack(">i6hi5hih", 4, *start, *sizes) + "".join(f"{c:0>4}" for c in codes).encode()
    )
    path.write_bytes(header + np.vstack([microvolts, marks]).T.astype(">f4").tobytes())


def mff(path, microvolts, sfreq):
    """A folder, for a net of 32 electrodes and the vertex."""
    shutil.rmtree(path, ignore_errors=True)
    writer, samples = mffpy.Writer(str(path)), BinWriter(sampling_rate=sfreq, data_type="EEG")
    writer.addxml("fileInfo", recordTime=datetime(2020, 1, 2, tzinfo=UTC))
    writer.add_coordinates_and_sensor_layout("HydroCel GSN 32 1.0")
    samples.add_block(microvolts.astype(np.float32))
    writer.addbin(samples)
    writer.write()


def mat73(path, **arrays):
    """A name with a slash is a field of a struct, and a list of text is a cell array."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if isinstance(array, list) and isinstance(array[0], str):
                codes = {f"#refs#/{text}": np.uint16([[ord(c)] for c in text]) for text in array}
                cells = [[file.create_dataset(key, data=each).ref] for key, each in codes.items()]
                file.create_dataset(name, data=cells, dtype=h5py.ref_dtype)
            else:
                file[name] = np.transpose(array)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def csv(path, values, names, separator=",", decimal=".", above="", encoding="utf-8"):
    rows = [separator.join(f"{value:.7g}" for value in row) for row in values.T]
    text = "\r\n".join(rows).replace(".", decimal)
    path.write_bytes(f"{above}{separator.join(names)}\r\n{text}\r\n".encode(encoding))


def discontinuous(path, onsets):
    """Make an EDF+ file of edfio's EDF+D, with its records starting at these whole seconds."""
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    for record, onset in reversed(list(enumerate(onsets))):
        assert len(str(record)) == len(str(onset))
        stamp = b"+%d\x14\x14\x00" % record
        at = content.index(stamp)
        content = content[:at] + b"+%d\x14\x14\x00" % onset + content[at + len(stamp) :]
    path.write_bytes(content)


def bdf_with_status(path, microvolts, names, sfreq, status):
    whole = (-(2**23), 2**23 - 1)
    signals = [
        edfio.BdfSignal(row, sfreq, label=name, physical_dimension="uV")
        for name, row in zip(names, microvolts, strict=True)
    ]
    signals.append(edfio.BdfSignal(1.0 * status, sfreq, label="Status", physical_range=whole))
    edfio.Bdf(signals).write(path)
