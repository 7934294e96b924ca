"""AdamW with gradient clipping and a warm-up and cosine schedule."""

import math

import torch
from torch import nn

from brainpro.config.recipes import Finetuning, Pretraining
from brainpro.errors import BrainProError


class Optimiser:
    def __init__(
        self,
        model: nn.Module,
        recipe: Pretraining | Finetuning,
        steps_per_epoch: int,
        warmup_epochs: float = 0,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        self._recipe = recipe
        self._parameters = [each for each in model.parameters() if each.requires_grad]
        self._adamw = torch.optim.AdamW(
            self._parameters, betas=betas, weight_decay=recipe.weight_decay, fused=True
        )
        self._warmup_steps = round(warmup_epochs * steps_per_epoch)
        self.total_steps = recipe.epochs * steps_per_epoch
        self.steps = 0

    def rate_at(self, step: int) -> float:
        peak = self._recipe.learning_rate
        final = min(peak, self._recipe.final_learning_rate)
        if step < self._warmup_steps:
            return peak * (step + 1) / self._warmup_steps
        progress = (step - self._warmup_steps) / max(1, self.total_steps - self._warmup_steps - 1)
        return final + (peak - final) * (1 + math.cos(math.pi * progress)) / 2

    def step(self) -> None:
        norm = nn.utils.clip_grad_norm_(self._parameters, self._recipe.max_gradient_norm)
        if not norm.isfinite():
            raise BrainProError(
                f"Training diverged at step {self.steps + 1}: the gradient is not finite. "
                "Lower learning_rate."
            )
        self._adamw.param_groups[0]["lr"] = self.rate_at(self.steps)
        self._adamw.step()
        # AdamW passes over a parameter whose gradient is None, but would decay one at zero.
        self._adamw.zero_grad(set_to_none=True)
        self.steps += 1
