"""Logistic regression on standardised features: the linear baselines and the spectral head."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from brainpro.artifacts import FORMAT_VERSION
from brainpro.metrics import merit_of, probabilities_of
from brainpro.models.arrays import Array, sites_of, windows_of
from brainpro_core.template import Cap

WEIGHTS = "linear.safetensors"
INNER_FOLDS = 3
VALUES_AT_ONCE = 2**21  # of a table of features, in any step that copies them


@dataclass(frozen=True)
class Features:
    """What a linear model sees of a window. Its fields are all that it learns in training."""

    sites: Array
    # Logistic regression's C: those of which validation data choose one.
    inverse_penalties: ClassVar[tuple[float, ...]] = (0.001, 0.01, 0.1, 1.0)
    cross_validated: ClassVar[bool] = False  # whether its model's `reliability` is measured

    @classmethod
    def candidates(cls, home: Path, train: pl.DataFrame) -> list[Self]:
        return [cls(sites_of(home, train))]

    def table(self, home: Path, index: pl.DataFrame) -> Array:
        """Return the windows' features, as (window, feature)."""
        rows = (self.of(*self._on_sites(*each)) for each in windows_of(home, index))
        first = next(rows)  # a list of the rows would hold the table twice
        return np.fromiter(chain([first], rows), (np.float32, len(first)), len(index))

    def _on_sites(self, window: Array, cap: Cap) -> tuple[Array, Array]:
        known = np.isin(cap, self.sites)
        return window[known], np.searchsorted(self.sites, np.array(cap)[known])

    def of(self, window: Array, places: Array) -> Array:
        """Return the features of a window whose channels are at `places` among `sites`.

        NaN stands for a site that it lacks.
        """
        raise NotImplementedError

    def importance(self) -> Array | float:
        """Return a factor on each standardised feature, which lessens its penalty."""
        return 1.0


