"""Checkpoints, and starting from an earlier model."""

import itertools
import shutil

import polars as pl
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary.writer import event_file_writer

from brainpro.errors import BrainProError
from brainpro.progress import Callbacks, PausedError
from brainpro.stages.evaluate.planning import runs_of
from brainpro.stages.evaluate.scheduling import spec_of
from brainpro.stages.pretrain.pretrained_model import PretrainingRun
from brainpro.training.distributed import Ranks
from brainpro_core import BrainPro
from support import noise


def after(steps):
    count = itertools.count(1)
    return lambda: next(count) >= steps


def pause(project, steps):
    run = PretrainingRun(project.workspace, project.plan, project.corpus())
    with pytest.raises(PausedError):
        run.lead(Callbacks(warned=after(steps)), Ranks(torch.device("cpu")))


def assert_as_if_uninterrupted(project):
    twin = project.elsewhere("twin")
    found, expected = project.pretrained(), twin.pretrained()
    for name in ("model.safetensors", "history.parquet", "validation.parquet"):
        assert (found.path / name).read_bytes() == (expected.path / name).read_bytes()
    assert not project.checkpoints()


def test_paused_run_ends_the_same_and_tensorboard_has_each_step_once(project, monkeypatch):
    # Files of one second and process are read in the order of their counter's text, 10 before 9.
    monkeypatch.setattr(event_file_writer, "_global_uid", event_file_writer.AtomicCounter(0))
    project.add_mixed_corpus()
    for steps in (2, 3, 3):  # within an epoch, at its end, and within the next
        pause(project, steps)
    assert [int(file.name.split("-")[1]) for file in project.checkpoints()] == [5, 8]
    assert_as_if_uninterrupted(project)

    (folder,) = (project.workspace.home / "tensorboard").iterdir()
    board = EventAccumulator(str(folder)).Reload()
    history = pl.read_parquet(project.pretrained().path / "history.parquet")
    points = board.Scalars("train/reconstruction")
    assert [(each.step, each.value) for each in points] == history["step", "reconstruction"].rows()
    assert [each.step for each in board.Scalars("held_out_masked_error/lab")] == [5, 10]


@pytest.mark.parametrize("damage", ["cut", "one bit", "both"])
def test_damaged_checkpoint_is_kept_and_the_one_before_is_used(project, capsys, damage):
    project.add_mixed_corpus()
    pause(project, 7)
    for file in project.checkpoints()[0 if damage == "both" else 1 :]:
        content = bytearray(file.read_bytes())
        content[-5000] ^= 1
        file.write_bytes(content[:1000] if damage == "cut" else content)
    pause(project, 1)
    assert project.checkpoints()[-1].name.startswith(f"step-{1 if damage == 'both' else 6:012}")
    assert list(project.workspace.home.glob("checkpoints/*/*/*.damaged"))
    assert_as_if_uninterrupted(project)


def test_checkpoints_are_taken_by_time_too(project, monkeypatch):
    project.add_mixed_corpus()
    monkeypatch.setattr("brainpro.training.checkpoints.KEPT", 99)
    for minutes, expected in ((10, [5, 7]), (0, [*range(1, 8)])):
        project.configure("profiles/test", launcher={"checkpoint_minutes": minutes})
        pause(project, 7)
        assert [int(file.name.split("-")[1]) for file in project.checkpoints()] == expected
        shutil.rmtree(project.workspace.home / "checkpoints")


@pytest.mark.parametrize("row", ["brainpro", "compact-network"])
def test_paused_fine_tuning_ends_the_same_despite_dropout(project, row):
    project.add_corpus()
    project.add_benchmark()
    project.configure("profiles/test", finetuning={"epochs": 3, "batch_size": 12, "seeds": [0]})
    compact = {"epochs": 3, "batch_size": 24, "crop_seconds": 0.5}
    project.configure("profiles/test", rows=["brainpro", "compact"], compact=compact)
    made = []
    for own, pauses in ((project, (2, 1, 4, 2)), (project.elsewhere("twin"), ())):
        runs = runs_of(own.workspace, own.plan, "task", own.windows("exam"), own.pretrained())
        run = runs[f"sound, {row}, seed 0, fold 0"]
        for steps in pauses:
            with pytest.raises(PausedError):
                own.workspace.build(spec_of(run, after(steps)))
        made.append(own.workspace.build(spec_of(run)).path)
    for name in ("model.safetensors", "history.parquet", "predictions.parquet"):
        assert len({(folder / name).read_bytes() for folder in made}) == 1


