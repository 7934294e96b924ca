"""The benchmarks' files as their publishers lay them out, generated with a planted signal.

Each electrode carries a tone of its own, with a phase that depends on the file. A window equals
that formula only if its row, unit and time were all read rightly. A generator returns each file's
trials as (onset, seconds, class). Orders and labels are typed here apart from the YAML.
"""

import pickle
import zipfile
import zlib
from datetime import datetime, timedelta
from pathlib import PurePosixPath

import numpy as np
import openpyxl
import pybv
from scipy.io import savemat

import writers
from brainpro.datasets.readers.published.bcic2020 import ANSWERS
from brainpro_core.template import OLD_NAMES, SITES

SEED = """FP1 FPZ FP2 AF3 AF4 F7 F5 F3 F1 FZ F2 F4 F6 F8 FT7 FC5 FC3 FC1 FCZ FC2 FC4 FC6 FT8 T7 C5
C3 C1 CZ C2 C4 C6 T8 TP7 CP5 CP3 CP1 CPZ CP2 CP4 CP6 TP8 P7 P5 P3 P1 PZ P2 P4 P6 P8 PO7 PO5 PO3 POZ
PO4 PO6 PO8 CB1 O1 OZ O2 CB2"""
FACED = """Fp1 Fp2 Fz F3 F4 F7 F8 FC1 FC2 FC5 FC6 Cz C3 C4 T7 T8 CP1 CP2 CP5 CP6 Pz P3 P4 P7 P8 PO3
PO4 Oz O1 O2 A2 A1"""
GRAZ = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz"
SHU = """Fp1 Fp2 Fz F3 F4 F7 F8 FC1 FC2 FC5 FC6 Cz C3 C4 T3 T4 A1 A2 CP1 CP2 CP5 CP6 Pz P3 P4 T5 T6
PO3 PO4 Oz O1 O2"""
MUMTAZ = "Fp1 F3 C3 P3 O1 F7 T3 T5 Fz Fp2 F4 C4 P4 O2 F8 T4 T6 Cz Pz"
ACTICAP = """Fp1 Fp2 F7 F3 Fz F4 F8 FC5 FC1 FC2 FC6 T7 C3 Cz C4 T8 TP9 CP5 CP1 CP2 CP6 TP10 P7 P3 Pz
P4 P8 PO9 O1 Oz O2 PO10"""
BCIC = f"""{ACTICAP} AF7 AF3 AF4 AF8 F5 F1 F2 F6 FT9 FT7 FC3 FC4 FT8 FT10 C5 C1 C2 C6 TP7 CP3 CPz
CP4 TP8 P5 P1 P2 P6 PO7 PO3 POz PO4 PO8"""
ATTEN = """FP1 AFF5 AFz F1 FC5 FC1 T7 C3 Cz CP5 CP1 P7 P3 Pz POz O1 FP2 AFF6 F2 FC2 FC6 C4 T8 CP2
CP6 P4 P8 O2"""
# A CNT file names its channels, so a few stand for the 66, which keeps hours of signal small.
FEW = "FP1 FC4 CZ CB1 M1 VEO"
SEED_V = {
    1: """30-102:4 132-228:1 287-524:3 555-742:2 773-920:0 982-1240:4 1271-1568:1 1628-1697:3
    1730-1994:2 2025-2166:0 2227-2401:4 2435-2607:1 2667-2901:3 2932-3172:2 3204-3359:0""",
    2: """30-267:2 299-488:1 548-614:3 646-773:0 836-967:4 1000-1059:4 1091-1331:0 1392-1622:3
    1657-1777:2 1809-1908:1 1966-2153:3 2186-2302:4 2333-2428:1 2490-2709:2 2741-2817:0""",
    3: """30-321:2 353-418:1 478-643:3 674-764:0 825-877:4 908-1147:4 1200-1284:0 1346-1418:3
    1451-1679:2 1711-1996:1 2055-2275:3 2307-2425:4 2457-2664:1 2726-2857:2 2888-3066:0""",
}
SEED_VII = "02436634200243663420635211253663521125360145665410014566541043510015344351001534"


def key_of(path):
    """A file's name, with its folder where names repeat."""
    *folders, name = PurePosixPath(path).parts
    return "/".join([*folders[-1:], name]) if name.startswith(("Data_Sample", "gonogo")) else name


def planted(file, names, times):
    """(channel, time) in µV."""
    spelled = [OLD_NAMES.get(name, name).lower() for name in names]
    hz = np.array([[6 + zlib.crc32(name.encode()) % 2400 / 100] for name in spelled])
    turns = np.array([[zlib.crc32(f"{key_of(file)}{name}".encode()) / 2**32] for name in spelled])
    return 20 * np.sin(2 * np.pi * ((hz * times + turns) % 1).astype(np.float32))


def signal(file, names, seconds, sfreq):
    return planted(file, names.split(), np.arange(round(seconds * sfreq)) / sfreq)


