"""The features of the spectral head and of `filterbank`, for each pair of sites and band."""

import numpy as np
import torch

from brainpro.models.arrays import Array
from brainpro.models.baselines.linear import Features
from brainpro_core.spectra import spectral_features
from brainpro_core.template import BANDS, MICROVOLTS_PER_UNIT


class Spectra(Features):
    inverse_penalties = (0.003,)
    cross_validated = True  # since that sets its share beside a network

    @property
    def pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.sites))

    def of(self, window: Array, places: Array) -> Array:
        features = np.full((len(self.sites), len(self.sites), BANDS), np.nan)
        if len(places):
            signal = torch.from_numpy(window[None] / MICROVOLTS_PER_UNIT)
            features[np.ix_(places, places)] = spectral_features(signal)[0].movedim(0, -1).numpy()
        return features[self.pairs].ravel()

    def importance(self) -> Array:
        """Make the sites' power count as much as their far more numerous couplings."""
        power = np.sqrt(max(1, (len(self.sites) - 1) / 2))
        return np.where(np.equal(*self.pairs), power, 1).repeat(BANDS)
