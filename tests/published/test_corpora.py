"""Each shipped corpus, on a small generated release with a planted signal."""

import json

import numpy as np
import pytest
from scipy.io import savemat

import releases
import writers
from brainpro.config.plan import CORPUS
from brainpro.errors import BrainProError
from releases import ACTICAP, SEED, at, cells, error_of, signal, sites_named, trials

BIOSEMI = """Fp1 AF7 AF3 F1 F3 F5 F7 FT7 FC5 FC3 FC1 C1 C3 C5 T7 TP7 CP5 CP3 CP1 P1 P3 P5 P7 P9 PO7
PO3 O1 Iz Oz POz Pz CPz Fpz Fp2 AF8 AF4 AFz Fz F2 F4 F6 F8 FT8 FC6 FC4 FC2 FCz Cz C2 C4 C6 T8 TP8
CP6 CP4 CP2 P2 P4 P6 P8 P10 PO8 PO4 O2"""
OPENBMI = f"""{ACTICAP} FC3 FC4 C5 C1 C2 C6 CP3 CPz CP4 P1 P2 POz FT9 FTT9h TTP7h TP7 TPP9h FT10
FTT10h TPP8h TP8 TPP10h F9 F10 AF7 AF3 AF4 AF8 PO3 PO4"""
INVADERS = """Fp1 Fp2 AFz F7 F3 F4 F8 FC5 FC1 FC2 FC6 T7 C3 Cz C4 T8 CP5 CP1 CP2 CP6 P7 P3 Pz P4 P8
PO7 O1 Oz O2 PO8 PO9 PO10"""
CLINICAL = "FP1 FP2 F3 F4 C3 C4 P3 P4 O1 O2 F7 F8 T3 T4 T5 T6 FZ CZ PZ"
SIENA = """Fp1 F3 C3 P3 O1 F7 T3 T5 Fc1 Fc5 Cp1 Cp5 F9 Fz Cz Pz FP2 F4 C4 P4 O2 F8 T4 T6 Fc2 Fc6 Cp2
Cp6 F10"""
SECONDS = 6


def edf(root, path, names, sfreq, label="{}", extras=()):
    values = signal(path, " ".join([names, *"x" * len(extras)]), SECONDS, sfreq)
    writers.edf(at(root, path), values, [*map(label.format, names.split()), *extras], sfreq)
    return names


def cnt(root, path):
    values = signal(path, f"{SEED} M1 M2 VEO HEO", SECONDS, 1000)
    writers.neuroscan(at(root, path), values, f"{SEED} M1 M2 VEO HEO".split(), 1000)
    return SEED


def seed_mat(root, path):
    films = trials(path, SEED, 12, 100 * SECONDS, 200)
    savemat(at(root, path), dict(sorted((f"ww_eeg{n + 1}", film) for n, film in enumerate(films))))
    savemat(at(root, "Preprocessed_EEG/label.mat"), {"label": np.ones(15)})
    savemat(at(root, "ExtractedFeatures/1_20131027.mat"), {"de_LDS1": np.ones((62, 9, 5))})
    return SEED


def biosemi(root, path):
    extras = ["M1", "M2", "NAS", "LVEOG", "RVEOG", "LHEOG", "RHEOG", "NFpz"]
    values = signal(path, " ".join([BIOSEMI, *extras]), SECONDS, 256).astype(float) + 12_000
    status = np.zeros(256 * SECONDS)
    writers.bdf_with_status(at(root, path), values, [*BIOSEMI.split(), *extras], 256, status)
    return BIOSEMI


def emobrain(root, path):
    at(root, f"{path}.mrk").write_text("TL02")
    unusable = ["Fp1", "Fpz", "Fp2", "AF7", "AFz", "AF8", "F5", "F6", "F7", "F8"]
    return " ".join(name for name in biosemi(root, path).split() if name not in unusable)


def grasp_and_lift(root, path, counts_per_microvolt=10):
    counts = np.rint(counts_per_microvolt * signal(path, ACTICAP, SECONDS, 500)).astype(int)
    rows = [f"subj1_series9_{n},{','.join(map(str, row))}" for n, row in enumerate(counts.T)]
    at(root, path).write_text("\n".join([f"id,{','.join(ACTICAP.split())}", *rows]))
    at(root, path.replace("_data", "_events")).write_text("id,HandStart\nsubj1_series9_0,0")
    return ACTICAP


def openbmi(root, path):
    test, train = trials(path, OPENBMI, 2, 1000 * SECONDS, 1000)
    shared = {"chan": cells(OPENBMI.split()), "fs": 1000, "EMG": np.ones((9, 4))}
    content = {"EEG_MI_train": shared | {"x": train.T}, "EEG_MI_test": shared | {"x": test.T}}
    savemat(at(root, path), dict(sorted(content.items())))
    return OPENBMI


