"""An encoder turns a window into tokens, and a decoder turns tokens back into a window."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from brainpro_core.batch import Batch
from brainpro_core.config import Architecture
from brainpro_core.frontend import FrontEnd
from brainpro_core.template import MAX_SAMPLES, SITES
from brainpro_core.transformer import Linear, Transformer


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
    """A reconstruction decoder, with an output layer for each of an objective's `widths`."""

    def __init__(
        self, architecture: Architecture, encoders: int, widths: Mapping[str, int]
    ) -> None:
        super().__init__()
        width, self.targets = encoders * architecture.width, list(widths)
        self.transformer = Transformer(width, architecture.decoder_blocks, architecture)
        for name, values in widths.items():
            self.add_module(name, Linear(width, len(SITES) * values))

    def forward(self, tokens: Tensor, sites: Tensor) -> dict[str, Tensor]:
        """Predict each target at `sites`, as (window, channel, token × width)."""
        tokens = self.transformer(tokens)
        windows = torch.arange(len(sites), device=sites.device)

        def predicted(name: str) -> Tensor:
            by_site = self.get_submodule(name)(tokens).unflatten(-1, (len(SITES), -1))
            return by_site.transpose(1, 2)[windows[:, None], sites].flatten(2)

        return {name: predicted(name) for name in self.targets}
