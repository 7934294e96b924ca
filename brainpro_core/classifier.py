"""The classifier: BrainPro's encoders or the compact one, then pooling and a head."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.batch import Batch
from brainpro_core.compact import CompactEncoder
from brainpro_core.config import BACKBONES, SHARED, Backbone, Compact, Head, Pooling
from brainpro_core.encoder import Encoder
from brainpro_core.logits import to_probabilities
from brainpro_core.model import BrainPro
from brainpro_core.spectra import SpectralHead
from brainpro_core.template import MAX_SAMPLES, PATCH_SAMPLES
from brainpro_core.weights import read_model, write_model

HIDDEN_WIDTH = 200
POOLED_TOKENS = 5
BINS = 8
LABEL_SMOOTHING = 0.1


def pool(tokens: Tensor, pooling: Pooling) -> Tensor:
    """Pool (window, token, width) to (window, feature). `avg` counts a shorter last run too."""
    if pooling == "mean":
        return tokens.mean(1)
    if pooling == "avg":
        tokens = torch.stack([run.mean(1) for run in tokens.split(POOLED_TOKENS, dim=1)], dim=1)
    if pooling == "bins":
        count = tokens.shape[1]
        bins = torch.arange(count, device=tokens.device) * min(BINS, count) // count
        inside = bins == torch.arange(min(BINS, count), device=tokens.device)[:, None]
        tokens = (tokens.mT @ (inside / inside.sum(1, keepdim=True)).T).mT
    return tokens.flatten(1)


def piece_starts(samples: int, length: int) -> list[int]:
    """Return the starts of the fewest pieces that cover a window, overlapping evenly."""
    gaps = math.ceil((samples - length) / length)
    return [(samples - length) * number // max(gaps, 1) for number in range(gaps + 1)]


def pieces_of(batch: Batch, length: int) -> list[Batch]:
    starts = piece_starts(batch.signal.shape[-1], length)
    return [replace(batch, signal=batch.signal[..., start : start + length]) for start in starts]


class Classifier(nn.Module):
    """Encoders with a classification head, from scratch unless made by `from_pretrained`."""

    def __init__(self, architecture: Backbone, head: Head) -> None:
        super().__init__()
        self.piece_samples = min(head.n_times, head.piece_samples or MAX_SAMPLES)
        longest = min(head.n_times, MAX_SAMPLES)
        if head.n_times < 1 or head.n_times % PATCH_SAMPLES or head.n_times % longest:
            raise ValueError(
                f"n_times must be a multiple of {PATCH_SAMPLES} up to {MAX_SAMPLES}, or a "
                f"multiple of {MAX_SAMPLES}, not {head.n_times}."
            )
        self.architecture = architecture
        self.settings = head
        self.branches = (SHARED, *head.branches)
        dropout = 0.0 if head.linear_probe else head.dropout
        self.encoders = nn.ModuleList(_encoder(architecture, dropout) for _ in self.branches)
        self.encoders.requires_grad_(not head.linear_probe)

        tokens = self.piece_samples // PATCH_SAMPLES
        kept = pool(torch.zeros(1, tokens, 1), head.pooling).shape[1]
        features = kept * len(self.branches) * architecture.width
        self.spectral = SpectralHead(head.logits) if head.spectral else None
        self.head: nn.Module
        if head.linear_probe:
            self.head = nn.Linear(features, head.logits)
        elif isinstance(architecture, Compact):
            self.head = nn.Sequential(nn.Dropout(head.dropout), nn.Linear(features, head.logits))
            nn.init.zeros_(self.head.get_parameter("1.weight"))
        else:
            self.head = nn.Sequential(
                nn.Linear(features, head.hidden_factor * HIDDEN_WIDTH),
                nn.ELU(),
                nn.Dropout(head.dropout),
                nn.Linear(head.hidden_factor * HIDDEN_WIDTH, HIDDEN_WIDTH),
                nn.ELU(),
                nn.Dropout(head.dropout),
                nn.Linear(HIDDEN_WIDTH, head.logits),
            )

    @classmethod
    def from_pretrained(
        cls, pretrained: BrainPro, head: Head, keep_positions: bool = False
    ) -> Self:
        """Copy the encoders. Position tables start afresh unless they are kept or frozen."""
        classifier = cls(pretrained.architecture, replace(head, standardise=pretrained.standardise))
        for branch, encoder in zip(classifier.branches, classifier.encoders, strict=True):
            tensors = pretrained.encoder(branch).state_dict()
            if not (head.linear_probe or keep_positions):
                tensors["transformer.positions"] = encoder.get_parameter("transformer.positions")
            encoder.load_state_dict(tensors)
        return classifier

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits, averaged over pieces: one for two classes, else one for each class."""
        samples = batch.signal.shape[-1]
        is_crop = self.training and samples == self.piece_samples
        if samples != self.settings.n_times and not is_crop:
            raise ValueError(f"Expected {self.settings.n_times} samples a window, not {samples}.")
        pieces = pieces_of(batch, self.piece_samples)
        logits = torch.stack([self._piece_logits(piece) for piece in pieces]).float().mean(0)
        if self.spectral is None:
            return logits
        return logits.lerp(self.spectral(batch), self.spectral.share)

    def _piece_logits(self, piece: Batch) -> Tensor:
        if self.settings.standardise:
            piece = piece.standardised()
        tokens = torch.cat([encoder(piece) for encoder in self.encoders], dim=-1)
        return self.head(pool(tokens, self.settings.pooling))

    def save(self, folder: str | Path) -> None:
        backbone = next(k for k, kind in BACKBONES.items() if isinstance(self.architecture, kind))
        settings = {"architecture": asdict(self.architecture), "head": asdict(self.settings)}
        write_model(folder, "fine-tuned", self, {"backbone": backbone, **settings})

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        description, tensors = read_model(folder, "fine-tuned")
        head = description["head"] | {"branches": tuple(description["head"]["branches"])}
        backbone = BACKBONES[description.get("backbone", "paper")]
        classifier = cls(backbone(**description["architecture"]), Head(**head))
        classifier.load_state_dict(tensors)
        return classifier.eval()


def _encoder(architecture: Backbone, dropout: float) -> nn.Module:
    if isinstance(architecture, Compact):
        return CompactEncoder(architecture)
    return Encoder(architecture, dropout)


def classification_loss(
    logits: Tensor,
    classes: Tensor,
    label_smoothing: float = LABEL_SMOOTHING,
    class_weights: Tensor | None = None,
) -> Tensor:
    """Return binary cross-entropy for one logit, or else cross-entropy with label smoothing."""
    if logits.shape[1] == 1:
        truth = classes.to(logits.dtype)
        losses = F.binary_cross_entropy_with_logits(logits[:, 0], truth, reduction="none")
    else:
        losses = F.cross_entropy(logits, classes, label_smoothing=label_smoothing, reduction="none")
    return (losses if class_weights is None else losses * class_weights[classes]).mean()


def probabilities(logits: Tensor) -> Tensor:
    """(window, class), in float64 so that confident windows keep their order."""
    return to_probabilities(logits.double(), torch, torch.special)