def tuh(root, path):
    ending = "LE" if "_le/" in path else "REF"
    extras = [f"EEG {name}-{ending}" for name in ("A1", "A2", "T1", "26", "EKG1", "ROC")]
    return edf(root, path, CLINICAL, 250, f"EEG {{}}-{ending}", [*extras, "IBI", "SUPPR"])


def siena(root, path):
    edf(root, path, SIENA, 512, "EEG {}", ["EKG EKG", "SPO2", "HR", "1", "2", "MK"])
    is_bad = ("Fc", "Cp", "F9", "F10", "Pz") if "PN10" in path else ()
    return " ".join(
        name for name in SIENA.replace("FP2", "Fp2").split() if not name.startswith(is_bad)
    )


def bi2015a(root, path):
    values = signal(path, INVADERS, SECONDS, 512)
    times = np.arange(values.shape[1]) / 512
    folder = root.with_name("unzipped")
    savemat(at(folder, path), {"DATA": np.vstack([times, values, times > 1, times > 2]).T})
    savemat(at(folder, "subject_07_rest_01.mat"), {"DATA": np.ones((9, 35))})
    releases.zipped(at(root, "subject_07_mat.zip"), folder)
    at(root, "subject_07_csv.zip").write_text("another edition")
    return INVADERS


def spis(root, path, factor=1):
    rows = factor * signal(path, f"{BIOSEMI} a b c d", SECONDS, 256)
    if "EO" in path:
        writers.mat73(at(root, path), dataRest=rows)
    else:
        savemat(at(root, path), {"dataRest": rows})
    return BIOSEMI


def high_gamma(root, path):
    return edf(root, path, "Fp1 FFC5h C3 CCP3h Cz", 500, "EEG {}", ["EOG EOGh", "EMG EMG_RH"])


def music(root, path, mains="n/a"):
    at(root, "participants.tsv").write_text("participant_id\tage\nsub-01\t30\nsub-02\t31\n")
    at(root, path.replace(".edf", ".json")).write_text(json.dumps({"PowerLineFrequency": mains}))
    at(root, path.replace("eeg.edf", "events.tsv")).write_text("")  # which a corpus does not need
    at(root, "stimuli/001.mp3").write_text("music")
    return edf(root, path, CLINICAL, 1000, extras=["GSR", "ECG", "VA1", "VA2", "VAtarg"])


GIGADB = "s3.ap-northeast-1.wasabisys.com/gigadb-datasets/live/pub/10.5524/100001_101000/100542"
GIN = "web.gin.g-node.org/robintibor/high-gamma-dataset/raw/master/data"
GITHUB = "raw.githubusercontent.com/mastaneht/SPIS-Resting-State-Dataset/HEAD"
OPENNEURO, TEXAS = "s3 s3.amazonaws.com/openneuro.org", "dataverse dataverse.tdl.org/10.18738/T8"
SIENA_HOST = "sha256sums physionet.org/files/siena-scalp-eeg/1.0.0"
PATIENT = "aaaaaaab/s002_2003/{}/aaaaaaab_s002_t001.edf"
# The dataset, its process and mains, a file and whose it is, its writer, and the host if any.
CORPORA = [
    ("seed affective 50", "SEED_EEG/SEED_RAW_EEG/10_2.cnt", "10", cnt, ""),
    ("seed affective 50", "Preprocessed_EEG/2_20140404.mat", "2", seed_mat, ""),
    ("seed-iv affective 50", "eeg_raw_data/3/11_20151011.mat", "11", seed_mat, ""),
    ("seed-fra affective 50", "French/01-EEG-raw/8_1.cnt", "8", cnt, ""),
    ("seed-ger affective 50", "German/01-EEG-raw/4_3.cnt", "4", cnt, ""),
    ("emobrain affective 50", "Data/EEG/Part2_IAPS_SES3_EEG_fNIRS_08082006.bdf", "2", emobrain, ""),
    ("grasp-and-lift motor 50", "test/subj1_series9_data.csv", "1", grasp_and_lift, ""),
    ("openbmi motor 60", "session2/s7/sess02_subj07_EEG_MI.mat", "07", openbmi, f"plain {GIGADB}"),
    ("high-gamma motor 50", "test/12.edf", "12", high_gamma, f"plain {GIN}"),
    (
        "high-gamma motor 50",
        "test/12.edf",
        "12",
        high_gamma,
        "plain data.nemar.org/nm000172/v1.0.3/sourcedata",
    ),
    ("trujillo-2017 other 60", "EEG_Cat_Study4_Resting_S22.bdf", "22", biosemi, f"{TEXAS}/EG0LJI"),
    ("trujillo-2020 other 60", "EEG_Cat_Study4_II_RBII_S3.bdf", "3", biosemi, f"{TEXAS}/SS2NHB"),
    ("tuep other 60", f"00_epilepsy/{PATIENT.format('02_tcp_le')}", "aaaaaaab", tuh, ""),
    ("tusz other 60", f"edf/dev/{PATIENT.format('01_tcp_ar')}", "aaaaaaab", tuh, ""),
    ("tusl other 60", f"edf/{PATIENT.format('03_tcp_ar_a')}", "aaaaaaab", tuh, ""),
    ("siena other 50", "PN00/PN00-1.edf", "00", siena, SIENA_HOST),
    ("siena other 50", "PN10/PN10-4.5.6.edf", "10", siena, SIENA_HOST),
    (
        "bi2015a other 50",
        "subject_07_session_02.mat",
        "07",
        bi2015a,
        "zenodo zenodo.org/api/records/3266930",
    ),
    ("spis other 50", "Pre-SART EEG/S02_restingPre_EC.mat", "02", spis, f"plain {GITHUB}"),
    ("spis other 50", "Pre-SART EEG/S11_restingPre_EO.mat", "11", spis, f"plain {GITHUB}"),
    (
        "ds002721 affective 50",
        "sub-01/eeg/sub-01_task-run2_eeg.edf",
        "01",
        music,
        f"{OPENNEURO}/ds002721",
    ),
    (
        "ds002721 other 50",
        "sub-01/eeg/sub-01_task-run6_eeg.edf",
        "01",
        music,
        f"{OPENNEURO}/ds002721",
    ),
    (
        "ds002722 affective 50",
        "sub-02/eeg/sub-02_task-run1_eeg.edf",
        "02",
        music,
        f"{OPENNEURO}/ds002722",
    ),
    (
        "ds002724 affective 50",
        "sub-01/ses-2/eeg/sub-01_ses-2_task-run1_eeg.edf",
        "01",
        music,
        f"{OPENNEURO}/ds002724",
    ),
]