def _blocks(table: Array) -> list[Array]:
    """Split a table into views of a few rows each."""
    return np.array_split(table, min(len(table), 1 + table.size // VALUES_AT_ONCE))


def _standardise(table: Array, importance: Array | float) -> tuple[Array, Array]:
    """Centre and scale a table in place, and return each feature's centre and factor."""
    with np.errstate(invalid="ignore"):  # two sites may never be in one cap
        scalers = [StandardScaler().fit(columns.T) for columns in _blocks(table.T)]
    centre = np.nan_to_num(np.hstack([each.mean_ for each in scalers]))
    factor = importance / np.nan_to_num(np.hstack([each.scale_ for each in scalers]), nan=1)
    for rows in _blocks(table):
        rows -= centre.astype(table.dtype)
        np.nan_to_num(rows, copy=False)
        rows *= factor
    return centre, factor


def _regression(table: Array, targets: Array, weights: Array, c: float) -> LogisticRegression:
    return LogisticRegression(alpha=1 / c, max_iter=1000).fit(table, targets, weights)


def _inner_folds(train: pl.DataFrame) -> Array:
    """Deal the windows into folds by person, or without enough people in runs of each class."""
    if "subject" in train and train["subject"].n_unique() >= INNER_FOLDS:
        person = pl.struct(pl.min("target").over("subject"), "subject").rank("dense")
        return train.select(person % INNER_FOLDS).to_series().to_numpy()
    run = pl.int_range(pl.len()) * INNER_FOLDS // pl.len()
    return train.select(run.over("target")).to_series().to_numpy()


def _reliability(table: Array, train: pl.DataFrame, c: float) -> Array:
    """Return the factor on cross-validated logits that gives the lowest loss."""
    targets, folds, factors = train["target"].to_numpy(), _inner_folds(train), np.linspace(0, 1, 21)
    weights, losses = compute_sample_weight("balanced", targets), np.zeros(len(factors))
    for held_out in (folds == each for each in np.unique(folds)):
        if {*targets[~held_out]} != {*targets}:
            continue
        own = np.zeros(len(targets))  # a weight of zero leaves a row out, and copies nothing
        own[~held_out] = compute_sample_weight("balanced", targets[~held_out])
        logits = _regression(table, targets, own, c).decision_function(table)
        logits, truth = logits.reshape(len(table), -1)[held_out], targets[held_out]
        chances = [probabilities_of(each * logits)[range(len(truth)), truth] for each in factors]
        losses -= np.log(np.clip(chances, 1e-12, 1)) @ weights[held_out]
    return factors[[losses.argmin()]] if losses.any() else np.ones(1)


@dataclass(frozen=True)
class Linear:
    home: Path
    features: Features
    inverse_penalty: Array
    centre: Array
    weight: Array  # (feature, logit), on features as they come
    bias: Array
    # From 0 to 1, the factor on its logits that suits people whom it was not fitted on.
    reliability: Array = field(default_factory=lambda: np.ones(1))

    @classmethod
    def fit(
        cls, home: Path, kind: type[Features], train: pl.DataFrame, validation: pl.DataFrame
    ) -> Self:
        """Fit with the features and penalty that do best on `validation`, by the networks' rule.

        Where there is only one of each, `validation` may be empty.
        """
        candidates = kind.candidates(home, train)
        fitted = [cls._fitted_on(home, features, train) for features in candidates]
        if len(candidates) == len(kind.inverse_penalties) == 1:
            return fitted[0][0]
        scored, truth = [], validation["target"].to_numpy()
        for features, models in zip(candidates, fitted, strict=True):
            unknown = features.table(home, validation)
            scored += [(merit_of(truth, each._apply(unknown)), each) for each in models]
        return max(scored, key=lambda each: each[0])[1]

    @classmethod
    def _fitted_on(cls, home: Path, features: Features, train: pl.DataFrame) -> list[Self]:
        table, targets = features.table(home, train), train["target"].to_numpy()
        weights = compute_sample_weight("balanced", targets)
        models = [*cls._fitted(home, features, features.inverse_penalties, table, targets, weights)]
        if not features.cross_validated:
            return models
        return [
            replace(each, reliability=_reliability(table, train, each.inverse_penalty.item()))
            for each in models
        ]

    @classmethod
    def _fitted(
        cls,
        home: Path,
        features: Features,
        inverse_penalties: Sequence[float],
        table: Array,
        targets: Array,
        weights: Array,
    ) -> Iterator[Self]:
        """Fit a model for each penalty, overwriting the table so that it is held only once."""
        centre, factor = _standardise(table, features.importance())
        for each in inverse_penalties:
            model = _regression(table, targets, weights, each)
            weight = np.ascontiguousarray((model.coef_ * factor).T)
            yield cls(home, features, np.array([each]), centre, weight, model.intercept_)

    def _apply(self, table: Array) -> Array:
        parts = [np.nan_to_num(rows - self.centre) @ self.weight for rows in _blocks(table)]
        return np.vstack(parts) + self.bias

    def logits(self, index: pl.DataFrame) -> Array:
        return self._apply(self.features.table(self.home, index))

    def calibrator(self, train: pl.DataFrame) -> Callable[[pl.DataFrame], "Linear"]:
        """Return a function that fits again, with half the weight on one person's windows."""
        known = self.features.table(self.home, train)

        def calibrated(own: pl.DataFrame) -> Linear:
            table = np.vstack([known, self.features.table(self.home, own)])
            targets = [each["target"].to_numpy() for each in (train, own)]
            weights = [compute_sample_weight("balanced", t) * len(train) / len(t) for t in targets]
            settings = self.home, self.features, self.inverse_penalty.tolist()
            return next(self._fitted(*settings, table, np.hstack(targets), np.hstack(weights) / 2))

        return calibrated

    def choices(self) -> dict[str, object]:
        choices = {"C": self.inverse_penalty.item()}
        band = getattr(self.features, "band", np.empty(0))
        return choices | {"band_hz": band.tolist()} if len(band) else choices

    def save(self, folder: Path) -> None:
        own = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        learnt = {f"features.{key}": value for key, value in asdict(self.features).items()}
        arrays = {key: np.ascontiguousarray(value) for key, value in (own | learnt).items()}
        (folder / WEIGHTS).write_bytes(save(arrays, {"format_version": str(FORMAT_VERSION)}))

    @classmethod
    def load(cls, home: Path, kind: type[Features], folder: Path) -> Self:
        arrays = load_file(folder / WEIGHTS)
        keys = [key for key in arrays if key.startswith("features.")]
        learnt = {key.removeprefix("features."): arrays.pop(key) for key in keys}
        return cls(home, kind(**learnt), **arrays)
