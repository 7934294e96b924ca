"""From a signal to tokens through the kernels, with each window's own weights."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.config import NORM_EPSILON, NORM_GROUPS
from brainpro_core.kernels.gpu.functions import ROWS, TAPS, Convolve, First, Mix
from brainpro_core.retrieval import lookup_of
from brainpro_core.template import PATCH_SAMPLES, REGIONS

GROUPS = 2 * NORM_GROUPS  # of the last norm, over both banks of filters
# These enter through `projection_of`, and every other parameter through `tokens`.
PROJECTED = ("projection", "region_norm", "channel_norm")


class Projection(NamedTuple):
    """The patch projections of some front ends, with the last norm's affine part folded in."""

    matrix: Tensor  # (group, a patch's values, front end × width)
    totals: Tensor  # of its columns, as (front end, group, width)
    bias: Tensor  # (front end, width)


def projection_of(front_ends: Sequence[nn.Module], dtype: torch.dtype) -> Projection:
    def stacked(*names: str) -> Tensor:
        parts = tuple(each.get_parameter(name) for each in front_ends for name in names)
        return torch.cat(parts).unflatten(0, (len(front_ends), -1))

    weight, offset = (
        stacked(f"region_norm.{k}", f"channel_norm.{k}")[:, None] for k in ("weight", "bias")
    )
    by_filter = stacked("projection.weight").unflatten(2, (weight.shape[-1], -1, PATCH_SAMPLES))
    totals, features = by_filter.sum((3, 4)), by_filter.shape[3]
    scaled = _padded((by_filter * weight[..., None, None]).to(dtype), 0, _lacking(features))
    matrix = scaled.flatten(0, 1).unflatten(1, (GROUPS, -1)).permute(1, 0, 4, 2, 3).flatten(2).mT
    bias = stacked("projection.bias") + (totals * offset).sum(-1)
    return Projection(matrix, (totals * weight).unflatten(2, (GROUPS, -1)).sum(-1).mT, bias)


def tokens(
    own: Mapping[str, Tensor],
    projection: Projection,
    choice: Tensor | None,
    signal: Tensor,
    sites: Tensor,
) -> Tensor:
    """Return (window, patch, width) tokens.

    `own` has a front end's parameters for each window, and `choice` says which of several
    projections each takes. `sites` is (window, electrode), with -1 for padding.
    """
    (windows, electrodes, samples), dtype = signal.shape, projection.matrix.dtype
    present, absent = sites >= 0, ROWS - electrodes
    counts, features = present.sum(1, dtype=torch.int32), own["norms.0.weight"].shape[1]
    values, more = (counts * samples)[:, None, None], _lacking(features)

    def norm_after(layer: int, sums: Tensor) -> Tensor:
        names = f"convolutions.{layer}.bias", f"norms.{layer}.weight", f"norms.{layer}.bias"
        return _padded(_norm(sums[..., :features] / values, *(own[each] for each in names)), more)

    with torch.autocast(signal.device.type, enabled=False):
        signal = torch.where(present[..., None], signal, 0).mT
        signal = F.pad(signal, (0, absent, TAPS // 2 - 1, TAPS // 2 + 1))
        taps = _padded(own["convolutions.0.weight"].flatten(2).mT, more, 1)
        z, sums = First.apply(signal, taps, counts, dtype)
        for layer in (1, 2):
            weight = _padded(
                own[f"convolutions.{layer}.weight"].squeeze(3).permute(0, 3, 2, 1), more, more
            )
            z, sums = Convolve.apply(z, norm_after(layer - 1, sums), weight, counts)
        by_region, by_site = lookup_of(sites).tensor_split([len(REGIONS)], -1)
        mix = torch.cat([by_region @ own["region_filters"], by_site @ own["channel_filters"]], -1)
        mixed, sums = Mix.apply(z, norm_after(2, sums), _padded(mix.mT, absent), counts)
        parts = mixed.view(GROUPS, windows * samples // PATCH_SAMPLES, -1) @ projection.matrix
        moments = sums.unflatten(-1, (GROUPS, -1)).mean(-1) / (samples * features)
        return _finished(parts.unflatten(1, (windows, -1)), moments, projection, choice)


def _finished(
    parts: Tensor, moments: Tensor, projection: Projection, choice: Tensor | None
) -> Tensor:
    """Apply each window's last norm to each group's product, which spares a pass over its input."""
    _, totals, bias = projection
    if choice is not None:
        by_front_end = parts.unflatten(-1, bias.shape)
        shape = (*parts.shape[:3], 1, bias.shape[1])
        parts = by_front_end.gather(3, choice.view(-1, 1, 1, 1).expand(shape)).squeeze(3)
        hot = (choice[:, None] == torch.arange(len(bias), device=choice.device)).float()
        totals, bias = (hot @ totals.flatten(1)).unflatten(1, (GROUPS, -1)), hot @ bias
    mean, square = moments.unbind(1)
    precision = (square - mean * mean + NORM_EPSILON).rsqrt()
    shift = bias - ((mean * precision)[..., None] * totals).sum(1)
    return F.gelu((parts * precision.T[..., None, None]).sum(0) + shift[:, None])


def _norm(moments: Tensor, bias: Tensor, weight: Tensor, offset: Tensor) -> Tensor:
    """Return (window, scale or shift, feature). The convolution's bias enters only here."""
    mean, square = moments.unflatten(-1, (NORM_GROUPS, -1)).unbind(1)
    bias, weight, offset = (
        each.unflatten(-1, (NORM_GROUPS, -1)) for each in (bias, weight, offset)
    )
    between, centre = torch.var_mean(mean + bias, -1, correction=0, keepdim=True)
    within = torch.addcmul(square, mean, mean, value=-1).mean(-1, keepdim=True)
    scale = (within + between + NORM_EPSILON).rsqrt() * weight
    return torch.stack([scale, torch.addcmul(offset, bias - centre, scale)], 1).flatten(2)


def _lacking(features: int) -> int:
    """Count the features of zeros that make 16 or 32, which are what `tl.dot` takes."""
    return -features % 16


def _padded(tensor: Tensor, *amounts: int) -> Tensor:
    """Append zeros along the last axis, and then along those before it."""
    return F.pad(tensor, [n for each in amounts for n in (0, each)]) if any(amounts) else tensor
