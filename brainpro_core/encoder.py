"""An encoder turns a window into tokens, and a decoder turns tokens back into a window."""

import torch
from torch import Tensor, nn

from brainpro_core.batch import Batch
from brainpro_core.config import Architecture
from brainpro_core.frontend import FrontEnd
from brainpro_core.template import MAX_SAMPLES, PATCH_SAMPLES, SITES
from brainpro_core.transformer import Transformer


class Encoder(nn.Module):
    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.front_end = FrontEnd(architecture)
        self.transformer = Transformer(
            architecture.width, architecture.blocks, architecture, dropout
        )

    def forward(self, batch: Batch) -> Tensor:
        """Encode a batch into tokens of shape (window, patch, width)."""
        samples = batch.signal.shape[-1]
        if samples > MAX_SAMPLES:
            raise ValueError(f"A window has at most {MAX_SAMPLES} samples, not {samples}.")
        return self.transformer(self.front_end(batch))


class Decoder(nn.Module):
    def __init__(self, architecture: Architecture, encoders: int = 2) -> None:
        super().__init__()
        width = encoders * architecture.width
        self.transformer = Transformer(width, architecture.decoder_blocks, architecture)
        self.output = nn.Linear(width, len(SITES) * PATCH_SAMPLES)

    def forward(self, tokens: Tensor, sites: Tensor) -> Tensor:
        """Rebuild the (window, channel, time) signal at `sites` from the encoders' tokens."""
        tokens = self.transformer(tokens)
        by_site = self.output(tokens).unflatten(-1, (len(SITES), PATCH_SAMPLES)).transpose(1, 2)
        windows = torch.arange(len(sites), device=sites.device)
        return by_site[windows[:, None], sites].flatten(2)
