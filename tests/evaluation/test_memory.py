"""Scoring and the linear models need no more memory than their input."""

import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from brainpro.evaluation.notes import RowNotes, TableNotes
from brainpro.evaluation.scores import Scored
from brainpro.metrics import draw_subjects, resampled_scores
from brainpro.models.baselines import linear
from brainpro.report.benchmarks import _confusion
from support import noise


@contextmanager
def at_most(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_bootstrap_of_many_classes():
    truth, subjects = np.tile(np.arange(300), 6), np.repeat(np.arange(6), 300)
    probabilities = np.eye(300)[np.where(subjects < 3, truth, truth - 1)]
    draws = draw_subjects(6)
    with at_most(20e6):  # a confusion matrix for each draw takes 720 MB
        found = resampled_scores(truth, probabilities, subjects, draws)
    assert found["balanced_accuracy"] == pytest.approx(draws[:, :3].sum(1) / 6)


def test_report_lists_mistakes_in_place_of_a_large_matrix():
    classes = [f"c{number}" for number in range(40)]
    predicted = [1, *range(1, 40), 1, *range(1, 39), 7]
    predictions = pl.DataFrame(
        {"target": [*range(40)] * 2, "probabilities": np.eye(40)[predicted].tolist()}
    ).with_columns(seed=0, subject=pl.lit("1"))
    table = TableNotes.model_construct(classes=classes)
    row = RowNotes(model="m", study="main", is_baseline=False, versus=None, seeds=[0])
    own = SimpleNamespace(notes=table, rows={"m": Scored(table, row, predictions, ["1"])})
    assert _confusion(own, ["m"]) == ({}, [["m", "c0 → c1: 100%"], ["m", "c39 → c7: 50%"]])


class Wide(linear.Features):
    """As many for a window as the spectral head has at 60 sites."""

    inverse_penalties = (0.003,)

    def of(self, window, places):
        return np.resize(window.ravel(), 10_980)


def test_linear_model_holds_its_features_once(project, monkeypatch):
    project.record("lab/1_1.edf", noise(1, seconds=20))
    index, home = project.index(), project.workspace.home
    train = index[[*range(20)] * 15].with_columns(target=pl.col("row") % 2)
    monkeypatch.setattr(linear, "VALUES_AT_ONCE", 2**17)
    table = Wide.candidates(home, train)[0].table(home, train)
    with at_most(1.5 * table.nbytes):
        model = linear.Linear.fit(home, Wide, train, train.head(20))
    scaled = StandardScaler().fit_transform(table)
    expected = (
        LogisticRegression(alpha=1 / 0.003).fit(scaled, train["target"]).decision_function(scaled)
    )
    assert model.logits(train.head(20))[:, 0] == pytest.approx(expected[:20], abs=0.01)