def trials(file, names, count, samples, sfreq):
    """(trial, channel, time)"""
    whole = signal(file, names, count * samples / sfreq, sfreq)
    return whole.reshape(len(whole), count, samples).swapaxes(0, 1)


def sites_named(names):
    spelled = {OLD_NAMES.get(name, name).lower() for name in names.split()}
    return [site for site in SITES if site.lower() in spelled]


def error_of(project, row, names, average=False):
    """The largest departure in µV from the planted signal, in the middle half of a window."""
    window, sites = project.read(row), sites_named(names)
    found = np.array([window[site] for site in sites])
    times = row["onset"] + np.arange(found.shape[1]) / 200
    expected = planted(row["recording"], sites, times)
    error = found - expected + (expected.mean(0) if average else 0)
    middle = error[:, len(times) // 4 : -len(times) // 4]
    # Near the end of a part the high-pass has not settled, which leaves a slow curve.
    slow = np.polynomial.legendre.legvander(np.linspace(-1, 1, middle.shape[1]), 3)
    return np.abs(middle - middle @ slow @ np.linalg.pinv(slow)).max()


def at(root, path):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    return root / path


def zipped(archive, folder):
    with zipfile.ZipFile(archive, "w") as opened:
        for file in sorted(folder.rglob("*")):
            opened.write(file, file.relative_to(folder))


def cells(items):
    array = np.empty(len(items), object)
    array[:] = items
    return array


def faced(root, subjects, names=FACED):
    classes = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 6, 6, 7, 7, 7, 8, 8, 8]
    truth = {}
    for name in (f"sub{subject:03}.pkl" for subject in subjects):
        array = trials(name, names, 28, 7500, 250).astype(np.float16)
        at(root, f"Processed_data/{name}").write_bytes(pickle.dumps(array, 4))
        truth[name] = [(30 * clip, 30, label) for clip, label in enumerate(classes)]
    return truth


def seed_v(root, subjects, sessions=(1, 2, 3)):
    truth = {}
    for subject, session in ((each, session) for each in subjects for session in sessions):
        name = f"{subject}_{session}_20180411.cnt"
        table = [
            list(map(int, each.replace(":", "-").split("-"))) for each in SEED_V[session].split()
        ]
        values = signal(name, FEW, table[-1][1] + 5, 100)
        writers.neuroscan(at(root, f"EEG_raw/{name}"), values, FEW.split(), 100)
        truth[name] = [(start, end - start, label) for start, end, label in table]
        if (subject, session) == (7, 1):
            twin = at(root, "EEG_raw/7_1_20180411_repaired.cnt")
            writers.neuroscan(twin, values[[0, 2, 3]], ["FP1", "CZ", "CB1"], 100)
    return truth


def seed_vii_raw(root, subject, session, start=None):
    """With the `start` of the recording, its triggers are useless and a log has their times."""
    name = f"{subject}_20221015_{session}.cnt"
    table = [(2.5 + 6 * n, 2.5 + n % 2, int(SEED_VII[20 * session - 20 + n])) for n in range(20)]
    marks = [(t, 0, code) for on, span, _ in table for t, code in ((on, "1"), (on + span, "2"))]
    if start:
        began = datetime.fromisoformat(f"2022-10-15 {start}")
        rows = [f"{code},{began + timedelta(seconds=t):%F %T.%f}\n" for t, _, code in marks]
        at(root, f"save_info/{name[:-4]}_trigger_info.csv").write_text("".join(rows))
        marks = marks[3:]
    values = signal(name, FEW, 122, 1000)
    writers.neuroscan(at(root, f"EEG_raw/{name}"), values, FEW.split(), 1000, marks)
    return {name: table}


