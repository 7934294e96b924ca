"""Giving a fine-tuned classifier its spectral head."""

from dataclasses import dataclass, replace

import polars as pl
import torch

from brainpro.models.arrays import Array
from brainpro.models.baselines import Calibrator, Predictor
from brainpro.models.baselines.linear import Linear
from brainpro.models.baselines.spectra import Spectra
from brainpro_core import Classifier
from brainpro_core.template import BANDS


def share_of(head: Linear) -> float:
    """Return the head's share of the logits: from none up to half, by its reliability."""
    return round(head.reliability.item() / (1 + head.reliability.item()), 4)


def with_spectral_head(network: Classifier, linear: Linear) -> Classifier:
    model = Classifier(network.architecture, replace(network.settings, spectral=True))
    model.load_state_dict(network.state_dict(), strict=False)
    head, features = model.spectral, linear.features
    assert head is not None
    assert isinstance(features, Spectra)
    pairs = tuple(torch.from_numpy(features.sites[each]) for each in features.pairs)
    head.weight[pairs] = torch.from_numpy(linear.weight).float().unflatten(0, (-1, BANDS))
    head.centre[pairs] = torch.from_numpy(linear.centre).float().unflatten(0, (-1, BANDS))
    head.known[pairs[0]] = True
    head.bias.copy_(torch.from_numpy(linear.bias))
    head.share.fill_(share_of(linear))
    return model.eval()


@dataclass(frozen=True)
class Ensemble:
    """A network and its spectral head kept apart, so that each can be calibrated its own way."""

    network: Predictor
    head: Predictor
    share: float  # the head's

    def logits(self, index: pl.DataFrame) -> Array:
        return (1 - self.share) * self.network.logits(index) + self.share * self.head.logits(index)

    def calibrator(self, train: pl.DataFrame) -> Calibrator:
        network, head = self.network.calibrator(train), self.head.calibrator(train)
        return lambda own: Ensemble(network(own), head(own), self.share)
