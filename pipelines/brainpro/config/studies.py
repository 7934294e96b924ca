"""The paper's studies, which a profile switches on."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt

from brainpro.config.base import AnyCase, Name, OneOrMore, Settings
from brainpro.config.training import PretrainingAblation
from brainpro_core.config import SHARED

NO_PRETRAINING = "no-pretraining"
Ablation = Literal[PretrainingAblation, "no-pretraining"]


def _spelled_out(value: Any) -> Any:
    words = value if isinstance(value, list) else [value]
    if any(each is True or str(each).strip().lower() == "all" for each in words):
        return list(get_args(Ablation))
    return [] if value is False or value is None else words


def _once_each(values: list[Any]) -> list[Any]:
    return [value for place, value in enumerate(values) if value not in values[:place]]


def _beside_shared(branches: list[str]) -> list[str]:
    return [each for each in _once_each(branches) if each != SHARED]


_Once = AfterValidator(_once_each)
_Rising = AfterValidator(lambda values: sorted(set(values)))
Ablations = Annotated[list[AnyCase[Ablation]], BeforeValidator(_spelled_out)]
Proportion = Annotated[float, Field(gt=0, lt=1)]
Combination = Annotated[OneOrMore[Name], AfterValidator(_beside_shared)]


class Studies(Settings):
    ablations: Annotated[Ablations, _Once] = Field(default=[])
    branches: Annotated[OneOrMore[Combination], _Once] = Field(default=[])
    linear_probe: bool = False
    dropped_electrodes: Annotated[OneOrMore[Proportion], _Rising] = Field(default=[])
    calibration: Annotated[OneOrMore[NonNegativeInt], _Rising] = Field(default=[])
    training_people: Annotated[OneOrMore[PositiveInt], _Rising] = Field(default=[])

    @property
    def vary_brainpro(self) -> bool:
        return bool(self.ablations or self.branches or self.linear_probe)

    @property
    def pretrained(self) -> list[str]:
        """The ablations that need a pretrained model of their own."""
        return [each for each in self.ablations if each != NO_PRETRAINING]
