"""The paper's numbers, the laptop recipe, and which settings win."""

import numpy as np
import polars as pl
import pytest
import torch

from brainpro.config import load_plan
from brainpro.config.training import Finetuning
from brainpro.errors import BrainProError
from brainpro.evaluation.runs import run as runs
from brainpro.models.baselines.linear import Linear
from brainpro.models.baselines.spectra import Spectra
from brainpro.models.spectral_head import share_of
from brainpro.store.shards import write_windows
from brainpro.training.augment import augmented
from brainpro.training.dataloader import Loader
from brainpro.training.optimiser import PRETRAINING_BETAS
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


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The resolved profile. The numbers below are from the paper and its authors' release."""
    return load_plan("paper", tmp_path_factory.mktemp("empty"))


def test_papers_architecture(paper):
    assert vars(paper.model.core_architecture()) == {
        "temporal_features": 32,
        "filters": 32,
        "width": 64,
        "blocks": 4,
        "heads": 32,
        "head_width": 32,
        "mlp_width": 64,
        "decoder_blocks": 2,
    }
    assert [(each.name, " ".join(each.prefixes)) for each in paper.model.core_processes()] == [
        ("affective", "Fp AF F FT FC T C TP CP"),
        ("motor", "FC C TP CP P PO"),
        ("other", "Fp AF F FT FC T C TP CP P PO O"),
    ]


def test_papers_pretraining(paper):
    assert PRETRAINING_BETAS == (0.9, 0.98)
    assert paper.profile.pretraining.model_dump(exclude={"seed"}, exclude_none=True) == {
        "epochs": 30,
        "warmup_epochs": 2,
        "batch_size": 160,
        "learning_rate": 1e-4,
        "final_learning_rate": 1e-5,
        "weight_decay": 0.05,
        "max_gradient_norm": 3,
        "mask_ratio": 0.5,
        "mixed_precision": True,
        "standardise": False,
        "zero_output": False,
        "objective": "signal",
    }


def test_papers_corpus_and_preprocessing(paper):
    band, windows = paper.profile.preprocessing.filter, paper.profile.preprocessing.windows
    assert (band.low, band.high, windows.samples, windows.reject_uv) == (0.1, 75, 2000, 1000)
    assert (windows.seconds, windows.offset, windows.max_per_recording) == (10, 0, None)
    by_process_and_mains = {
        ("affective", 50): "seed seed-iv seed-fra seed-ger emobrain",
        ("motor", 50): "grasp-and-lift high-gamma",
        ("motor", 60): "eegmmidb openbmi",
        ("other", 50): "siena bi2015a spis",
        ("other", 60): "trujillo-2017 trujillo-2020 tuep tusz tusl",
    }
    corpus = {name: paper.datasets[name] for name in paper.profile.corpus}
    assert {name: (each.process, each.mains) for name, each in corpus.items()} == {
        name: key for key, names in by_process_and_mains.items() for name in names.split()
    }


@pytest.mark.parametrize(
    ("name", "rate", "hidden_factor", "dropout", "pooling", "branch", "exceptions"),
    [
        ("faced", 5e-4, 8, 0.1, "all", "affective", {}),
        ("seed-v", 3e-4, 1, 0.1, "all", "affective", {}),
        ("seed-vii", 3e-4, 8, 0.1, "all", "affective", {}),
        ("bci-iv-2a", 1e-3, 1, 0.2, "avg", "motor", {}),
        ("shu", 1e-4, 1, 0.1, "avg", "motor", {}),
        ("mental-arithmetic", 1e-4, 1, 0.1, "mean", "affective", {}),
        ("mumtaz2016", 1e-4, 2, 0.1, "avg", "affective", {}),
        ("bcic2020-3", 3e-4, 1, 0.1, "mean", "other", {"weight_decay": 0.1}),
        ("atten", 1e-3, 4, 0.1, "avg", "affective", {"stop_after": 30}),
    ],
)
def test_papers_finetuning(paper, name, rate, hidden_factor, dropout, pooling, branch, exceptions):
    expected = {
        "learning_rate": rate,
        "hidden_factor": hidden_factor,
        "dropout": dropout,
        "pooling": pooling,
        "branches": [branch],
        "epochs": 50,
        "warmup_epochs": 0,
        "batch_size": 64,
        "final_learning_rate": 1e-6,
        "weight_decay": 0.05,
        "max_gradient_norm": 1,
        "label_smoothing": 0.1,
        "seeds": [0, 1, 2, 3, 4],
        # None of our departures is on.
        **dict.fromkeys(["linear_probe", "keep_positions", "keep_last", "balance_classes"], False),
        **{"blend": 0, "gain_jitter": 0, "spectral": False},
        **{"drop_electrodes": 0, "mirror": False, "smooth_binary": False},
        **exceptions,
    }
    unused = {"mixed_precision", "auto_steps"}
    for protocol in ("sound", "reference"):
        recipe = paper.benchmarks[name].under(protocol).finetuning
        assert recipe.model_dump(exclude=unused, exclude_none=True) == expected


