"""The band-power baseline: log Welch power, standardised, into logistic regression."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.signal import welch
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from brainpro.store.shards import WindowReader
from brainpro_core.template import SFREQ, SITES

BAND_EDGES_HZ = (1, 4, 8, 13, 20, 30, 45)
INVERSE_REGULARISATION = 0.01


def fit_and_predict(home: Path, train: pl.DataFrame, test: pl.DataFrame) -> NDArray[np.float64]:
    """(window, class) probabilities. There is nothing to choose, so validation data go unused."""
    reader = WindowReader(home)
    known, unknown = _features(reader, train), _features(reader, test)
    in_training = ~np.isnan(known).all(0)
    model = make_pipeline(
        SimpleImputer(),  # for sites that only some caps have
        StandardScaler(),
        LogisticRegression(C=INVERSE_REGULARISATION, class_weight="balanced", max_iter=1000),
    )
    model.fit(known[:, in_training], train["target"].to_numpy())
    return model.predict_proba(unknown[:, in_training])


def _features(reader: WindowReader, index: pl.DataFrame) -> NDArray[np.float64]:
    features = np.full((len(index), len(SITES), len(BAND_EDGES_HZ) - 1), np.nan)
    for number, place in enumerate(index.select("shard", "row").iter_rows()):
        window, cap = reader.read(*place)
        hz, density = welch(window, SFREQ, nperseg=min(SFREQ, window.shape[1]), nfft=SFREQ)
        bands = np.digitize(hz, BAND_EDGES_HZ)
        power = [density[:, bands == band].mean(1) for band in range(1, len(BAND_EDGES_HZ))]
        features[number, list(cap)] = np.log(np.column_stack(power) + 1e-12)
    return features.reshape(len(index), -1)
