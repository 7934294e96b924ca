import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainpro.evaluation.metrics import metric_names, resampled_scores, score
from brainpro.evaluation.scores import scores_from


@given(st.integers(0, 1000), st.integers(2, 4))
def test_resampled_scores_equal_scikit_learns_on_repeated_subjects(seed, n_classes):
    rng = np.random.default_rng(seed)
    truth, subjects = rng.integers(n_classes, size=200), rng.integers(5, size=200)
    chances = rng.dirichlet(np.ones(n_classes), 200).round(1)  # with ties
    draw = rng.multinomial(5, [0.2] * 5)
    rows = np.repeat(np.arange(200), draw[subjects])
    found = resampled_scores(truth, chances, subjects, draw[None].astype(float))
    for metric in metric_names(n_classes):
        assert found[metric][0] == pytest.approx(score(metric, truth[rows], chances[rows]))


def predictions(is_right):
    rows = [
        {"seed": seed, "fold": subject % 2, "subject": str(subject), "target": target}
        | {"probabilities": [0.9, 0.1] if target ^ is_right(seed, subject) else [0.1, 0.9]}
        for seed in (0, 1)
        for subject in range(10)
        for target in [0, 1] * 50
    ]
    same = {"benchmark": "b", "protocol": "sound", "model": "m"}
    flags = {"simulated": False, "shuffled_labels": False}
    return pl.DataFrame([row | same | flags for row in rows])


def test_folds_are_pooled_seeds_averaged_and_people_resampled():
    scores = scores_from(predictions(lambda seed, subject: subject < 6 + 2 * seed))
    row = scores.row(by_predicate=pl.col("metric") == "balanced_accuracy", named=True)
    assert (row["value"], row["seed_std"]) == pytest.approx((0.7, 0.02**0.5))
    assert (row["seeds"], row["folds"], row["subjects"], row["windows"]) == (2, 2, 10, 1000)
    # Resampling the 1,000 windows would give about ±0.03.
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((0.45, 0.93), abs=0.06)
