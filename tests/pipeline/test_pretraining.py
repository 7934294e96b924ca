import copy
import shutil

import polars as pl
import pytest
import torch

from brainpro.config.recipes import Pretraining
from brainpro.errors import BrainProError
from brainpro.training import batches
from brainpro.training.optimiser import Optimiser
from brainpro.training.pretrain import train_step
from brainpro_core import SIZES, BrainPro
from brainpro_core.batch import Batch
from brainpro_core.masking import random_mask
from support import noise

RECIPE = Pretraining(learning_rate=1e-2, warmup_epochs=0)


def start():
    torch.manual_seed(0)
    model = BrainPro(SIZES["tiny"])
    batch = Batch.from_names(torch.randn(3, 2, 40), ["C3", "C4"])
    return model, Optimiser(model, RECIPE, steps_per_epoch=1), batch, random_mask(batch)


def test_inactive_branches_stay_unchanged_through_a_step():
    model, optimiser, batch, mask = start()
    train_step(model, optimiser, batch, [0, 1, 2], mask, 0, RECIPE)  # every branch has momentum
    before = copy.deepcopy(model.state_dict())
    train_step(model, optimiser, batch, [1, 1, 1], mask, 0, RECIPE)
    for name, tensor in model.state_dict().items():
        active = name.startswith(("encoders.1", "decoders.1", "encoders.3", "mask_token"))
        assert torch.equal(tensor, before[name]) != active, name


def test_splitting_a_step_into_passes_changes_nothing(monkeypatch):
    gradients = []
    for values in (2**30, 1):
        monkeypatch.setattr(batches, "CPU_PASS_VALUES", values)
        model, optimiser, batch, mask = start()
        optimiser.step = lambda: None
        train_step(model, optimiser, batch, [2, 0, 2], mask, 1, RECIPE)
        gradients.append([parameter.grad for parameter in model.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_papers_schedule():
    rate_at = Optimiser(torch.nn.Linear(1, 1), Pretraining(), 100, warmup_epochs=2).rate_at
    rates = [rate_at(step) for step in (99, 199, 1600, 2999)]
    assert rates == pytest.approx([5e-5, 1e-4, 5.5e-5, 1e-5], rel=1e-3)


def test_divergence_stops_before_it_reaches_the_weights():
    model, optimiser, batch, mask = start()
    batch.signal[0] = torch.nan
    with pytest.raises(BrainProError, match="diverged at step 1"):
        train_step(model, optimiser, batch, [0, 0, 0], mask, 0, RECIPE)
    assert all(parameter.isfinite().all() for parameter in model.parameters())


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
