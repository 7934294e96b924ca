"""A project over time: what a change costs, which models are kept, and what can be freed."""

import json
import re
import shutil
from html import unescape

import polars as pl
import pytest
from ruamel.yaml import YAML

from brainpro.artifacts.history import Evaluated, model_before, record_model
from brainpro.artifacts.latest import read_note
from brainpro.artifacts.locks import running
from brainpro.cli.clean import clean
from brainpro.cli.models import models
from brainpro.config.diff import why
from brainpro.errors import BrainProError
from support import Project, built_in, failures_of, noise

pytestmark = pytest.mark.slow
FINETUNING = {"epochs": 1, "batch_size": 16, "learning_rate": 3e-3, "seeds": [0]}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        project = Project(tmp_path_factory.mktemp("first"))
        project.train_in_this_process(patch)
        project.add_corpus()
        project.add_benchmark()
        project.configure("profiles/test", rows=["brainpro", "bandpower"], finetuning=FINETUNING)
        project.materialise()
        yield project


@pytest.fixture
def project(first_run, tmp_path):
    """A copy, with new paths, inodes and times."""
    return Project.at(
        shutil.copytree(first_run.folder, tmp_path / "copy", copy_function=shutil.copy)
    )


def results(project):
    folder = project.workspace.home / "results/test"
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def current_model(project):
    return read_note(project.workspace, "test", "pretrained_model").artifact


def cleaned(project, *named, finetuned=False, remove=True):
    return clean(project.workspace, project.folder, named, finetuned, remove)


def files_in(folder):
    return {file for file in folder.rglob("*") if file.is_file() and "locks" not in file.parts}


def comparison(project):
    found = re.search(r'(?s)id="before">(.*?)</section>', results(project)["report.html"].decode())
    return found and unescape(" ".join(re.sub(r"<[^>]+>", " ", found[1]).split()))


def settings_shown(project, heading):
    page = results(project)["report.html"].decode()
    found = re.search(rf"(?s)Settings of the {heading}</summary><pre>(.*?)</pre>", page)
    return YAML(typ="safe").load(unescape(found[1]))


def test_moving_and_touching_rebuild_nothing_and_leave_nothing_to_free(project):
    before = results(project)
    assert built_in(project.materialise()) == set()
    assert results(project) == before
    assert cleaned(project).startswith("Nothing to free")


def test_rate_costs_only_fine_tuning_and_changing_it_back_nothing(project):
    before = results(project)
    project.configure("profiles/test", finetuning=FINETUNING | {"learning_rate": 1e-3})
    changed = project.materialise()
    assert built_in(changed) == {"predictions/task", "tables", "report"}
    assert changed["tables"]["why"] == "finetuning.learning_rate: 0.003 → 0.001"
    assert (len(project.built("finetuned")), len(project.built("bandpower"))) == (2, 1)
    assert results(project)["predictions.parquet"] != before["predictions.parquet"]
    project.configure("profiles/test", finetuning=FINETUNING)
    assert built_in(project.materialise()) == set()
    assert results(project) == before


def test_launchpad_changes_one_run_and_refuses_what_the_profile_would(project):
    project.configure("profiles/test", benchmarks={"task": {"finetuning": {"seeds": 3}}})
    settings = {"pretraining": {"learning_rate": "2e-3"}, "finetuning": {"seeds": [1, 2]}}
    made = project.materialise(settings=settings | {"rows": ["brainpro"]})
    assert made["pretrained_model"]["why"] == "pretraining.learning_rate: 0.001 → 0.002"
    assert set(project.saved().select("model", "seed").rows()) == {("brainpro", 1), ("brainpro", 2)}
    assert "finetuning.seeds: [0] → [1, 2]" in made["tables"]["why"]
    assert 'rows: ["bandpower", "brainpro"] → ["brainpro"]' in made["tables"]["why"]
    assert "task, sound, brainpro also differs in this: finetuning.seeds" in comparison(project)
    assert "Model tiny, paper recipe." in results(project)["report.html"].decode()

    project.configure("benchmarks/task", filter={"high": 40})
    project.materialise(only=["report"])  # under the profile's settings, which made none of it
    assert settings_shown(project, "pretraining")["learning_rate"] == 0.002
    (row,) = settings_shown(project, "benchmarks")["task"]["rows"].values()
    assert (row["finetuning"]["seeds"], row["finetuning"]["epochs"]) == ([1, 2], 1)
    assert settings_shown(project, "datasets")["exam"]["task"]["filter"]["high"] == 75
    assert "The profile has other settings now" in results(project)["report.html"].decode()

    project.configure("datasets/exam", scale=2)
    refused = failures_of(project.execute(only=["montage/exam", "report"]))
    assert "windows/exam is out of date" in refused["report"]

    refused = failures_of(project.execute(settings={"finetuning": {"dropout": 2}}))
    assert "finetuning:\n  dropout: Input should be less than 1" in refused["raw__lab"]


