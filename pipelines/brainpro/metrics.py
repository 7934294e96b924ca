"""The paper's metrics, and their spread when people are resampled."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn import metrics

from brainpro_core.logits import to_probabilities

Classes = NDArray[np.int64]
Floats = NDArray[np.float64]

RESAMPLES = 1000
TITLES = {
    "balanced_accuracy": "Balanced accuracy",
    "kappa": "Kappa",
    "f1_weighted": "Weighted F1",
    "auroc": "AUROC",
    "auc_pr": "AUC-PR",
}

_ON_CLASSES: dict[str, Callable[[Classes, Classes], float]] = {
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "kappa": metrics.cohen_kappa_score,
    "f1_weighted": partial(metrics.f1_score, average="weighted", zero_division=0),
}
# For two classes, of which the second is the positive one.
_ON_PROBABILITY: dict[str, Callable[[Classes, Floats], float]] = {
    "auroc": metrics.roc_auc_score,
    "auc_pr": metrics.average_precision_score,
}


def metric_names(n_classes: int) -> list[str]:
    return [*_ON_CLASSES, *(_ON_PROBABILITY if n_classes == 2 else ())]


def score(metric: str, truth: Classes, probabilities: Floats) -> float:
    if metric in _ON_CLASSES:
        return float(_ON_CLASSES[metric](truth, probabilities.argmax(1)))
    return float(_ON_PROBABILITY[metric](truth, probabilities[:, 1]))


def choice_metric(n_classes: int) -> str:
    """Name the metric by which the paper chooses on validation data."""
    return "auroc" if n_classes == 2 else "kappa"


def probabilities_of(logits: Floats) -> Floats:
    return to_probabilities(logits, np, special)


def merit_of(truth: Classes, logits: Floats) -> tuple[float, float]:
    """Rank a candidate by the paper's metric and then by its loss. The greater one wins."""
    chances = probabilities_of(logits)
    loss = metrics.log_loss(truth, chances, labels=range(chances.shape[1]))
    return score(choice_metric(chances.shape[1]), truth, chances), -float(loss)


def draw_subjects(n_subjects: int) -> Floats:
    """Return how often each is drawn, as (resample, subject). Every model gets the same draws."""
    chances = np.full(n_subjects, 1 / n_subjects)
    return np.random.default_rng(0).multinomial(n_subjects, chances, RESAMPLES).astype(float)


class Tallies(NamedTuple):
    """Window counts by (subject, class). The metrics need no more of a confusion matrix."""

    hits: Floats
    actual: Floats
    called: Floats


def tallies(truth: Classes, probabilities: Floats, subjects: Classes, n_subjects: int) -> Tallies:
    predicted = probabilities.argmax(1)
    counts = Tallies(*np.zeros((3, n_subjects, probabilities.shape[1])))
    np.add.at(counts.hits, (subjects, truth), truth == predicted)
    np.add.at(counts.actual, (subjects, truth), 1)
    np.add.at(counts.called, (subjects, predicted), 1)
    return counts


def resampled_scores(
    truth: Classes, probabilities: Floats, subjects: Classes, draws: Floats
) -> dict[str, Floats]:
    """Return each metric for each row of `draws`, and NaN where a class was not drawn.

    These equal scikit-learn's with sample weights, at a small part of the cost of so many calls.
    """
    counts = tallies(truth, probabilities, subjects, draws.shape[1])
    windows = draws @ counts.actual.sum(1, keepdims=True)
    hits, actual, called = (draws @ each / windows for each in counts)
    chance = (actual * called).sum(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = {
            "balanced_accuracy": (hits / actual).mean(1),
            "kappa": (hits.sum(1) - chance) / (1 - chance),
            "f1_weighted": (actual * 2 * hits / (actual + called)).sum(1),
        }
        if probabilities.shape[1] == 2:
            ranks = np.unique(-probabilities[:, 1], return_inverse=True)[1]
            areas = np.array([_areas(truth, ranks, draw[subjects]) for draw in draws])
            scores |= {"auroc": areas[:, 0], "auc_pr": areas[:, 1]}
    return {name: np.where(actual.all(1), values, np.nan) for name, values in scores.items()}


def _areas(truth: Classes, ranks: Classes, weights: Floats) -> tuple[float, float]:
    positive, negative = (np.bincount(ranks, weights * (truth == side)) for side in (1, 0))
    found, false_alarms = positive.cumsum(), negative.cumsum()
    auroc = (negative * (found - positive / 2)).sum() / (found[-1] * false_alarms[-1])
    return auroc, np.nansum(positive * found / (found + false_alarms)) / found[-1]
