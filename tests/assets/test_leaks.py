"""Leaks fail an asset check, before any pretraining."""

import shutil

import pytest

from brainpro.artifacts import describe_file
from brainpro.errors import BrainProError
from brainpro_assets.graph import build_definitions
from brainpro_core import SIZES, BrainPro
from support import noise


@pytest.fixture
def project(project, monkeypatch):
    project.train_in_this_process(monkeypatch)
    project.add_corpus()
    project.add_benchmark()
    project.configure("profiles/test", rows="bandpower")
    return project


def checked(project, job="all"):
    definitions = build_definitions(project.workspace, project.plan)
    result = definitions.resolve_job_def(job).execute_in_process(raise_on_error=False)
    (check,) = [
        c for c in result.get_asset_check_evaluations() if c.check_name == "no_leak_in_task"
    ]
    assert check.passed == result.success
    return check


def refused(project, job="all"):
    before, check = project.built("pretrained"), checked(project, job)
    assert not check.passed
    assert project.built("pretrained") == before
    assert not project.built("tables")
    return check.description


def test_renamed_copy_blocks_until_what_the_check_names_is_excluded(project):
    shutil.copy(project.folder / "exam/4_busy.edf", project.lab / "77_1.edf")
    project.record("lab/77_2.edf", noise(77))
    assert "exclude 77_1.edf, 77_2.edf in configs/datasets/lab.yaml" in refused(project)
    project.configure("datasets/lab", exclude=["77_1.edf", "77_2.edf"])
    assert checked(project).passed


def test_tested_person_blocks_the_pretrain_job_too(project):
    project.configure("profiles/test", corpus=["exam"])
    assert "subject 4 of exam. Leave them out with corpus.exam.select" in refused(
        project, "pretrain"
    )


def test_earlier_models_corpus_counts(project):
    shutil.copy(project.folder / "exam/4_busy.edf", project.lab / "77_1.edf")
    earlier = project.pretrained()
    (project.lab / "77_1.edf").unlink()
    project.configure("profiles/test", pretraining={"epochs": 1, "start_from": earlier.name})
    assert "subject 77 of lab" in refused(project)


@pytest.mark.slow
def test_overlapping_windows_block_even_a_within_subject_split(project):
    def record(step):
        events = [(step * number, 0, name) for number, name in enumerate("ab" * 3)]
        project.record("exam/9_cues.edf", noise(9), events=events)

    classes = {name: {"event": name} for name in "ab"}
    roles = {"train": "1..2", "validation": "3..4", "test": "5..6"}
    split = {role: {"event_number": each} for role, each in roles.items()}
    protocols = {"sound": split | {"within_subject": True}}
    project.configure(
        "benchmarks/task", select={"subject": 9}, classes=classes, protocols=protocols
    )
    record(step=0.9)
    assert "validation window at 1.8 s of 9_cues.edf overlaps a train window" in refused(project)
    record(step=1)
    assert checked(project).passed
    assert "(within-subject)" in (project.workspace.home / "results/test/report.html").read_text()


@pytest.mark.slow
def test_imported_model_is_held_to_what_is_stated_of_it(project):
    BrainPro(SIZES["tiny"]).save(project.folder / "gift")

    def state(**imported):
        recipe = {"epochs": 1, "start_from": "gift", "imported": imported}
        project.configure("profiles/test", pretraining=recipe)

    state(datasets=["seed", "exam"])
    assert "The imported model saw exam" in refused(project)
    state(datasets="seed", note="And private data.")
    said = "stated to have seen seed. Test data that it saw under another name cannot be ruled out."
    assert said in checked(project).description
    for name in ("results.md", "results.tex", "report.html"):
        assert (
            f"{said} And private data."
            in (project.workspace.home / "results/test" / name).read_text()
        )
    (project.folder / "gift/model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(BrainProError, match="not wholly fetched"):
        project.corpus()


def test_own_copy_of_a_dataset_that_an_imported_model_saw_is_known_by_its_checksums(project):
    BrainPro(SIZES["tiny"]).save(project.folder / "gift")
    download = {"url": "http://127.0.0.1:9/", "checksums": "public"}
    project.configure(
        "datasets/public", download=download, files="{subject}.edf", process="motor", mains=50
    )
    project.configure(
        "profiles/test", pretrained="gift", pretraining={"imported": {"datasets": "public"}}
    )
    (sums := project.folder / "configs/checksums/public.sha256").parent.mkdir()
    sums.write_text(f"{describe_file(project.folder / 'exam/1_calm.edf')['sha256']} 17.edf")
    assert "The imported model saw public" in checked(project).description
    sums.write_text(f"{'0' * 64} 17.edf")
    assert checked(project).passed