def test_report_compares_with_the_model_before_which_is_kept_with_its_corpus(project):
    first, before = current_model(project), results(project)
    score = pl.read_parquet(before["results.parquet"]).filter(model="brainpro")["value"][0]
    assert comparison(project) is None
    project.record("lab/4_1.edf", noise(4))
    preprocessing = {"windows": {"seconds": 1}, "filter": {"low": 1}}
    project.configure("profiles/test", preprocessing=preprocessing)
    project.materialise(only=[f"{s}/lab" for s in ("raw", "montage", "filtered", "windows")])
    assert "corpus is out of date" in failures_of(project.execute(only=["report"]))["report"]
    made = project.materialise("pretrain")
    assert "preprocessing.filter.low: 0.1 → 1.0" in made["pretrained_model"]["why"]
    assert (
        "predictions/task is out of date" in failures_of(project.execute(only=["tables"]))["tables"]
    )
    project.materialise()

    assert "Freed" in cleaned(project)
    text = comparison(project)
    assert f"Model {first} {current_model(project)}" in text
    assert "Recordings of lab 3 4" in text
    assert f"task, sound, brainpro {score:.3f} " in text
    assert "windows of lab: 16 → 24" in text
    corpus = project.workspace.open(project.workspace.open(first).inputs["corpus"])
    for row in pl.read_parquet(corpus.path / "index.parquet").to_dicts():
        assert project.read(row).keys() == {"C3", "Cz", "C4"}
    assert len(project.built("filtered/lab/recordings")) == 4
    assert built_in(project.materialise()) == set()

    (project.lab / "4_1.edf").unlink()
    project.configure("profiles/test", preprocessing={"windows": {"seconds": 1}})
    project.materialise()
    assert (current_model(project), results(project)) == (first, before)


def test_model_before_is_the_one_that_was_replaced_and_no_abandoned_one(project):
    workspace, tables = project.workspace, read_note(project.workspace, "test", "tables").artifact
    # Any whole artifacts will do as models.
    first, experiment, second = (
        read_note(workspace, "test", asset).artifact
        for asset in ("pretrained_model", "corpus", "report")
    )

    def replaced_by(model):
        record_model(workspace, "test", Evaluated(model, tables))
        before = model_before(workspace, "test", model)
        return before and before.model

    models = [experiment, first, second, second, experiment]
    assert [*map(replaced_by, models)] == [first, None, first, first, second]

    # As 0.6.0 left it after going back to the first.
    history = {
        "format_version": 1,
        "models": [{"model": m, "tables": tables} for m in (first, experiment)],
    }
    (workspace.home / "history/test.json").write_text(json.dumps(history))
    assert replaced_by(second) == first


def test_why_names_sections_though_the_earlier_result_is_gone(project):
    made = project.workspace.open(current_model(project))
    gone = f"pretrained/{'0' * 20}"
    assert (
        why(project.workspace, gone, made)
        == "a stored result fits, after: a change in pretraining, model or corpus"
    )


