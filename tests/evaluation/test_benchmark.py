import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from brainpro.errors import BrainProError
from brainpro.evaluation.leakage import require_unseen
from brainpro.evaluation.protocols import with_targets
from brainpro.metrics import probabilities_of
from brainpro.training.finetune import Finetuner
from brainpro_core import Classifier
from support import noise


@pytest.fixture
def project(project):
    project.add_corpus()
    project.add_benchmark()
    return project


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"train": "1..3", "validation": 3, "test": 4}, "subject 3 is in train and validation"),
        ({"train": 1, "validation": 3, "test": 4}, "subject 2 is in no split"),
        ({"train": [1, 2], "validation": 3, "test": [4, 9]}, "test names subject 9"),
        ({"folds": 6}, "only subject 1, 2, 3, 4 can give windows of class busy. Set `folds: 4`"),
    ],
)
def test_unsound_split_stops_before_training(project, split, message):
    project.configure("benchmarks/task", protocols={"sound": split})
    with pytest.raises(BrainProError, match=message):
        project.predictions()
    assert not project.built("finetuned")


def test_every_test_window_is_predicted_by_a_saved_model_chosen_on_validation(project):
    project.configure(
        "profiles/test", finetuning={"epochs": 6, "seeds": [0, 1], "learning_rate": 0.03}
    )
    saved = project.predictions()
    counts = saved.group_by("model", "seed", "subject", maintain_order=True).len().rows()
    assert counts == [
        *((model, seed, "4", 16) for model in ("brainpro", "brainpro-scratch") for seed in (0, 1)),
        ("bandpower", 0, "4", 16),
    ]
    assert (
        (saved.filter(model="bandpower").select(pl.col("label") == pl.col("predicted")))
        .min()
        .item()
    )

    home, benchmark = project.workspace.home, project.plan.benchmarks["task"]
    index = with_targets(benchmark, project.index("exam", "task"))
    validation, test = index.filter(subject="3"), index.filter(subject="4")
    chosen_epochs = []
    for (run,), rows in saved.filter(pl.col("model") != "bandpower").group_by("run"):
        model, history = (
            Classifier.load(home / run),
            pl.read_parquet(home / run / "history.parquet"),
        )
        best = history.sort("validation_score", -pl.col("validation_loss")).row(-1, named=True)
        chosen_epochs.append(best["epoch"])
        finetuner = Finetuner(model, home, benchmark, project.plan.profile.launcher, seed=0)
        chances = probabilities_of(finetuner.logits(validation))
        assert roc_auc_score(validation["target"], chances[:, 1]) == best["validation_score"]
        loss = -np.log(chances[np.arange(16), validation["target"]]).mean()
        assert loss == pytest.approx(best["validation_loss"], abs=1e-5)
        chances = probabilities_of(finetuner.logits(test))
        np.testing.assert_allclose(chances, rows["probabilities"].to_list(), atol=1e-6)
    assert min(chosen_epochs) < 6, "keeping the last weights would pass too"


def test_test_data_changes_no_weight(project):
    def weights():
        runs = project.predictions().filter(pl.col("model") != "bandpower")["run"]
        folders = [project.workspace.home / run for run in runs.unique(maintain_order=True)]
        return folders, [(folder / "model.safetensors").read_bytes() for folder in folders]

    first_runs, first = weights()
    project.record("exam/4_calm.edf", 5 * noise(77))
    project.record("exam/4_busy.edf", noise(78))
    second_runs, second = weights()
    assert first_runs != second_runs
    assert first == second
    assert first[0] != first[1]


def test_adding_a_seed_or_changing_a_rate_rebuilds_only_that(project):
    project.predictions()
    upstream = project.built("windows") | project.built("pretrained") | project.built("bandpower")
    project.configure("profiles/test", benchmarks={"task": {"finetuning": {"seeds": [0, 1]}}})
    project.predictions()
    assert len(project.built("finetuned")) == 4
    project.configure("profiles/test", benchmarks={"task": {"finetuning": {"learning_rate": 0.1}}})
    project.predictions()
    assert len(project.built("finetuned")) == 6
    assert (
        project.built("windows") | project.built("pretrained") | project.built("bandpower")
        == upstream
    )