def start_from(project, model, **recipe):
    recipe = {"epochs": 1, "batch_size": 8, "start_from": str(model)} | recipe
    project.configure("profiles/test", pretraining=recipe)


def test_grown_corpus_starts_from_the_earlier_weights_and_validates_on_unseen_files(project):
    project.add_corpus()
    earlier = project.pretrained()
    trained = pl.read_parquet(earlier.path / "corpus.parquet").filter(held_out=False)["recording"]
    for subject in range(4, 9):
        project.record(f"lab/{subject}_1.edf", noise(subject))
    project.configure("profiles/test", preprocessing={"windows": {"seconds": 1}, "held_out": 0.5})
    start_from(project, earlier.name, learning_rate=1e-7)
    later = project.pretrained()
    weights = [BrainPro.load(each.path).state_dict() for each in (earlier, later)]
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)
    held_out = pl.read_parquet(project.corpus().path / "index.parquet").filter("held_out")
    assert held_out["recording"].n_unique() == 4
    assert set(held_out["recording"]).isdisjoint(trained)
    assert later.summary["earlier_steps"] == earlier.summary["steps"]

    start_from(project, shutil.copytree(earlier.path, project.folder / "moved"), learning_rate=1e-7)
    assert project.pretrained().reused


def test_model_of_the_papers_objective_goes_on_with_spectra(project):
    project.add_corpus()
    project.configure("profiles/test", pretraining={"epochs": 1, "standardise": True})
    earlier = project.pretrained()
    start_from(project, earlier.name, learning_rate=1e-7, objective="Spectra")
    before, after = (BrainPro.load(each.path) for each in (earlier, project.pretrained()))
    assert (after.objective_name, after.standardise) == ("spectra", True)
    kept = {name: after.state_dict()[name] for name in before.state_dict()}
    torch.testing.assert_close(kept, dict(before.state_dict()), atol=1e-5, rtol=0)
    start_from(project, earlier.name, objective="spectra", standardise=False)
    with pytest.raises(BrainProError, match="needs standardised input"):
        project.pretrained()


def test_test_subject_whom_only_the_earlier_model_saw_is_a_leak(project):
    project.add_corpus()
    project.add_benchmark()
    shutil.copy(project.folder / "exam/4_calm.edf", project.lab / "9_1.edf")
    start_from(project, project.pretrained().path)
    (project.lab / "9_1.edf").unlink()
    with pytest.raises(BrainProError, match="people who are tested: subject 9 of lab"):
        project.predictions()


@pytest.mark.parametrize("since", ["dropped", "deleted", "pointed elsewhere"])
def test_earlier_models_other_recordings_of_a_test_subject_are_a_leak(project, since):
    project.add_corpus()
    project.add_benchmark()
    for subject in (1, 4):
        project.record(f"exam/{subject}_rest.edf", noise([subject, 9]))
    others = ["*_calm.edf", "*_busy.edf"]
    project.configure("datasets/rest", extends="exam", files="{subject}_rest.edf", exclude=others)
    project.configure("profiles/test", corpus=["rest"])
    start_from(project, project.pretrained().path)
    project.configure("profiles/test", corpus=["lab"])
    if since == "deleted":
        (project.folder / "configs/datasets/rest.yaml").unlink()
    if since == "pointed elsewhere":
        project.configure("datasets/rest", folder="elsewhere")
    with pytest.raises(BrainProError, match="people who are tested: subject 4 of rest"):
        project.predictions()


def test_same_id_in_an_unrelated_earlier_dataset_is_no_leak(project):
    project.add_benchmark()
    project.record("lab/4_1.edf", noise(4))
    start_from(project, project.pretrained().path)
    project.record("new/1_1.edf", noise(1))
    project.configure("datasets/new", extends="lab", folder="new")
    project.configure("profiles/test", corpus=["new"])
    assert set(project.predictions()["subject"]) == {"4"}


def test_unfit_earlier_models_are_refused(project):
    project.add_corpus()
    earlier = project.pretrained()
    BrainPro.load(earlier.path).save(project.folder / "bare")
    for given, message in {"absent": "There is no folder", "bare": "nothing shows that"}.items():
        start_from(project, given)
        with pytest.raises(BrainProError, match=f"start_from: .*{message}"):
            project.corpus()
    start_from(project, earlier.path)
    project.configure("profiles/test", model="small")
    with pytest.raises(BrainProError, match="differs from model small in its architecture"):
        project.corpus()