def test_users_work_outlasts_a_rerun_retraining_and_cleaning(project):
    project.configure("profiles/test", rows=["brainpro"], decoders=True)
    project.results()
    decoder, model = project.decoder(), project.workspace.home / current_model(project)
    folder, (stored,) = decoder.parents[1], project.built("decoders")
    weights = (decoder / "model.safetensors").read_bytes()
    own = [
        decoder / "README.md",
        decoder / "decoder.onnx",
        folder / "results.tex",
        folder / "notes.md",
    ]
    own += [model / "README.md", stored / "mine.txt"]
    for file in own:
        file.write_text("mine")
    project.results()
    assert {file.read_text() for file in own} == {"mine"}
    assert project.built("pretrained") == {model}

    project.configure("profiles/test", finetuning=FINETUNING | {"learning_rate": 1e-5})
    project.materialise()
    kept = folder / "kept/decoders/task/1"
    assert (kept / "model.safetensors").read_bytes() == weights
    assert (decoder / "model.safetensors").read_bytes() != weights
    assert not (decoder / "decoder.onnx").exists()
    assert "A decoder for task" in (decoder / "README.md").read_text()
    assert "tabular" in (folder / "results.tex").read_text()

    assert f"made or changed, in {kept}" in cleaned(project, str(stored))
    assert {file.name for file in kept.iterdir() if file.is_file()} == {"README.md", "decoder.onnx"}
    found = [f for f in files_in(project.workspace.home) if f.read_bytes() == b"mine"]
    assert sorted(each.name for each in found) == sorted(each.name for each in own)
    assert folder / "notes.md" in found


def test_participant_who_withdraws(project):
    first, home = current_model(project), project.workspace.home
    shard = home / project.index().filter(subject="2")["shard"][0]
    (project.lab / "2_1.edf").unlink()
    assert project.materialise()["windows/lab"]["why"] == "removed 2_1.edf"
    assert "2" not in project.index()["subject"]

    saw = json.loads(project.command("models --subject sub-02 --dataset LAB --json"))
    assert [each["name"] for each in saw if each["name"].startswith("pretrained")] == [first]
    assert saw[1]["saw"] == [f"starts from {first}"]
    assert len(saw) == 2

    everything = files_in(project.folder)
    assert "Nothing was removed" in project.command("clean")
    assert files_in(project.folder) == everything
    assert "Kept: 2 earlier" in project.command("clean --yes")
    assert not shard.exists()
    assert all(len(project.built(f"{s}/lab/recordings")) == 2 for s in ("montage", "filtered"))
    assert all(project.workspace.find(each["name"]) for each in saw)

    assert "Freed" in project.command(f"clean {first[-20:-12]} --finetuned --yes")
    assert "has seen 2" in project.command("models --subject 2 --dataset lab")
    assert (len(project.built("pretrained")), len(project.built("corpus"))) == (1, 1)
    assert built_in(project.materialise()) == {"report"}
    assert comparison(project) is None


@pytest.mark.parametrize(
    ("subject", "how"), [("1", "trained on"), ("3", "validated on"), ("4", "only tested on")]
)
def test_fitted_models_say_how_they_met_a_person(project, subject, how):
    found = models(project.workspace, False, subject, "exam")
    assert {each["name"].split("/")[0] for each in found} == {"finetuned", "bandpower"}
    for each in found:  # band power chooses nothing, so it trains on the validation people
        own = how.replace("validated", "trained") if "bandpower" in each["name"] else how
        assert each["saw"] == [f"{own} {subject} of exam"]
    with pytest.raises(BrainProError, match="There are: exam, lab"):
        models(project.workspace, False, subject, "exma")


