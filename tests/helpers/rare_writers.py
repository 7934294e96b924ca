"""Further formats, each laid out as its maker's documentation or reference reader has it."""

import ctypes
import struct

import numpy as np
from antio.libeep import pyeep


def _codes(events, n_times, sfreq, length=5):
    codes = np.zeros(n_times, int)
    for onset, _, text in events:
        codes[round(onset * sfreq) :][:length] = int(text)
    return codes


def stream(name, values, stamps, sfreq=0, names=(), kind="EEG", unit="microvolts", offset=None):
    """One stream of an XDF file. `values` are (channel, time), or a text for each stamp.

    A stamp that is not a number is left out. `offset` is the recorder's clock less the stream's.
    """
    is_text = isinstance(values, list)
    described = "".join(f"<channel><label>{n}</label><unit>{unit}</unit></channel>" for n in names)
    header = (
        f"<info><name>{name}</name><type>{kind}</type><nominal_srate>{sfreq}</nominal_srate>"
        f"<channel_count>{1 if is_text else len(values)}</channel_count>"
        f"<channel_format>{'string' if is_text else 'float32'}</channel_format>"
        f"<desc><channels>{described}</channels></desc></info>"
    )
    if is_text:
        rows = [bytes([1, len(text.encode())]) + text.encode() for text in values]
    else:
        rows = [row.tobytes() for row in np.ascontiguousarray(values.T, "<f4")]
    rows = [
        (b"\0" if np.isnan(stamp) else struct.pack("<Bd", 8, stamp)) + row
        for stamp, row in zip(stamps, rows, strict=True)
    ]
    parts = [rows[at : at + 100] for at in range(0, len(rows), 100)]
    chunks = [(2, header.encode()), *((3, bytes([1, len(p)]) + b"".join(p)) for p in parts)]
    if offset is not None:
        chunks += [(4, struct.pack("<dd", stamps[0] + at, offset)) for at in (0, 5, 10)]
    return chunks


def xdf_of(path, *streams):
    chunks = [
        struct.pack("<BIHI", 4, len(content) + 6, tag, number) + content
        for number, own in enumerate(streams, start=1)
        for tag, content in own
    ]
    path.write_bytes(b"XDF:" + b"".join(chunks))


def xdf(path, microvolts, names, sfreq, events=(), times=None):
    """The markers come from another computer, whose clock is 300 s behind."""
    times = np.arange(microvolts.shape[1]) / sfreq if times is None else times
    marks = [text for _, _, text in events], [700 + onset for onset, _, _ in events]
    markers = [stream("cues", *marks, kind="Markers", offset=300)] if events else []
    xdf_of(path, stream("amp", microvolts, 1000 + times, sfreq, names), *markers)


def bci2000(path, microvolts, names, sfreq, events=()):
    """Version 1.1, with a gain and an offset for each channel, and a state that spans two bytes."""
    gains, zeros = 0.01 * np.arange(1, len(names) + 1), 50 * np.arange(len(names))
    lists = {
        "floatlist SourceChGain": [f"{gain / 1000:g}mV" for gain in gains[:1]] + [*gains[1:]],
        "floatlist SourceChOffset": zeros,
        "list ChannelNames": [name.replace(" ", "%20") for name in names],
    }
    lines = [
        "[ State Vector Definition ] ",
        "Running 1 0 0 0",
        "StimulusCode 16 0 0 1",
        "TargetCode 4 0 2 1",
        "[ Parameter Definition ] ",
        f"Source:Signal%20Properties int SamplingRate= {sfreq}Hz 256Hz 1 % // sample rate",
        *(
            f"Source {k}= {len(v)} {' '.join(map(str, v))} % % % // a list"
            for k, v in lists.items()
        ),
        "",
        "",
    ]
    first = (
        f"BCI2000V= 1.1 HeaderLen= %6d SourceCh= {len(names)} StatevectorLen= 4 DataFormat= int32"
    )
    rest = "\r\n" + "\r\n".join(lines)
    states = 1 + 2 * _codes(events, microvolts.shape[1], sfreq)
    frames = np.column_stack([np.rint(microvolts.T / gains + zeros), states]).astype("<i4")
    path.write_bytes((first % len(first % 0 + rest) + rest).encode() + frames.tobytes())


