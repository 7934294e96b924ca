"""Torch models that are trained as baselines: EEGNet, and any that a profile names."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue, field_serializer, field_validator

from brainpro.config.base import Settings
from brainpro.config.training import Finetuning

EEGNET = "eegnet"
# BrainPro's rates are far too low for a small network that starts from nothing.
LEARNING_RATE = 3e-3
EEGNET_EPOCHS = 4  # times BrainPro's, since its steps are cheap and it needs many
ONLY_BRAINPROS = {"branches", "pooling", "hidden_factor", "dropout", "linear_probe"}
ONLY_BRAINPROS |= {"keep_positions", "spectral"}


def _importable(text: str) -> str:
    path = text.strip().replace(":", ".")
    if "." not in path or not all(map(str.isidentifier, path.split("."))):
        raise ValueError(f"{text!r} is no module and class, such as braindecode.models.Deep4Net")
    return path


class Network(Settings):
    factory: Annotated[str, AfterValidator(_importable)] | None = None  # None: our EEGNet
    arguments: dict[str, JsonValue] = Field(default={})
    finetuning: Finetuning = Finetuning()

    @field_validator("finetuning")
    @classmethod
    def _applies(cls, finetuning: Finetuning) -> Finetuning:
        for key in sorted(finetuning.model_fields_set & ONLY_BRAINPROS):
            raise ValueError(f"{key} is only BrainPro's. This model's own go under `arguments`")
        return finetuning

    @field_serializer("finetuning")
    def _only_what_is_set(self, finetuning: Finetuning) -> dict[str, Any]:
        """Or in a worker's copy of the plan, the defaults would override the benchmark's recipe."""
        return finetuning.model_dump(exclude_unset=True)