def test_clean_spares_raw_files_wherever_they_lie_and_models_however_damaged(project):
    home, model = project.workspace.home, current_model(project)
    own = ["raw/lab/1_1.edf", f"raw/lab/{'a' * 20}/2.edf", f"downloads/{'b' * 20}/manifest.json"]
    own += [
        f"pretrained/.{'c' * 20}.damaged-1/model.json",
        f"checkpoints/pretrained/{'d' * 20}/step",
    ]
    scraps = [
        f"pretrained/.{'e' * 20}.partial/x",
        f"windows/lab/recordings/.{'f' * 20}.damaged-1/x",
    ]
    for name in (*own, *scraps):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("{}")
    (home / model / "manifest.json").write_text("")
    (home / f"windows/lab/.{'0' * 20}.partial").symlink_to(project.lab)
    before = files_in(project.folder)
    cleaned(project)
    assert before - files_in(project.folder) == {home / name for name in scraps}
    with pytest.raises(BrainProError, match="No model is called corpus"):
        cleaned(project, "corpus")


def test_clean_waits_for_nobody_and_takes_nothing_from_a_run(project):
    with running(project.workspace, "some-run"), pytest.raises(BrainProError, match="A run is at"):
        cleaned(project)
    (project.workspace.home / f"pretrained/.{'e' * 20}.partial").mkdir()
    with project.workspace.lock("e" * 20, ""), pytest.raises(BrainProError, match="A job is"):
        cleaned(project)


def test_dataset_that_no_profile_has_is_freed_and_an_unknown_profiles_is_not(project):
    project.record("more/1_1.edf", noise(7))
    shutil.copy(project.lab / "1_1.edf", project.lab / "1_2.edf")
    project.configure("datasets/more", extends="lab", folder="more")
    project.configure("datasets/lab", max_loss=0.5)
    project.configure("profiles/test", grow_corpus=True)
    project.materialise("prepare")
    (project.folder / "configs/datasets/more.yaml").unlink()
    profile = project.folder / "configs/profiles/test.yaml"
    profile.rename(profile.with_suffix(".off"))
    assert "Kept: all of profile test" in cleaned(project)
    assert project.built("windows/more")
    profile.with_suffix(".off").rename(profile)
    cleaned(project)
    assert not project.built("windows/more")
    assert built_in(project.materialise("prepare")) == set()  # the copy is still known as one


def test_deleting_files_is_enough_for_clean_and_a_missing_folder_is_not(project):
    project.lab.rename(project.folder / "unmounted")
    assert cleaned(project).startswith("Nothing to free")
    (project.folder / "unmounted").rename(project.lab)
    (project.lab / "2_1.edf").unlink()
    assert "The files have gone of 2_1.edf in lab" in cleaned(project)
    stages = ("montage", "filtered", "windows")
    assert [len(project.built(f"{each}/lab/recordings")) for each in stages] == [2, 2, 2]

    project.record("lab/3_1.edf", noise(33))  # the id goes to someone else
    project.materialise("prepare")
    cleaned(project)
    assert [len(project.built(f"{each}/lab/recordings")) for each in stages] == [2, 2, 2]


def test_profile_of_the_same_name_in_another_project_frees_nothing(project, tmp_path):
    other = Project(tmp_path / "other")
    assert "Nothing to free" in clean(project.workspace, other.folder, [], False, True)


def test_model_that_saw_a_copy_under_another_id_is_listed(project):
    (project.folder / "clinic").mkdir()
    shutil.copy(project.lab / "3_1.edf", project.folder / "clinic/41_1.edf")
    project.configure("datasets/clinic", extends="lab", folder="clinic")
    project.configure("profiles/test", grow_corpus=True)
    project.materialise("pretrain")
    saw = {each["name"]: each["saw"] for each in models(project.workspace, False, "3", "lab")}
    assert saw[current_model(project)][0].endswith("on 41 of clinic")


def test_known_leak_stops_pretraining_however_it_is_started(project):
    shutil.copy(project.folder / "exam/4_calm.edf", project.lab / "9_1.edf")
    assert not project.execute().success
    for result in (project.execute(only=["pretrained_model"]), project.execute("pretrain")):
        assert "holds people who are tested" in failures_of(result)["pretrained_model"]
    assert len(project.built("pretrained")) == 1


def test_damaged_memory_of_checksums_costs_only_reading_the_files(project):
    (project.workspace.home / "digests/lab.json").write_text('{"a')
    assert built_in(project.materialise("prepare")) == set()