def nedf(path, microvolts, names, sfreq, events=()):
    """Blocks of an accelerometer's sample and five of EEG, in 24 bits, each with a trigger."""
    count, n_times = microvolts.shape
    header = (
        "<nedf><NEDFversion>1.4</NEDFversion>"
        "<NumberOfChannelsOfAccelerometer>3</NumberOfChannelsOfAccelerometer><EEGSettings>"
        f"<TotalNumberOfChannels>{count}</TotalNumberOfChannels>"
        f"<EEGSamplingRate>{sfreq}</EEGSamplingRate>"
        f"<NumberOfRecordsOfEEG>{n_times}</NumberOfRecordsOfEEG><EEGMontage>"
        f"{''.join(f'<Channel>{name}</Channel>' for name in names)}"
        "</EEGMontage></EEGSettings></nedf>"
    )
    steps = np.ascontiguousarray(np.rint(microvolts.T * 1e-6 * 6 * (2**23 - 1) / 2.4), ">i4")
    eeg = steps.view("u1").reshape(n_times, count, 4)[..., 1:].reshape(n_times, -1)
    rows = np.hstack([eeg, _codes(events, n_times, sfreq).astype(">i4")[:, None].view("u1")])
    blocks = (bytes(6) + rows[at : at + 5].tobytes() for at in range(0, n_times, 5))
    path.write_bytes(header.encode().ljust(10240, b"\0") + b"".join(blocks))


def curry(path, microvolts, names, sfreq, events=()):
    """Version 8, which keeps its codes in a channel beside the EEG."""
    facts = {
        "FileVersion": 800,
        "DataByteOrder": "INTEL",
        "DataSampOrder": "SAMP",
        "DataFormat": 6,
        "NumSamples": microvolts.shape[1],
        "NumTrials": 1,
        "NumChannels": len(names) + 1,
        **{
            f"Start{unit}": 1 for unit in ["Year", "Month", "Day", "Hour", "Min", "Sec", "Millisec"]
        },
        "SampleTimeUsec": 1e6 / sfreq,
        "SampleFreqHz": sfreq,
        "TriggerOffsetUsec": 0,
        "AmplifierInfo": "",
    }
    sections = {
        "DATA_PARAMETERS": facts,
        "DEVICE_PARAMETERS": {"DataUnit": "uV", "NumChanThisGroup": len(names)},
        "DEVICE_PARAMETERS_OTHERS": {"DataUnit": "uV", "NumChanThisGroup": 1},
    }
    lists = {
        "LABELS": names,
        "SENSORS": [f"{10 * row} {row * row} 50" for row in range(len(names))],
        "LABELS_OTHERS": ["Trigger"],
        "IMPEDANCE_VALUES": [" ".join(["-1"] * (len(names) + 1))],
    }
    lines = []
    for name, own in (sections | {name: {"ListNrRows": 1} for name in lists}).items():
        lines += [f"{name} START", *(f"   {k} = {v}" for k, v in own.items()), f"{name} END", ""]
        if name in lists:
            lines += [f"{name} START_LIST", *lists[name], f"{name} END_LIST", ""]
    path.with_name(f"{path.name}.dpa").write_text("\n".join(lines))
    np.vstack([microvolts, _codes(events, microvolts.shape[1], sfreq)]).T.astype("<f4").tofile(path)


def ant(path, microvolts, names, sfreq, restarts=()):
    """By the maker's library. `restarts` are the samples before which it was stopped."""
    channels = pyeep.create_channel_info()
    for name in names:
        pyeep.add_channel(channels, name, "CPz", "uV")
    handle = pyeep.write_cnt(str(path), sfreq, channels, 0)
    # Without these facts, which antio cannot write, it crashes on the file.
    library = ctypes.CDLL(pyeep.__file__)
    library.libeep_add_recording_info(handle, library.libeep_create_recinfo())
    pyeep.add_samples(handle, microvolts.T.ravel().tolist(), len(names))
    pyeep.close(handle)
    lengths = np.diff([*restarts, microvolts.shape[1]])
    lines = [f"NumberSegments={len(lengths) + 1:7}", *(f"4.5e+004 0.5 {n}" for n in lengths)]
    path.with_suffix(".seg").write_text("\r\n".join(lines) + "\r\n")
