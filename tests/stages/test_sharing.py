"""What the leak check makes of altered copies, of other labs' models and of exported ones."""

import json
import shutil

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from scipy.signal import butter, resample_poly, sosfiltfilt

from brainpro.artifacts import describe_file
from brainpro.cli import main
from brainpro.errors import BrainProError
from brainpro.evaluation.leakage import about_signatures
from brainpro.inference.model import Model
from brainpro.stages.checks.folds import checked_folds
from brainpro.stages.pretrain.corpus import recordings_behind
from brainpro.stages.pretrain.start_from import earlier_model, seen_by
from support import CAP, Project, noise


def long_noise(seed):
    return noise([seed, 5], 30, 250, len(CAP))


def record_altered(project, name, signal):
    """From 7.3 s on for 15 s, at another rate, filtered, re-referenced and without C3."""
    part = signal[:, 1825 : 1825 + 15 * 250]
    part = sosfiltfilt(butter(4, (4, 38), "band", fs=250, output="sos"), part - part.mean(0))
    rows = [row for row, site in enumerate(CAP) if site != "C3"][::-1]
    project.record(name, resample_poly(part[rows], 128, 250, axis=1), [CAP[r] for r in rows], 128)


def check(project, model=None):
    if model:
        project.configure("profiles/test", pretraining={"epochs": 1, "start_from": str(model)})
    workspace, plan = project.workspace, project.plan
    earlier = earlier_model(workspace, plan)
    seen = seen_by(earlier) if model else recordings_behind(project.corpus(), None)
    dataset = plan.benchmarks["task"].dataset
    checked_folds(workspace, plan, "task", project.windows(dataset), seen)
    return seen


def export(model, out, status=0):
    result = CliRunner().invoke(main, ["export-model", str(model), "-o", str(out)])
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def project(project):
    project.add_corpus()
    project.add_benchmark()
    return project


def test_ids_that_restart_in_each_group_still_name_the_corpuss_people(project):
    for group in ("hc", "mdd"):
        for subject in (1, 2, 3):
            for task in ("task", "rest"):
                signal = noise([subject, len(group), task == "rest"])
                project.record(f"clinic/{group}/{subject}_{task}.edf", signal)
    common = {"folder": "clinic", "process": "motor", "mains": 50}
    tested = {"files": "{group}/{subject}_task.edf", "ids_per": "group", "exclude": "**/*_rest.edf"}
    project.configure("datasets/exam", **common, **tested)
    project.configure("datasets/lab", **common, files="hc/{subject}_rest.edf", max_loss=1)
    classes = {group: {"group": group} for group in ("hc", "mdd")}
    project.configure("benchmarks/task", classes=classes, protocols={"sound": {"folds": 3}})
    with pytest.raises(BrainProError, match="people who are tested: subject 1 of lab"):
        check(project)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """A model of another lab, whose dataset is `exam` too and has a subject 4, and its export."""
    lab = Project(tmp_path_factory.mktemp("theirs"))
    lab.record("exam/4_calm.edf", noise(41))
    lab.record("exam/4_rest.edf", noise(42))
    lab.record("exam/Zelda_rest.edf", long_noise(43), CAP, 250)
    lab.configure(
        "datasets/exam",
        folder="exam",
        files="{subject}_{task}.edf",
        process="motor",
        mains=50,
        description=f"Kept in {lab.folder}. Zelda, sub-07 and subject 4 moved in 4_calm.edf.",
    )
    lab.configure("profiles/test", corpus=["exam"], pretraining={"epochs": 1, "batch_size": 32})
    model = lab.pretrained().path
    export(model, lab.folder / "shared")
    return lab, model, lab.folder / "shared"


def test_altered_copy_in_the_corpus_is_named(project):
    project.record("exam/4_busy.edf", long_noise(1), CAP, 250)
    record_altered(project, "lab/77_1.edf", long_noise(1))
    said = r"77_1.edf of lab overlaps 4_busy.edf \(its second 0 is second [78] there\)"
    with pytest.raises(BrainProError, match=f"exclude 77_1.edf in .*{said}"):
        check(project)
    split = {"train": [1, 4], "validation": 3, "test": 2}
    project.configure("benchmarks/task", protocols={"sound": split})
    assert about_signatures(check(project)) == ""


def test_altered_copy_within_a_benchmark_must_be_of_one_person_and_split(project):
    project.record("exam/1_busy.edf", long_noise(1), CAP, 250)
    for subject, role in ((4, "test"), (3, "validation"), (2, "train")):
        record_altered(project, f"exam/{subject}_busy.edf", long_noise(1))
        said = f"the {role} recording {subject}_busy.edf overlaps 1_busy.edf, a train recording"
        with pytest.raises(BrainProError, match=said):
            check(project)
        project.record(f"exam/{subject}_busy.edf", noise([subject, 2]))
    record_altered(project, "exam/1_calm.edf", long_noise(1))
    check(project)