def mains_used(project, name):
    (folder,) = project.built(f"filtered/{name}/recordings")
    return json.loads((folder / "manifest.json").read_text())["summary"]["mains"]


@pytest.mark.parametrize(("facts", "path", "subject", "write", "host"), CORPORA)
def test_corpus(project, server, tmp_path, facts, path, subject, write, host):
    name, process, mains = facts.split()
    names = write(tmp_path / "release" if host else project.supplied(name), path)
    if host:
        kind, address = host.split()
        getattr(server, kind)(address, tmp_path / "release")
    project.mirror(server.url)
    project.use(name)
    if host.startswith("plain"):  # which lists nothing, so ask for the one file
        project.use(name, select=project.plan.datasets[name].fields_of(path))
    index = project.index(name)
    assert index.select("subject", "process").unique().rows() == [(subject, process)]
    assert index["y_proc"][0] == ("affective", "motor", "other").index(process)
    assert mains_used(project, name) == int(mains)
    assert not project.ledger(name)["lost"].any()
    assert len(index) == {seed_mat: 36, openbmi: 12}.get(write, SECONDS)
    for row in index[[1, -2]].iter_rows(named=True):
        assert error_of(project, row, names) < 0.4
    assert len(project.read(row)) <= len(sites_named(names)) + 4  # rim electrodes, by position
    assert not [each for each in server.requests if "csv.zip" in each or "stimuli" in each]


@pytest.mark.parametrize(
    ("name", "path", "write", "factor"),
    [
        ("grasp-and-lift", "train/subj1_series1_data.csv", grasp_and_lift, 1),
        ("spis", "S02_restingPre_EC.mat", spis, 32),
        ("spis", "S02_restingPre_EC.mat", spis, 1000),
    ],
)
def test_an_unsure_unit_is_checked(project, name, path, write, factor):
    write(project.supplied(name), path, factor)
    project.use(name)
    with pytest.raises(BrainProError, match="its typical amplitude is"):
        project.windows(name)


def test_a_recording_in_two_tuh_corpora_is_trained_on_once(project):
    for name in ("tuep", "tusz"):
        tuh(project.supplied(name), PATIENT.format("01_tcp_ar"))
    project.use("tuep")
    project.configure("profiles/test", corpus=["tuep", "tusz"])
    assert project.corpus().summary["by_dataset"] == {"tuep": SECONDS}


def test_any_openneuro_id_is_a_dataset(project, server, tmp_path):
    for subject in ("01", "02"):
        music(tmp_path / "release", f"sub-{subject}/eeg/sub-{subject}_task-rest_eeg.edf", 60)
    server.s3("s3.amazonaws.com/openneuro.org/ds004242", tmp_path / "release")
    project.mirror(server.url)
    project.use("DS004242", select={"subject": 2})
    assert project.windows("ds004242")[CORPUS].summary["by_process"] == {"other": SECONDS}
    assert mains_used(project, "ds004242") == 60
    assert not [each for each in server.requests if "sub-01" in each]
    project.use("ds004242", process="motor")
    assert project.windows("ds004242")[CORPUS].summary["by_process"] == {"motor": 2 * SECONDS}
    project.use("ds000001")
    with pytest.raises(BrainProError, match=r"ds000001.*no files\. Check the id"):
        project.windows("ds000001")