def test_branch_that_no_window_trains_stops_before_any_training(project):
    # The YAML promises `other` recordings, but the only one is too short for a window.
    project.record("lab/9_9.vhdr", noise(9)[:, :150])
    rules = [{"where": {"run": 9}, "process": "other"}]
    project.configure("datasets/lab", files="{subject}_{run}.*", process_rules=rules)
    project.configure("benchmarks/task", finetuning={"branches": ["motor", "other"]})
    with pytest.raises(BrainProError, match="other branch, which pretraining never trains"):
        project.predictions()
    assert not project.built("pretrained")


def test_test_subject_in_the_corpus_stops_before_any_training(project):
    project.configure("profiles/test", corpus=["lab", "exam"])
    with pytest.raises(BrainProError, match="people who are tested: subject 4 of exam"):
        project.predictions()
    assert not project.built("pretrained")
    project.configure("profiles/test", corpus={"exam": {"select": {"subject": "1..2"}}})
    assert len(project.predictions()) == 48


def test_second_name_for_the_same_folder_hides_nobody(project):
    project.record("exam/04_rest.edf", noise(40))
    project.configure("datasets/twin", extends="exam", folder="./exam/")
    project.configure("profiles/test", corpus={"twin": {"select": {"task": "rest"}}})
    with pytest.raises(BrainProError, match="subject 04 of twin"):
        project.predictions()


def test_renamed_copy_in_the_corpus_is_caught(project):
    shutil.copy(project.folder / "exam/4_busy.edf", project.folder / "lab/77_1.edf")
    with pytest.raises(BrainProError, match="subject 77 of lab"):
        project.predictions()


def test_folder_within_the_benchmarks_hides_nobody(project):
    project.record("exam/more/S04_rest.edf", noise(40))
    project.configure("datasets/exam", exclude="more/*")
    project.configure("datasets/lab", folder="exam/more")
    with pytest.raises(BrainProError, match="subject S04 of lab"):
        project.predictions()
    project.configure("datasets/lab", files="*.edf", subjects_unknown=True)
    with pytest.raises(BrainProError, match="subject unknown of lab"):
        project.predictions()


def test_corpus_hashed_by_an_earlier_release_is_not_taken_for_clean():
    test = pl.DataFrame({"dataset": "a", "subject": "1", "samples_digest": 32 * "0"})
    corpus = pl.DataFrame({"dataset": "b", "subject": "2", "samples_digest": 20 * "0"})
    with pytest.raises(BrainProError, match="hash samples differently"):
        require_unseen(test, corpus)


def test_lost_subject_is_in_the_table_and_retrains_nothing(project):
    project.configure("profiles/test", rows="bandpower")
    before = project.predictions()
    (project.folder / "exam/5_calm.edf").write_text("not EEG")
    split = {"train": [1, 2], "validation": 3, "test": [4, 5]}
    project.configure("benchmarks/task", protocols={"sound": split})
    folder = project.results()
    assert "window: subject 5.\nRecordings set aside: 1." in (folder / "results.md").read_text()
    assert pl.read_parquet(folder / "results.parquet")["subjects_lost"][0].to_list() == ["5"]
    assert pl.read_parquet(folder / "predictions.parquet")["run"].equals(before["run"])


def test_three_classes_in_folds_on_mixed_caps_reach_the_tables(project):
    for subject in range(1, 5):
        project.record(f"exam/{subject}_=A1|b.edf", noise([subject, 3], channels=2), ["C3", "O1"])
    classes = {name: {"task": name} for name in ("calm", "busy", "=A1|b")}
    project.configure("benchmarks/task", classes=classes, protocols={"sound": {"folds": 4}})
    folder = project.results()
    scores = pl.read_parquet(folder / "results.parquet")
    assert set(scores["metric"]) == {"balanced_accuracy", "kappa", "f1_weighted"}
    assert scores.select("folds", "subjects", "windows").unique().rows() == [(4, 4, 96)]
    text = (folder / "results.md").read_text()
    assert "Kappa" in text
    assert "simulated" not in text.lower()
