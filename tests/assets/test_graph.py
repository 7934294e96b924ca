import os

import dagster as dg
import pytest

from brainpro.cli.run import JOBS
from brainpro_assets.graph import build_definitions
from support import built_in, failures_of, noise


def keys_of(job):
    return {key.to_user_string() for key in job.asset_layer.executable_asset_keys}


def verdicts_of(result):
    return {each.check_name: each for each in result.get_asset_check_evaluations()}


def test_asset_keys_of_each_job(project):
    project.add_benchmark()
    definitions = build_definitions(project.workspace, project.plan)
    lab, exam = (
        {f"{stage}/{name}" for stage in ("raw", "montage", "filtered", "windows")}
        for name in ("lab", "exam")
    )
    pretrain = lab | {"corpus", "pretrained_model"}
    everything = pretrain | exam | {"predictions/task", "tables", "report"}
    assert {job: keys_of(definitions.resolve_job_def(job)) for job in JOBS} == {
        "prepare": lab | exam,
        "pretrain": pretrain,
        "evaluate": everything,
        "all": everything,
    }


def test_loss_check_goes_by_the_datasets_share(project):
    project.add_corpus()
    (project.lab / "4_1.edf").touch()
    for max_loss, passes in ((0.25, True), (0.2, False)):
        project.configure("datasets/lab", max_loss=max_loss)
        job = build_definitions(project.workspace, project.plan).resolve_job_def("prepare")
        result = job.execute_in_process(raise_on_error=False)
        check = verdicts_of(result)["little_is_lost"]
        assert (check.passed, result.success) == (passes, passes)
        assert check.metadata["lost_share"].value == 0.25


def test_one_asset_can_be_materialised_alone(project):
    project.add_corpus()
    job = build_definitions(project.workspace, project.plan).resolve_job_def("prepare")

    def materialise(stage):
        selection = [dg.AssetKey([stage, "lab"])]
        return job.execute_in_process(asset_selection=selection, raise_on_error=False)

    (failure,) = materialise("montage").get_step_failure_events()
    assert "raw/lab has not been built" in failure.step_failure_data.user_failure_data.description
    assert materialise("raw").success
    (event,) = materialise("montage").get_asset_materialization_events()
    assert event.materialization.metadata["most_sites"].value == 3


def test_every_asset_is_described_and_grouped_by_stage(project):
    project.add_benchmark()
    specs = project.definitions().resolve_all_asset_specs()
    assert all(each.description for each in specs)
    stages = {"raw", "montage", "filtered", "windows", "pretraining", "evaluation"}
    assert {each.group_name for each in specs} == stages


def test_materialisations_show_what_was_made_and_why(project):
    project.add_corpus()
    first = project.materialise("prepare")
    assert {each["why"] for each in first.values()} == {"first build"}
    assert (first["montage/lab"]["subjects"], first["montage/lab"]["hours"]) == (3, 24 / 3600)
    assert first["windows/lab"]["the corpus: windows"] == 24
    assert "(data:image/png;base64,iVBOR" in first["montage/lab"]["electrode_map"]
    assert "(data:image/png;base64,iVBOR" in first["filtered/lab"]["the corpus: spectrum"]

    project.record("lab/4_1.edf", noise(4))
    grown = project.materialise("prepare")
    assert {each["why"] for each in grown.values()} == {"added 4_1.edf"}
    assert grown["filtered/lab"]["the corpus: recordings_built"] == 1

    project.configure(
        "profiles/test", preprocessing={"windows": {"seconds": 1}, "filter": {"low": 1}}
    )
    refiltered = project.materialise("prepare")
    assert built_in(refiltered) == {"filtered/lab", "windows/lab"}
    assert refiltered["windows/lab"]["why"] == "filter.low: 0.1 → 1.0"
    assert refiltered["raw/lab"]["why"] == "nothing changed"


def test_failed_check_blocks_an_asset_that_is_materialised_later(project):
    project.add_corpus()
    (project.lab / "3_1.edf").write_text("not EEG")
    assert not project.execute("prepare").success
    assert (
        "fails its check little_is_lost" in failures_of(project.execute(only=["corpus"]))["corpus"]
    )
    assert not project.built("corpus")


