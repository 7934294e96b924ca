"""Scores, computed from saved predictions and nothing else."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from brainpro.evaluation.metrics import draw_subjects, metric_names, resampled_scores, score

KEYS = ["benchmark", "protocol", "model"]
SCHEMA = pl.Schema(
    dict.fromkeys([*KEYS, "metric"], pl.String)
    | dict.fromkeys(["value", "ci_low", "ci_high", "seed_std"], pl.Float64)
    | dict.fromkeys(["seeds", "folds", "subjects", "windows", "classes"], pl.Int64)
    | dict.fromkeys(["simulated", "shuffled_labels"], pl.Boolean)
)


def scores_from(predictions: pl.DataFrame) -> pl.DataFrame:
    """A row for each benchmark, protocol, model and metric.

    Folds are pooled and seeds averaged. The 95% interval comes from resampling test subjects.
    """
    groups = predictions.partition_by(KEYS, maintain_order=True)
    return pl.DataFrame([row for group in groups for row in _scores(group)], SCHEMA)


def _scores(predictions: pl.DataFrame) -> Iterator[dict[str, Any]]:
    n_subjects = predictions["subject"].n_unique()
    n_classes = len(predictions["probabilities"][0])
    draws = draw_subjects(n_subjects)
    runs = predictions.partition_by("seed", maintain_order=True)
    values, resampled = [], []
    for run in runs:
        truth = run["target"].to_numpy()
        chances = run["probabilities"].list.to_array(n_classes).to_numpy()
        subjects = run["subject"].rank("dense").to_numpy().astype(np.int64) - 1
        values.append({name: score(name, truth, chances) for name in metric_names(n_classes)})
        resampled.append(resampled_scores(truth, chances, subjects, draws))

    shared = predictions.select(*KEYS, "simulated", "shuffled_labels").row(0, named=True) | {
        "seeds": len(runs),
        "folds": predictions["fold"].n_unique(),
        "subjects": n_subjects,
        "windows": len(runs[0]),
        "classes": n_classes,
    }
    for metric in metric_names(n_classes):
        by_seed = [each[metric] for each in values]
        spread = np.mean([each[metric] for each in resampled], axis=0)
        low, high = np.nanpercentile(spread, [2.5, 97.5]) if n_subjects > 1 else (None, None)
        yield shared | {
            "metric": metric,
            "value": np.mean(by_seed),
            "ci_low": low,
            "ci_high": high,
            "seed_std": np.std(by_seed, ddof=1) if len(runs) > 1 else None,
        }
