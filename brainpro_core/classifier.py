"""The fine-tuning model: the shared encoder, some process encoders, pooling and a head."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core.batch import Batch
from brainpro_core.config import SHARED, Architecture, Head, Pooling
from brainpro_core.encoder import Encoder
from brainpro_core.model import BrainPro
from brainpro_core.template import MAX_SAMPLES, PATCH_SAMPLES
from brainpro_core.weights import read_model, write_model

HIDDEN_WIDTH = 200
POOLED_TOKENS = 5
LABEL_SMOOTHING = 0.1


def pool(tokens: Tensor, pooling: Pooling) -> Tensor:
    """(window, token, width) to (window, feature). Under `avg` a shorter last run counts too."""
    if pooling == "mean":
        return tokens.mean(1)
    if pooling == "avg":
        tokens = torch.stack([run.mean(1) for run in tokens.split(POOLED_TOKENS, dim=1)], dim=1)
    return tokens.flatten(1)


class Classifier(nn.Module):
    """Built directly it starts from scratch; `from_pretrained` starts from a BrainPro model."""

    def __init__(self, architecture: Architecture, head: Head) -> None:
        super().__init__()
        self.piece_samples = min(head.n_times, MAX_SAMPLES)
        if head.n_times < 1 or head.n_times % PATCH_SAMPLES or head.n_times % self.piece_samples:
            raise ValueError(
                f"n_times must be a multiple of {PATCH_SAMPLES} up to {MAX_SAMPLES}, or a "
                f"multiple of {MAX_SAMPLES}, not {head.n_times}."
            )
        self.architecture = architecture
        self.settings = head
        self.branches = (SHARED, *head.branches)
        dropout = 0.0 if head.linear_probe else head.dropout
        self.encoders = nn.ModuleList(Encoder(architecture, dropout) for _ in self.branches)
        self.encoders.requires_grad_(not head.linear_probe)

        tokens = self.piece_samples // PATCH_SAMPLES
        kept = {"all": tokens, "avg": math.ceil(tokens / POOLED_TOKENS), "mean": 1}[head.pooling]
        features = kept * len(self.branches) * architecture.width
        logits = 1 if head.n_classes == 2 else head.n_classes
        self.head: nn.Module
        if head.linear_probe:
            self.head = nn.Linear(features, logits)
        else:
            self.head = nn.Sequential(
                nn.Linear(features, head.hidden_factor * HIDDEN_WIDTH),
                nn.ELU(),
                nn.Dropout(head.dropout),
                nn.Linear(head.hidden_factor * HIDDEN_WIDTH, HIDDEN_WIDTH),
                nn.ELU(),
                nn.Dropout(head.dropout),
                nn.Linear(HIDDEN_WIDTH, logits),
            )

    @classmethod
    def from_pretrained(cls, pretrained: BrainPro, head: Head) -> Self:
        """Copy the encoders. Position tables start afresh unless the encoders are frozen."""
        classifier = cls(pretrained.architecture, head)
        for branch, encoder in zip(classifier.branches, classifier.encoders, strict=True):
            tensors = pretrained.encoder(branch).state_dict()
            if not head.linear_probe:
                tensors["transformer.positions"] = encoder.get_parameter("transformer.positions")
            encoder.load_state_dict(tensors)
        return classifier

    def forward(self, batch: Batch) -> Tensor:
        """Logits: one for two classes, else one a class. Those of 10 s pieces are averaged."""
        samples = batch.signal.shape[-1]
        if samples != self.settings.n_times:
            raise ValueError(f"Expected {self.settings.n_times} samples a window, not {samples}.")
        logits = []
        for signal in batch.signal.split(self.piece_samples, dim=-1):
            piece = Batch(signal, batch.caps)
            tokens = torch.cat([encoder(piece) for encoder in self.encoders], dim=-1)
            logits.append(self.head(pool(tokens, self.settings.pooling)))
        return torch.stack(logits).float().mean(0)

    def save(self, folder: str | Path) -> None:
        settings = {"architecture": asdict(self.architecture), "head": asdict(self.settings)}
        write_model(folder, "fine-tuned", self, settings)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        description, tensors = read_model(folder, "fine-tuned")
        head = description["head"] | {"branches": tuple(description["head"]["branches"])}
        classifier = cls(Architecture(**description["architecture"]), Head(**head))
        classifier.load_state_dict(tensors)
        return classifier.eval()


def classification_loss(
    logits: Tensor, classes: Tensor, label_smoothing: float = LABEL_SMOOTHING
) -> Tensor:
    """Binary cross-entropy on one logit, and otherwise cross-entropy with label smoothing."""
    if logits.shape[1] == 1:
        return F.binary_cross_entropy_with_logits(logits[:, 0], classes.to(logits.dtype))
    return F.cross_entropy(logits, classes, label_smoothing=label_smoothing)


def probabilities(logits: Tensor) -> Tensor:
    """(window, class), in float64 so that confident windows keep their order."""
    logits = logits.double()
    if logits.shape[1] == 1:
        return torch.cat([-logits, logits], dim=1).sigmoid()
    return logits.softmax(dim=1)
