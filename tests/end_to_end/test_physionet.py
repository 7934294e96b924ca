"""The shortened physionet profile, on the real recordings."""

import json

import mne
import polars as pl
import pytest
import zarr

from support import REAL_DATA, Project, needs_real_data, scores_of

pytestmark = needs_real_data
PROFILE = "reference"
# Every model runs on the one fold of `reference`, and only band power on the five of `sound`.
REFERENCE = {"protocols": ["reference"], "finetuning": {"branches": ["other"]}}
CHANGES = {
    PROFILE: {"benchmarks": {"mental-arithmetic": REFERENCE}},
    "bandpower": {"rows": ["bandpower"]},
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    project, mirror = Project.at(tmp_path_factory.mktemp("physionet")), REAL_DATA / "mirror"
    for name, changes in CHANGES.items():
        project.configure(f"profiles/{name}", extends="physionet-quick", decoders=False, **changes)
        with project.fork("all", BRAINPRO_PROFILE=name, BRAINPRO_MIRROR=mirror) as run:
            assert "failed" not in run.finish()
    return project.workspace.home


def latest(home, asset):
    return json.loads((home / "latest" / PROFILE / f"{asset}.json").read_text())["artifact"]


def summary(folder):
    return json.loads((folder / "manifest.json").read_text())["summary"]


def test_mental_arithmetic_windows(home):
    index = pl.read_parquet(
        home / latest(home, "windows/eegmat")["mental-arithmetic"] / "index.parquet"
    )
    assert len(index) == 1080
    assert set(index.group_by("subject", "label").len()["len"]) == {15}
    clinical = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2"
    for shard in index["shard"].unique():
        array = zarr.open_array(home / shard, mode="r")
        assert (array.shape, " ".join(array.attrs["ch_names"])) == ((15, 19, 800), clinical)


def test_reference_split(home):
    saved = pl.read_parquet(home / "results" / PROFILE / "predictions.parquet")
    reference = saved.filter(protocol="reference", model="brainpro")
    assert sorted(set(reference["subject"])) == ["32", "33", "34", "35"]
    counts = summary(home / reference["run"][0])
    assert (counts["train"], counts["validation"], counts["test"]) == (840, 120, 120)


@pytest.mark.parametrize(
    ("protocol", "metric", "expected"),
    [
        ("reference", "balanced_accuracy", 0.833),
        ("reference", "auroc", 0.904),
        ("sound", "balanced_accuracy", 0.697),
        ("sound", "auroc", 0.752),
    ],
)
def test_band_power_matches_an_independent_computation(home, protocol, metric, expected):
    found = scores_of(home, "bandpower", metric)["mental-arithmetic", protocol, "bandpower"]
    assert found == pytest.approx(expected, abs=0.03)


def test_masked_patches_of_held_out_recordings_beat_zeros(home):
    model = summary(home / latest(home, "pretrained_model"))
    assert model["trained_branches"] == ["motor", "other"]
    assert model["held_out_masked_error"] < 0.8 * model["held_out_zero_fill_error"]


def test_motor_imagery_benchmark_and_a_128_hz_file(project):
    project.mirror(REAL_DATA / "mirror")
    project.use("physionet-mi", select={"subject": "1..5"})
    project.use("eegmmidb", select={"subject": 88, "run": 10})
    index = project.index("eegmmidb", "physionet-mi")
    assert set(index.group_by("recording").len()["len"]) == {15}
    for (name,), rows in index.group_by("recording"):
        file = REAL_DATA / "mirror/physionet.org/files/eegmmidb/1.0.0" / name
        cues = [each for each in mne.read_annotations(file) if each["description"] != "T0"]
        assert rows["onset"].to_list() == pytest.approx([each["onset"] for each in cues])
        hands = [{"T1": "left-fist", "T2": "right-fist"}[each["description"]] for each in cues]
        assert rows["label"].to_list() == hands
    assert len(project.index("eegmmidb")) > 100
    assert len(project.read(project.index("eegmmidb").row(0, named=True))) == 58
