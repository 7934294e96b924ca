"""The band-power baseline: the logarithm of each site's power in each band."""

import numpy as np
from scipy.signal import welch

from brainpro.models.arrays import Array
from brainpro.models.baselines.linear import Features
from brainpro_core.template import BAND_EDGES_HZ, BANDS, SFREQ


class BandPower(Features):
    # A few validation people choose worse than this, which would flatter the other rows.
    inverse_penalties = (0.01,)

    def of(self, window: Array, places: Array) -> Array:
        features = np.full((len(self.sites), BANDS), np.nan)
        if len(places):
            hz, density = welch(window, SFREQ, nperseg=min(SFREQ, window.shape[1]), nfft=SFREQ)
            bands = np.digitize(hz, BAND_EDGES_HZ)
            power = [density[:, bands == band + 1].mean(1) for band in range(BANDS)]
            features[places] = np.log(np.column_stack(power) + 1e-12)
        return features.ravel()
