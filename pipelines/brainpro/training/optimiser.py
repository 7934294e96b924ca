"""AdamW with gradient clipping and a warm-up and cosine schedule."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

PRETRAINING_BETAS = (0.9, 0.98)


@dataclass(frozen=True)
class Schedule:
    peak: float
    final: float
    steps: int
    warmup_steps: int = 0

    def rate_at(self, step: int) -> float:
        if step < self.warmup_steps:
            return self.peak * (step + 1) / self.warmup_steps
        final = min(self.peak, self.final)
        progress = (step - self.warmup_steps) / max(1, self.steps - self.warmup_steps - 1)
        return final + (self.peak - final) * (1 + math.cos(math.pi * progress)) / 2


class Optimiser:
    def __init__(
        self,
        model: nn.Module,
        schedule: Schedule,
        weight_decay: float,
        max_gradient_norm: float,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        self.schedule = schedule
        self.steps = 0
        self._max_norm = max_gradient_norm
        self._parameters = {k: v for k, v in model.named_parameters() if v.requires_grad}
        self._adamw = torch.optim.AdamW(
            self._parameters.values(), betas=betas, weight_decay=weight_decay, fused=True
        )

    def step(self) -> Tensor:
        """Update, and return the gradient's norm unread. The caller checks it before saving."""
        norm = nn.utils.clip_grad_norm_(self._parameters.values(), self._max_norm)
        self._adamw.param_groups[0]["lr"] = self.schedule.rate_at(self.steps)
        self._adamw.step()
        # AdamW passes over a parameter whose gradient is None, but would decay one at zero.
        self._adamw.zero_grad(set_to_none=True)
        self.steps += 1
        return norm

    def state_dict(self) -> dict[str, Tensor]:
        state = {
            f"{name}.{key}": value
            for name, parameter in self._parameters.items()
            for key, value in self._adamw.state.get(parameter, {}).items()
        }
        return state | {"steps": torch.tensor(self.steps)}

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        numbers = {name: number for number, name in enumerate(self._parameters)}
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for place, value in tensors.items():
            name, _, key = place.rpartition(".")
            if name:
                state[numbers[name]][key] = value
        self._adamw.load_state_dict(self._adamw.state_dict() | {"state": dict(state)})
        self.steps = int(tensors["steps"])