def test_other_labs_ids_prove_nothing_but_its_samples_do(project, theirs):
    for model in theirs[1:]:
        assert len(check(project, model)) == 3
    record_altered(project, "exam/4_busy.edf", long_noise(43))
    for model, name in zip(theirs[1:], ("Zelda_rest.edf", "A recording"), strict=True):
        with pytest.raises(BrainProError, match=f"{name} of exam overlaps 4_busy.edf"):
            check(project, model)


def test_other_labs_model_is_held_to_its_ids_in_a_dataset_that_both_have(project, theirs):
    lab, model, shared = theirs
    # No benchmark reads this file, and it is all that the two folders share.
    shutil.copy(lab.folder / "exam/Zelda_rest.edf", project.folder / "exam")
    with pytest.raises(BrainProError, match="tested: subject 4 of exam"):
        check(project, model)
    with pytest.raises(BrainProError, match="It lists no ids"):
        check(project, shared)
    # Now all that it saw is known to be of people who are not tested.
    for task in ("calm", "rest"):
        shutil.copy(lab.folder / f"exam/4_{task}.edf", project.folder / f"exam/1_old{task}.edf")
    check(project, shared)
    (project.folder / "exam/1_oldrest.edf").rename(project.folder / "exam/4_rest.edf")
    with pytest.raises(BrainProError, match=r"copy of 4_rest\.edf, of test subject 4"):
        check(project, shared)


def test_model_without_signatures_gets_the_checks_that_its_facts_allow(project, theirs):
    old = shutil.copytree(theirs[1], project.folder / "old")
    seen, manifest = old / "corpus.parquet", json.loads((old / "manifest.json").read_text())
    columns = ["dataset", "recording", "subject", "samples_digest", "held_out"]
    pl.read_parquet(seen).select(columns).write_parquet(seen)
    manifest["files"][seen.name] = describe_file(seen)
    (old / "manifest.json").write_text(json.dumps(manifest))
    assert "3 of its recordings are from before 0.7.0" in about_signatures(check(project, old))
    shutil.copy(theirs[0].folder / "exam/4_rest.edf", project.folder / "exam/4_busy.edf")
    with pytest.raises(BrainProError, match=r"4_rest\.edf of exam is a copy of 4_busy\.edf"):
        check(project, old)


def test_export_names_nobody_and_is_the_same_model(theirs):
    lab, model, shared = theirs

    def text_of(folder):
        return "".join(
            f"{pq.read_table(file).to_pylist()}{pq.read_schema(file).metadata}"
            if file.suffix == ".parquet"
            else file.read_text(errors="replace").replace("\\", "")
            for file in folder.iterdir()
        )

    before, after = text_of(model), text_of(shared)
    for private in ("Zelda", ".edf", "sub-07", "subject 4", "'4'", lab.folder.name):
        assert private in before
        assert private not in after
    for name in ("model.json", "model.safetensors"):
        assert (shared / name).read_bytes() == (model / name).read_bytes()
    file = lab.folder / "exam/4_calm.edf"
    np.testing.assert_equal(*(Model.load(each).embed(file).rows() for each in (model, shared)))
    assert "exists. Choose a new folder" in export(model, shared, status=1)

    edited = shutil.copytree(model, lab.folder / "edited")
    pl.read_parquet(model / "corpus.parquet").head(1).write_parquet(edited / "corpus.parquet")
    assert "cannot be vouched for" in export(edited, lab.folder / "laundered", status=1)
    assert not (lab.folder / "laundered").exists()


@pytest.mark.slow
def test_export_serves_to_start_from_and_to_fine_tune_and_a_decoder_is_exported(project, theirs):
    project.configure(
        "profiles/test", rows="brainpro", pretraining={"epochs": 1, "start_from": str(theirs[2])}
    )
    later = project.pretrained().path
    assert pl.read_parquet(later / "corpus.parquet")["signature"].drop_nulls().len() == 6
    project.configure("profiles/test", pretraining={}, pretrained=str(theirs[2]), corpus=[])
    with pytest.MonkeyPatch.context() as patch:
        project.train_in_this_process(patch)
        project.materialise()
    (decoder,) = project.built("finetuned")
    export(decoder, shared := project.folder / "shared")
    kept = {"README.md", "history.parquet", "model.json", "model.safetensors"}
    assert {file.name for file in shared.iterdir()} == kept
    file = project.folder / "exam/4_calm.edf"
    assert Model.load(shared).predict(file).equals(Model.load(decoder).predict(file))
