"""The authors' names and shapes for the base model's tensors. It needs no more than torch."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from brainpro.errors import BrainProError, abbreviate
from brainpro.text import printable
from brainpro_core import BrainPro

# From our names to theirs.
_RENAMES = [
    (r"front_end\.convolutions\.(\d)", lambda m: f"temporal_encoder.conv{int(m[1]) + 1}"),
    (r"front_end\.norms\.(\d)", lambda m: f"temporal_encoder.norm{int(m[1]) + 1}"),
    (r"front_end\.channel_filters", "spatial_encoder.fine_grade_spatial_filters"),
    (r"front_end\.region_filters", "spatial_encoder.coarse_grade_spatial_filters"),
    (r"front_end\.channel_norm", "spatial_encoder.activation_fine.1"),
    (r"front_end\.region_norm", "spatial_encoder.activation_coarse.1"),
    (r"front_end\.projection", "to_token.to_out.0"),
    (r"transformer\.positions", "pos_embedding"),
    (r"blocks\.(\d)\.attention_norm", r"layers.\1.0.norm"),
    (r"blocks\.(\d)\.qkv", r"layers.\1.0.to_qkv"),
    (r"blocks\.(\d)\.attention_out", r"layers.\1.0.to_out.0"),
    (r"blocks\.(\d)\.mlp_norm", r"layers.\1.1.net.0"),
    (r"blocks\.(\d)\.mlp_in", r"layers.\1.1.net.1"),
    (r"blocks\.(\d)\.mlp_out", r"layers.\1.1.net.4"),
    (r"output", "to_out.0"),
]
_MASK = "mask_token"


def converted(theirs: Mapping[Any, Any], origin: object) -> BrainPro:
    """Load their tensors, which must match ours exactly. The decoders may all be absent."""
    encoders_only = not any(str(name).startswith("decoders.") for name in theirs)
    model = BrainPro(encoders_only=encoders_only)
    ours = model.state_dict()
    name_of = {_their_name(name): name for name in ours}
    shapes = {their: tuple(ours[name].shape) for their, name in name_of.items()}
    shapes[_MASK] = (1, 1, *shapes[_MASK])
    if encoders_only:  # only pretraining uses the mask's token
        theirs = {_MASK: torch.zeros(shapes[_MASK]), **theirs}
    present = {name: theirs[name] for name in shapes if name in theirs}
    tensors = {k: v for k, v in present.items() if isinstance(v, Tensor) and v.is_floating_point()}
    problems = {
        "missing": [name for name in shapes if name not in theirs],
        "extra": [name for name in theirs if name not in shapes],
        "misshapen": [
            f"{name} is {tuple(tensor.shape)}, not {shapes[name]}"
            for name, tensor in tensors.items()
            if tensor.shape != shapes[name]
        ],
        "not finite numbers": [
            k for k in present if k not in tensors or not tensors[k].isfinite().all()
        ],
    }
    lines = [f"  {len(v)} {k}: {abbreviate(v, '; ', 20)}" for k, v in problems.items() if v]
    if lines:
        heading = f"{origin} is not the authors' base model. Tensors:"
        raise BrainProError("\n".join([heading, *map(printable, lines)]))
    model.load_state_dict(
        {name: tensors[their].reshape_as(ours[name]) for their, name in name_of.items()}
    )
    return model.eval()


def _their_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
    return name