@pytest.mark.parametrize(
    ("gains", "band", "words", "blocks"),
    [
        ([1, 1, 1], {}, None, False),
        ([1, 1, 10], {}, "3_1.edf has 9", False),
        ([40, 40, 40], {}, "and EEG 1 to 200", False),
        ([0.06, 0.06, 0.06], {"low": 1, "high": 3}, "little of them is left", True),
    ],
)
def test_amplitude_check(project, gains, band, words, blocks):
    for subject, gain in enumerate(gains, start=1):
        project.record(f"lab/{subject}_1.edf", gain * noise(subject))
    windows = {"seconds": 1, "reject_uv": None}
    project.configure("profiles/test", preprocessing={"windows": windows, "filter": band})
    result = project.execute("prepare")
    check = verdicts_of(result)["amplitude_is_plausible"]
    assert (check.passed, result.success) == (words is None, not blocks)
    assert (words or "as large as scalp EEG") in check.description


def test_altered_shard_fails_its_check_stops_training_and_is_rebuilt(project):
    project.add_corpus()
    project.materialise(only=["raw/lab", "montage/lab", "filtered/lab", "windows/lab", "corpus"])
    shard = next(project.workspace.home.glob("windows/lab/recordings/*/*.zarr/c/0/0/0"))
    whole, before = shard.read_bytes(), shard.stat()
    shard.write_bytes(whole[1:] + b"x")
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))

    check = dg.AssetCheckKey(dg.AssetKey(["windows", "lab"]), "shards_are_whole")
    job = project.definitions().resolve_implicit_global_asset_job_def()
    alone = job.get_subset(asset_selection=set(), asset_check_selection={check})
    verdict = verdicts_of(alone.execute_in_process(raise_on_error=False))["shards_are_whole"]
    assert not verdict.passed
    assert "_1.edf of lab are missing or altered" in verdict.description
    failures = failures_of(project.execute(only=["pretrained_model"]))
    assert "missing or altered" in failures["pretrained_model"]

    mended = project.materialise(only=["windows/lab"])["windows/lab"]
    assert (mended["why"], shard.read_bytes()) == ("its files were missing or altered", whole)


@pytest.mark.parametrize(
    "text",
    [
        "folder: [",
        "{folder: lab, files: '{subject}.edf', process: motor}",
        "{folder: lab, files: '{subject}.edf', process: motr, mains: 50}",
        "extends: nothing",
    ],
)
def test_broken_dataset_is_named_and_takes_no_other_asset_away(project, text):
    project.add_corpus()
    project.add_benchmark()
    whole = keys_of(project.definitions().resolve_job_def("all"))
    (project.folder / "configs/datasets/exam.yaml").write_text(text)
    definitions = project.definitions()
    assert keys_of(definitions.resolve_job_def("all")) == whole
    assert (
        "exam.yaml" in definitions.resolve_assets_def(["raw", "exam"]).get_asset_spec().description
    )
    result = project.execute("prepare")
    assert "exam.yaml" in failures_of(result)["raw__exam"]
    assert len(result.get_asset_materialization_events()) == 4


def test_corpus_is_not_built_without_a_broken_dataset(project):
    project.add_corpus()
    project.materialise("prepare")
    project.configure("profiles/test", corpus=["lab", "other"], allow_partial=True)
    project.configure("datasets/other", folder="other")
    assert "other.yaml" in failures_of(project.execute(only=["corpus"]))["corpus"]
    assert not project.built("corpus")


def test_registered_folder_has_assets_but_joins_no_job(project):
    project.configure("datasets/lab-b", extends="lab")
    project.configure("datasets/lab_b", extends="lab")
    project.configure("datasets/lab copy", extends="lab")
    definitions = project.definitions()
    assert {"lab", "lab-b"} == {
        each.key.path[1]
        for each in definitions.resolve_all_asset_specs()
        if each.group_name == "raw"
    }
    dg.Definitions.validate_loadable(definitions)
    assert not any("lab-b" in key for key in keys_of(definitions.resolve_job_def("all")))