@pytest.mark.parametrize(
    ("name", "classes", "samples", "low_high_notch"),
    [
        ("faced", 9, 2000, None),
        ("seed-v", 5, 200, (0.3, 75, False)),
        ("seed-vii", 7, 200, (0.1, 75, True)),
        ("bci-iv-2a", 4, 800, (0.1, 70, False)),
        ("shu", 2, 800, None),
        ("mental-arithmetic", 2, 800, (0.5, 45, False)),
        ("mumtaz2016", 2, 800, (0.3, 75, True)),
        # The release presents its 3.1 s at 256 Hz as 800 samples at 200 Hz. We resample them.
        ("bcic2020-3", 5, 620, None),
        ("atten", 2, 800, (0.5, 50, False)),
    ],
)
def test_reference_protocols_prepare_as_the_release(paper, name, classes, samples, low_high_notch):
    benchmark = paper.benchmarks[name].under("reference")
    band = benchmark.filter and (
        benchmark.filter.low,
        benchmark.filter.high,
        benchmark.filter.notch,
    )
    assert (len(benchmark.classes), benchmark.windows.samples) == (classes, samples)
    assert band == low_high_notch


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


def test_augmentation_blends_within_a_class_and_a_cap():
    levels = torch.tensor([1.0, 1, -1, -1, 0])[:, None, None]
    batch = Batch(levels * torch.arange(1, 81.0).expand(5, 2, 80), ((0, 1),) * 4 + ((2, 3),))
    targets, rng = [0, 0, 1, 1, 0], np.random.default_rng(0)
    assert augmented(batch, targets, Finetuning(), rng)[0].signal is batch.signal
    blended = augmented(batch, targets, Finetuning(blend=1.0), rng)[0].signal
    assert (blended[:4].abs() > batch.signal[:4].abs()).all()  # another class would cancel
    assert not blended[4].any()
    gains = augmented(batch, targets, Finetuning(gain_jitter=0.2), rng)[0].signal / batch.signal
    assert gains[:4].std(-1).max() < 1e-5 < gains[0, 0, 0].sub(gains[0, 1, 0]).abs()


@pytest.mark.parametrize(("effect", "share"), [("class", 0.5), ("person", 0)])
def test_head_gets_no_share_for_knowing_the_training_people(tmp_path, effect, share):
    """Twelve people of two classes, whose gains differ by class or only from person to person."""
    sites, shares = ["C3", "Cz", "C4", "Pz"], []
    for seed in range(5):  # in any one draw, the classes' people may happen to differ
        rng, rows = np.random.default_rng(seed), []
        for person in range(12):
            gains = rng.lognormal(0, 0.5, (4, 1)) if effect == "person" else 1 + person % 2
            windows = np.float32(rng.normal(0, 10, (20, 4, 200)) * gains)
            write_windows(tmp_path / f"{seed}-{person}", windows, (20, 200), sites, 500)
            rows += [(f"{seed}-{person}", row, str(person), person % 2) for row in range(20)]
        train = pl.DataFrame(rows, ["shard", "row", "subject", "target"], orient="row")
        shares.append(share_of(Linear.fit(tmp_path, Spectra, train, train.clear())))
    assert np.median(shares) == pytest.approx(share, abs=0.1)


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
    project.configure(
        "profiles/test", rows=None, recipe=recipe, finetuning=SHORT | {"seeds": 0}, compact=SHORT
    )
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
