"""Which of the spatial filters each electrode of a cap takes."""

from functools import cache

import torch
from torch import Tensor

from brainpro_core.device import send
from brainpro_core.template import REGIONS, SITES, region_of


def lookup_of(sites: Tensor) -> Tensor:
    """Return each electrode's share in each region's average, then a one-hot row of its site.

    `sites` is (window, electrode). Its padding of -1 gets rows of zeros.
    """
    members, own = _rows(sites.device)[sites].tensor_split([len(REGIONS)], -1)
    return torch.cat([members / members.sum(-2, keepdim=True).clamp(min=1), own], -1)


@cache
def _rows(device: torch.device) -> Tensor:
    rows = [
        [float(region_of(site) == each) for each in REGIONS]
        + [float(site == each) for each in SITES]
        for site in SITES
    ]
    with torch.inference_mode(False):
        return send([*rows, [0.0] * len(rows[0])], device)
