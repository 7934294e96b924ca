"""Tensors in the layout of the authors' checkpoint, drawn by the parity cases' recipe."""

import json
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import torch

PARITY = Path(__file__).parents[1] / "core/parity"


def drawn_weight(name, shape):
    z = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if name.endswith(("bias", "pos_embedding", "mask_token")):
        return 0.1 * z
    return 1 + 0.1 * z if len(shape) == 1 else z / np.sqrt(np.prod(shape[1:]))


@cache
def authors_tensors():
    shapes = json.loads((PARITY / "tensors.json").read_text())
    return {k: torch.tensor(drawn_weight(k, v), dtype=torch.float32) for k, v in shapes.items()}
