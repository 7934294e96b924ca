"""Logistic regression on standardised features: two baselines, and BrainPro's spectral head."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from brainpro.artifacts import FORMAT_VERSION
from brainpro.config.rows import SPECTRA
from brainpro.evaluation.features import Array, BandPower, Features, Spectra, TangentSpace
from brainpro.evaluation.metrics import merit_of

WEIGHTS = "linear.safetensors"
FEATURES: dict[str, type[Features]] = {
    "bandpower": BandPower,
    "riemann": TangentSpace,
    SPECTRA: Spectra,
}


@dataclass(frozen=True)
class Linear:
    home: Path
    features: Features
    inverse_penalty: Array
    centre: Array
    weight: Array  # (feature, logit), on features as they come
    bias: Array

    @classmethod
    def fit(cls, home: Path, model: str, train: pl.DataFrame, validation: pl.DataFrame) -> Self:
        """The features and penalty that do best on `validation`, by the networks' rule."""
        scored = []
        for features in FEATURES[model].candidates(home, train):
            known, unknown = (features.table(home, each) for each in (train, validation))
            for each in features.inverse_penalties:
                fitted = cls._fitted(home, features, each, known, train["target"].to_numpy())
                merit = merit_of(validation["target"].to_numpy(), fitted._apply(unknown))
                scored.append((merit, fitted))
        return max(scored, key=lambda each: each[0])[1]

    @classmethod
    def fit_spectra(cls, home: Path, train: pl.DataFrame) -> Self:
        """It has nothing to choose, and so needs nobody to validate on."""
        (features,) = Spectra.candidates(home, train)
        (chosen,) = features.inverse_penalties
        return cls._fitted(
            home, features, chosen, features.table(home, train), train["target"].to_numpy()
        )

    @classmethod
    def _fitted(
        cls,
        home: Path,
        features: Features,
        inverse_penalty: float,
        table: Array,
        targets: Array,
        weights: Array | None = None,
    ) -> Self:
        with np.errstate(invalid="ignore"):  # two sites may never be in one cap
            scaler = StandardScaler().fit(table)
        centre = np.nan_to_num(scaler.mean_)
        factor = features.importance() / np.nan_to_num(scaler.scale_, nan=1)
        scaled = np.nan_to_num(table - centre.astype(table.dtype), copy=False)
        scaled *= factor
        if weights is None:
            weights = compute_sample_weight("balanced", targets)
        model = LogisticRegression(C=inverse_penalty, max_iter=1000).fit(scaled, targets, weights)
        weight = np.ascontiguousarray((model.coef_ * factor).T)
        return cls(home, features, np.array([inverse_penalty]), centre, weight, model.intercept_)

    def _apply(self, table: Array) -> Array:
        return np.nan_to_num(table - self.centre) @ self.weight + self.bias

    def logits(self, index: pl.DataFrame) -> Array:
        return self._apply(self.features.table(self.home, index))

    def calibrator(self, train: pl.DataFrame) -> Callable[[pl.DataFrame], "Linear"]:
        """Fits again with one person's windows, which get half of the weight."""
        known = self.features.table(self.home, train)

        def calibrated(own: pl.DataFrame) -> Linear:
            table = np.vstack([known, self.features.table(self.home, own)])
            targets = [each["target"].to_numpy() for each in (train, own)]
            weights = [compute_sample_weight("balanced", t) * len(train) / len(t) for t in targets]
            settings = self.home, self.features, self.inverse_penalty.item()
            return self._fitted(*settings, table, np.hstack(targets), np.hstack(weights) / 2)

        return calibrated

    def choices(self) -> dict[str, object]:
        band = getattr(self.features, "band", np.empty(0))
        return {"C": self.inverse_penalty.item()} | (
            {"band_hz": band.tolist()} if len(band) else {}
        )

    def save(self, folder: Path) -> None:
        own = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        learnt = {f"features.{key}": value for key, value in asdict(self.features).items()}
        arrays = {key: np.ascontiguousarray(value) for key, value in (own | learnt).items()}
        (folder / WEIGHTS).write_bytes(save(arrays, {"format_version": str(FORMAT_VERSION)}))

    @classmethod
    def load(cls, home: Path, model: str, folder: Path) -> Self:
        arrays = load_file(folder / WEIGHTS)
        keys = [key for key in arrays if key.startswith("features.")]
        learnt = {key.removeprefix("features."): arrays.pop(key) for key in keys}
        return cls(home, FEATURES[model](**learnt), **arrays)
