"""The laptop recipe, and which settings win."""

import numpy as np
import polars as pl
import pytest
import torch

from brainpro.config import load_plan
from brainpro.config.training import Finetuning, Pretraining
from brainpro.errors import BrainProError
from brainpro.evaluation.runs import run as runs
from brainpro.models.baselines.linear import Linear
from brainpro.models.baselines.spectra import Spectra
from brainpro.models.spectral_head import chosen_share
from brainpro.training.augment import augmented
from brainpro.training.dataloader import Loader
from brainpro_core import Classifier
from brainpro_core.batch import Batch
from brainpro_core.classifier import probabilities
from support import noise

SHORT = {"epochs": 3, "batch_size": 16, "crop_seconds": 0.5}


@pytest.fixture
def project(project):
    project.add_corpus()
    project.add_benchmark()
    project.configure("profiles/test", recipe="laptop", finetuning=SHORT)
    return project


def test_papers_recipe_is_the_papers(tmp_path):
    plan = load_plan("paper", tmp_path)
    assert plan.profile.pretraining == Pretraining()
    recipe = plan.benchmarks["bci-iv-2a"].finetuning
    changed = {"branches": ["motor"], "learning_rate": 1e-3, "dropout": 0.2}
    assert recipe.model_dump(exclude_defaults=True) == changed
    assert not recipe.in_use().keys() & Finetuning.departures


def test_recipe_that_extends_the_papers_keeps_each_benchmarks_settings(project):
    project.configure("recipes/mine", extends="paper", finetuning={"seeds": 3})
    project.configure("profiles/mine", extends="paper", recipe="mine")
    recipe = load_plan("mine", project.folder).benchmarks["faced"].finetuning
    assert (recipe.seeds, recipe.hidden_factor) == ([3], 8)
    project.configure("benchmarks/task", recipes={"papr": {}})
    with pytest.raises(BrainProError, match="Did you mean paper"):
        load_plan("test", project.folder)


@pytest.mark.parametrize(
    ("change", "entry", "quoted"),
    [({}, {}, True), ({"filter": {"low": 8}}, {}, False), ({}, {"select": {"run": 1}}, False)],
)
def test_changed_benchmark_quotes_nothing(project, change, entry, quoted):
    project.configure("benchmarks/mine", extends="mental-arithmetic", **change)
    benchmarks = {"mine": entry | {"protocols": "reference"}}
    project.configure("profiles/test", rows="chance", benchmarks=benchmarks)
    assert bool(project.plan.benchmarks["mine"].protocols["reference"].quoted) == quoted


def test_size_chooses_the_recipe_and_what_a_user_typed_overrides_it(project):
    own = {"finetuning": {"epochs": 7}, "recipes": {"paper": {"dropout": 0.3}}}
    project.configure("benchmarks/task", **own)
    found = {}
    for model in ("small", "base"):
        project.configure("profiles/test", recipe=None, model=model, finetuning={})
        recipe = project.plan.benchmarks["task"].finetuning
        pretraining = project.plan.profile.pretraining
        found[model] = recipe.epochs, recipe.dropout, recipe.spectral, pretraining.standardise
        assert pretraining.batch_size == 8
    assert found == {"small": (7, 0.1, True, True), "base": (7, 0.3, False, False)}


def test_windows_at_events_stay_whole_for_every_network(project):
    project.configure("profiles/test", rows=["brainpro", "eegnet"], finetuning={})
    crops = []
    for per_event in (1, "all"):
        project.add_events_benchmark("ab", seconds=4, per_event=per_event)
        crops.append({row.recipe.crop_seconds for row in project.plan.rows("task") if row.recipe})
    assert crops == [{None}, {2}]


def test_augmentation_crops_and_blends_within_a_class_and_a_cap():
    levels = torch.tensor([1.0, 1, -1, -1, 0])[:, None, None]
    batch = Batch(levels * torch.arange(1, 81.0).expand(5, 2, 80), ((0, 1),) * 4 + ((2, 3),))
    targets, rng = [0, 0, 1, 1, 0], np.random.default_rng(0)
    assert augmented(batch, targets, Finetuning(), rng).signal is batch.signal
    crops = augmented(batch, targets, Finetuning(crop_seconds=0.1), rng).signal
    assert crops.shape == (5, 2, 20)
    assert len(crops[:4, 0, 0].abs().unique()) > 1
    blended = augmented(batch, targets, Finetuning(blend=1.0), rng).signal
    assert (blended[:4].abs() > batch.signal[:4].abs()).all()  # another class would cancel
    assert not blended[4].any()
    gains = augmented(batch, targets, Finetuning(gain_jitter=0.2), rng).signal / batch.signal
    assert gains[:4].std(-1).max() < 1e-5 < gains[0, 0, 0].sub(gains[0, 1, 0]).abs()


def test_share_leaves_a_half_only_for_a_clear_gain():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    good, also_good, useless = (rng.normal(size * truth, 1)[:, None] for size in (2, 2, 0))
    assert chosen_share(truth, good, also_good)[0] == 0.5
    assert chosen_share(truth, good, 5 * useless)[0] == 0
    assert chosen_share(truth, 5 * useless, good)[0] == 1


def test_saved_classifier_is_its_two_parts_in_any_channel_order(project):
    project.record("exam/4_calm.edf", noise(51), ["C3", "Cz", "Fz"])  # a site that training lacks
    saved, home = project.predictions(), project.workspace.home
    whole, network, spectra = (
        saved.filter(model=f"brainpro{part}") for part in ("", "-network", "-spectra")
    )
    model = Classifier.load(home / whole["run"][0])
    test = project.index("exam", "task").filter(subject="4")
    batch = Loader(home, torch.device("cpu")).read(test.select("shard", "row").rows())
    with torch.no_grad():
        found = probabilities(model(batch.keeping([[2, 0, 1]] * len(batch)))).numpy()
    np.testing.assert_allclose(found, whole["probabilities"].to_list(), atol=1e-5)

    share = model.spectral.share.item()
    assert share > 0
    linear = Linear.load(home, Spectra, home / spectra["run"][0]).logits(test)[:, 0]
    alone = np.diff(np.log(network["probabilities"].to_list()))[:, 0]
    np.testing.assert_allclose(
        np.diff(np.log(found))[:, 0], (1 - share) * alone + share * linear, atol=1e-4
    )


@pytest.mark.parametrize("recipe", ["paper", "laptop"])
def test_scrambling_the_test_labels_changes_no_choice(project, monkeypatch, recipe):
    project.configure("profiles/test", rows=None, recipe=recipe, finetuning=SHORT | {"seeds": 0})
    honest = project.predictions()
    true_targets = runs.with_targets

    def scrambled(benchmark, index, folds):
        labels = pl.col("label")
        mixed = pl.when(subject="4").then(labels.shuffle(1).over("subject")).otherwise(labels)
        return true_targets(benchmark, index.with_columns(label=mixed), folds)

    monkeypatch.setattr(runs, "with_targets", scrambled)
    twin = project.elsewhere("twin")
    after = twin.predictions()
    assert not after["label"].equals(honest["label"])
    assert after["probabilities"].equals(honest["probabilities"])
    for run in honest["run"].unique():
        assert twin.workspace.open(run).summary == project.workspace.open(run).summary
