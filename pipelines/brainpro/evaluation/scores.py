"""Scores, computed from saved predictions and nothing else."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brainpro.evaluation.notes import RowNotes, TableNotes
from brainpro.metrics import (
    Classes,
    Floats,
    Tallies,
    draw_subjects,
    metric_names,
    resampled_scores,
    score,
    tallies,
)

MAIN_METRIC = "balanced_accuracy"


class _Seed(NamedTuple):
    truth: Classes
    probabilities: Floats
    subjects: Classes


class Scored:
    """One model under one protocol. Folds are pooled, and seeds averaged.

    A seed that lacks a fold was tested on other people than the rest, so it counts only if every
    seed does. `subjects` are all those tested under the protocol.
    """

    def __init__(
        self, table: TableNotes, row: RowNotes, predictions: pl.DataFrame, subjects: list[str]
    ) -> None:
        self.table, self.row, self.subjects = table, row, subjects
        self._classes = len(table.classes)
        whole = predictions.filter(~pl.col("seed").is_in([each.seed for each in row.failures]))
        self.is_complete = not whole.is_empty()
        usable = whole if self.is_complete else predictions
        self._predictions = usable.filter(pl.n_unique("target").over("seed") == self._classes)
        self._seeds = [
            _Seed(
                run["target"].to_numpy(),
                run["probabilities"].list.to_array(self._classes).to_numpy(),
                run["subject"].cast(pl.Enum(subjects)).to_physical().to_numpy().astype(np.int64),
            )
            for run in self._predictions.partition_by("seed", maintain_order=True)
        ]

    @cached_property
    def by_seed(self) -> dict[str, list[float]]:
        return {
            name: [score(name, each.truth, each.probabilities) for each in self._seeds]
            for name in metric_names(self._classes)
        }

    @cached_property
    def resampled(self) -> dict[str, Floats]:
        draws = draw_subjects(len(self.subjects))
        seeds = [resampled_scores(*each, draws) for each in self._seeds]
        return {name: np.mean([each[name] for each in seeds], axis=0) for name in self.by_seed}

    @cached_property
    def counts(self) -> Tallies:
        """The tallies, as the mean over seeds."""
        total = np.zeros((3, len(self.subjects), self._classes))
        for each in self._seeds:
            total += tallies(*each, len(self.subjects))
        return Tallies(*total / max(len(self._seeds), 1))

    def confusion(self) -> dict[tuple[int, int], float]:
        """Return each (true, predicted) pair that occurs, with its share of the true class."""
        pairs: Counter[tuple[int, int]] = Counter()
        for truth, probabilities, _ in self._seeds:
            pairs.update(zip(truth.tolist(), probabilities.argmax(1).tolist(), strict=True))
        windows = self.counts.actual.sum(0) * len(self._seeds)
        return {pair: count / windows[pair[0]] for pair, count in sorted(pairs.items())}

    @property
    def value(self) -> float:
        return float(np.mean(self.by_seed[MAIN_METRIC]))

    @property
    def contributions(self) -> Floats:
        """Each subject's part of the balanced accuracy. They add up to it."""
        return (self.counts.hits / self.counts.actual.sum(0)).mean(1)

    def interval(self, resampled: Floats) -> tuple[float | None, float | None]:
        """Return the 95% interval, or None unless two people have each class to give a spread."""
        if (self.counts.actual > 0).sum(0).min() < 2:
            return None, None
        low, high = np.nanpercentile(resampled, [2.5, 97.5])
        return float(low), float(high)

    @property
    def may_be_chance(self) -> bool:
        if not self._seeds:
            return False
        low = self.interval(self.resampled[MAIN_METRIC])[0]
        return (self.value if low is None else low) <= 1 / self._classes

    @property
    def keys(self) -> dict[str, Any]:
        table = self.table
        place = {"benchmark": table.benchmark, "protocol": table.protocol, "model": self.row.model}
        return place | {"study": self.row.study if table.level is None else table.study}

    def scores(self) -> Iterator[dict[str, Any]]:
        tested = self._predictions["subject"].n_unique()
        shared = self.keys | {
            "seeds": len(self._seeds),
            "folds": self._predictions["fold"].n_unique(),
            "subjects": tested,
            "windows": max((len(each.truth) for each in self._seeds), default=0),
            "runs": len(self.row.seeds) * self.table.folds,
            "failed_runs": len(self.row.failures),
        }
        for metric, values in self.by_seed.items():
            low, high = self.interval(self.resampled[metric]) if values else (None, None)
            yield shared | {
                "metric": metric,
                "value": np.mean(values) if values else None,
                "ci_low": low,
                "ci_high": high,
                "seed_std": np.std(values, ddof=1) if len(values) > 1 else None,
            }

    def subject_scores(self) -> Iterator[dict[str, Any]]:
        """Yield each person's scores. One who lacks a class has only a balanced accuracy."""
        for number, subject in enumerate(self.subjects):
            windows = self.counts.actual[number]
            if not (present := windows > 0).any():
                continue
            recalls = self.counts.hits[number, present] / windows[present]
            values = {MAIN_METRIC: float(recalls.mean())}
            own = [
                (each.truth[theirs], each.probabilities[theirs])
                for each in self._seeds
                if (theirs := each.subjects == number).any()
            ]
            for metric in metric_names(self._classes)[1:] if present.all() else []:
                values[metric] = float(np.mean([score(metric, *each) for each in own]))
            shared = self.keys | {"subject": subject, "windows": len(own[0][0])}
            yield from (shared | {"metric": name, "value": each} for name, each in values.items())


def scored_rows(table: TableNotes, predictions: pl.DataFrame) -> dict[str, Scored]:
    """Score each row of a table, by its model."""
    own = predictions.filter(benchmark=table.benchmark, protocol=table.protocol)
    subjects = own["subject"].unique().sort().to_list()
    return {
        row.model: Scored(table, row, own.filter(model=row.model), subjects) for row in table.rows
    }