def seed_vii_mat(root, subject, folder="EEG_preprocessed", prefix=""):
    films = trials(name := f"{subject}.mat", SEED, 80, 400, 200)
    in_text_order = dict(sorted((f"{prefix}{n + 1}", film) for n, film in enumerate(films)))
    savemat(at(root, f"{folder}/{name}"), in_text_order)
    return {name: [(2 * n, 2, int(label)) for n, label in enumerate(SEED_VII)]}


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def bci_iv_2a(root, subjects, per_run=4, names=f"{GRAZ} EOG1 EOG2 EOG3"):
    truth = {}
    for name in (f"A{subject:02}{session}.mat" for subject in subjects for session in "TE"):
        lengths = [5] * (1 if name == "A04T.mat" else 3) + [7 * per_run] * 6
        whole = signal(name, names, sum(lengths), 250)
        runs, onset, truth[name] = [], 0, []
        for seconds in lengths:
            starts = 7 * np.arange(seconds // 7)
            labels = (np.arange(len(starts)) + len(runs)) % 4
            run = {"X": whole[:, 250 * onset : 250 * (onset + seconds)].T, "fs": 250}
            runs.append(run | {"trial": 250 * starts[:, None] + 1, "y": labels[:, None] + 1})
            truth[name] += [(onset + s + 2, 4, y) for s, y in zip(starts, labels, strict=True)]
            onset += seconds
        savemat(at(root, name), {"data": cells(runs)})
    return truth


def shu(root, subjects, sessions=(1, 2)):
    truth = {}
    for subject, session in ((each, session) for each in subjects for session in sessions):
        name = f"sub-{subject:03}_ses-{session:02}_task_motorimagery_eeg.mat"
        labels = np.roll([0, 1, 1, 0, 1], subject)
        content = {"data": trials(name, SHU, 5, 1000, 250), "labels": labels[None] + 1}
        savemat(at(root, f"mat/{name}"), content)
        truth[name] = [(4 * n, 4, label) for n, label in enumerate(labels)]
    return truth


def mumtaz(root, healthy=range(1, 31), depressed=range(1, 35)):
    absent = {"EC": "H S12,H S18,MDD S4,MDD S8,MDD S12,MDD S16", "EO": "H S25,MDD S7,MDD S8"}
    copies = {"H S30": "H S27", "MDD S34": "MDD S33"}
    labels = [f"EEG {name}-LE" for name in MUMTAZ.split()] + ["EEG A2-A1", "EEG 23A-23R"]
    truth = {}
    for person in [f"H S{n}" for n in healthy] + [f"MDD S{n}" for n in depressed]:
        for state in (
            s for s in ("EC", "EO", "TASK") if person not in absent.get(s, "").split(",")
        ):
            names = [f"{person}{'  ' if person == 'MDD S11' else ' '}{state}.edf"]
            if names == ["H S15 EO.edf"]:
                names = ["6921143_H S15 EO.edf", "6921959_H S15 EO.edf"]
            original = names[0].replace(person, copies.get(person, person))
            values = signal(original, f"{MUMTAZ} A2 23A", 14, 256)
            for name in names:
                writers.edf(at(root, name), values, labels, 256)
                truth[name] = [(0, 12, int(person[0] == "M"))]
    return truth


def bcic2020(root, subjects, training=50, validation=10, names=BCIC):
    truth, root = {}, root / "Track#3 Imagined speech classification"
    for subject in subjects:
        name, answers = f"Data_Sample{subject:02}.mat", np.array([*ANSWERS[subject - 1]], int) - 1
        for folder, count in {"Training": training, "Validation": validation, "Test": 50}.items():
            rng = np.random.default_rng([subject, count])
            labels = answers if folder == "Test" else rng.permutation(np.arange(count) % 5)
            path = at(root, f"{folder} set/{name}")
            x = trials(path, names, count, 795, 256).T
            if folder == "Test":
                fields = {"x": x, "fs": [[256.0]], "clab": names.split(), "y": np.zeros((5, 50))}
                writers.mat73(path, **{f"epo_test/{key}": each for key, each in fields.items()})
            else:
                fields = {"x": x, "y": np.eye(5)[labels].T, "fs": 256, "clab": cells(names.split())}
                struct = "epo_train" if folder == "Training" else "epo_validation"
                savemat(path, {struct: fields, "mnt": {"pos_3d": np.ones((3, 64))}})
            truth[key_of(path)] = [(n * 795 / 256, 795 / 256, y) for n, y in enumerate(labels)]
    rows = [[None, *(c for each in ANSWERS for c in (n + 1, int(each[n])))] for n in range(50)]
    workbook(root / "Test set/Track3_Answer Sheet_Test.xlsx", [["Answers"], ["-"], ["-"], *rows])
    return truth


def blinks(times):
    return 150 * np.exp(-(((times % 3.7 - 1) / 0.08) ** 2))


def atten(root, subjects, runs=(1, 2, 3), names=ATTEN, sfreq=200):
    """Blinks reach the first electrodes, and the eye channels."""
    starts, truth = 5 + 62 * np.arange(6), {}
    marks = [(start, 48) for start in starts]
    marks += [(start + 2 + 2 * n, 16 << n % 2) for start in starts for n in range(20)]
    for subject, run in ((each, run) for each in subjects for run in runs):
        name = f"VP{subject:03}/gonogo{run}.vhdr"
        values = signal(name, f"{names} HEOG VEOG", 380, sfreq)
        reach = np.append(0.4 ** np.arange(len(values) - 2), [0.5, 2])
        pybv.write_brainvision(
            data=1e-6 * (values + reach[:, None] * blinks(np.arange(380 * sfreq) / sfreq)),
            sfreq=sfreq,
            ch_names=[*names.split(), "HEOG", "VEOG"],
            fname_base=f"gonogo{run}",
            folder_out=root / f"VP{subject:03}",
            events=np.array(sorted((sfreq * onset, code) for onset, code in marks)),
        )
        periods = [(start, 20, 1) for start in starts] + [(s - 20, 20, 0) for s in starts[1:]]
        truth[name] = sorted([*periods, (starts[-1] + 40, 20, 0)])
    return truth
