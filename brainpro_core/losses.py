"""The two pretraining losses. Each gives one value a window, so that windows weigh the same."""

import torch
from torch import Tensor
from torch.nn import functional as F

SEPARATION_MARGIN = 0.1


def reconstruction_loss(
    error: Tensor, prior: Tensor, present: Tensor, epoch: int | Tensor
) -> Tensor:
    """Average the squared `error`, moving weight towards the prior's sites as epochs pass.

    `error` is (window, channel, time); `prior` and `present` are (window, channel).
    """
    weight = 0.5 + torch.sigmoid(epoch * (prior - 0.5))
    by_channel = weight * error.float().square().mean(-1)
    return (by_channel * present).sum(-1) / present.sum(-1)


def separation_loss(first: Tensor, second: Tensor) -> Tensor:
    """Return how far the cosine between two encoders' tokens exceeds the margin."""
    cosine = F.cosine_similarity(first.float(), second.float(), dim=-1)
    return F.relu(cosine - SEPARATION_MARGIN).mean(-1)
