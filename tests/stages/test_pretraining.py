import shutil

import polars as pl
import pytest
import torch

from brainpro_core import SIZES, BrainPro
from support import noise


def test_mixed_corpus_trains_its_own_branches_reproducibly(project):
    project.add_corpus()
    project.record("lab/4_2.edf", noise(4, channels=2), ["O1", "Fz"])
    project.configure("datasets/lab", process_rules=[{"where": {"run": 2}, "process": "other"}])
    artifact = project.pretrained()
    assert artifact.summary["trained_branches"] == ["motor", "other"]
    trained = BrainPro.load(artifact.path)
    torch.manual_seed(0)
    fresh = BrainPro(SIZES["tiny"])
    moved = [
        not torch.equal(
            *(model.encoder(branch).transformer.positions for model in (trained, fresh))
        )
        for branch in trained.branches
    ]
    assert moved == [False, True, True, True]

    shutil.rmtree(artifact.path)
    again = BrainPro.load(project.pretrained().path)
    torch.testing.assert_close(again.state_dict(), trained.state_dict(), atol=0, rtol=0)


def test_held_out_recordings_are_whole_and_have_no_copy_in_training(project):
    project.add_corpus()
    for subject in (1, 2, 3):
        project.record(f"lab/{subject}_2.edf", noise(subject))
    corpus = project.corpus()
    sides = pl.read_parquet(corpus.path / "index.parquet").select("recording", "held_out").unique()
    assert sorted(sides["recording"]) == ["1_1.edf", "2_1.edf", "3_1.edf"]
    assert sides["held_out"].sum() == 1


def test_single_recording_is_trained_on(project):
    project.record("lab/1_1.edf", noise(0))
    summary = project.pretrained().summary
    assert (summary["windows"], summary["held_out_masked_error"]) == (8, None)


def test_each_dataset_has_its_own_validation_and_weight(project):
    for subject in range(1, 5):
        project.record(f"lab/{subject}_1.edf", noise(subject))
        project.record(f"loud/{subject}_1.edf", 3 * noise([subject, 1], seconds=4))
    project.configure("datasets/loud", extends="lab", folder="loud")
    project.configure("profiles/test", corpus={"lab": None, "loud": {"weight": 2}})
    model = project.pretrained()
    assert model.summary["steps"] == 2 * (24 + 2 * 12) / 8
    table = pl.read_parquet(model.path / "validation.parquet").filter(epoch=2)
    assert table["dataset", "windows"].rows() == [("lab", 8), ("loud", 4)]
    quiet, loud = table["zero_fill_error"]
    assert loud > 4 * quiet
    overall = (table["masked_error"] * table["windows"]).sum() / 12
    assert model.summary["held_out_masked_error"] == pytest.approx(overall)
