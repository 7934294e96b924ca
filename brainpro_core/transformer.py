"""The pre-norm transformer that encoders and decoders are built on."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.config import Architecture
from brainpro_core.frontend import xavier_parameter
from brainpro_core.template import MAX_PATCHES


class Linear(nn.Linear):
    """torch's layer, which also takes a weight and a bias for each window, as `any_mix` gives."""

    def forward(self, input: Tensor) -> Tensor:
        if self.weight.ndim == 2:
            return super().forward(input)
        if self.bias is None:
            return torch.bmm(input, self.weight.mT)
        return torch.baddbmm(self.bias[:, None], input, self.weight.mT)


class LayerNorm(nn.LayerNorm):
    """torch's layer, which also takes a weight and a bias for each window."""

    def forward(self, input: Tensor) -> Tensor:
        if self.weight.ndim == 1:
            return super().forward(input)
        normal = F.layer_norm(input, self.normalized_shape, eps=self.eps)
        return torch.addcmul(self.bias[:, None], normal, self.weight[:, None])


class Block(nn.Module):
    def __init__(self, width: int, architecture: Architecture) -> None:
        super().__init__()
        self.heads = architecture.heads
        inner = architecture.heads * architecture.head_width
        self.attention_norm = LayerNorm(width)
        self.qkv = Linear(width, 3 * inner, bias=False)
        self.attention_out = Linear(inner, width)
        self.mlp_norm = LayerNorm(width)
        self.mlp_in = Linear(width, architecture.mlp_width)
        self.mlp_out = Linear(architecture.mlp_width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(tokens)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.attention_out(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(tokens))))


class Transformer(nn.Module):
    """Learned positions, residual blocks and a final norm."""

    def __init__(
        self, width: int, blocks: int, architecture: Architecture, dropout: float = 0.0
    ) -> None:
        super().__init__()
        # Shaped as in the published weights, since the shape also sets Xavier's scale.
        self.positions = xavier_parameter(1, MAX_PATCHES, width)
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.Sequential(*(Block(width, architecture) for _ in range(blocks)))
        self.norm = LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.dropout(tokens + self.positions.flatten(0, -3)[:, : tokens.shape[1]])
        return self.norm(self.blocks(tokens))
