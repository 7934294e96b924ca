"""What a dataset's YAML can say about how its files are read."""

from collections.abc import Mapping
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from brainpro.config.base import AnyCase, Name, OneOrMore, Settings
from brainpro.config.paths import fits
from brainpro.config.selection import Text, Where, holds

Axis = AnyCase[Literal["trial", "channel", "time"]]
_MICROVOLTS = {"v": 1e6, "mv": 1e3, "uv": 1.0, "nv": 1e-3}
# The micro sign, Greek mu, and those two in UTF-8 or Shift JIS when read as Latin-1.
_MICRO = ("\xc2\xb5", "\xce\xbc", "\x83\xca", "\xb5", "\N{GREEK SMALL LETTER MU}")
_SPELLED_OUT = {"micro": "u", "milli": "m", "nano": "n", "volts": "v", "volt": "v"}


def microvolts_in(unit: str) -> float | None:
    """Return how many microvolts a unit is, or None if it is no unit of voltage."""
    for sign in _MICRO:
        unit = unit.replace(sign, "u")
    unit = unit.lower().strip(" \0")
    for word, letter in _SPELLED_OUT.items():
        unit = unit.replace(word, letter)
    return _MICROVOLTS.get(unit)


def _known_unit(unit: str) -> str:
    if not microvolts_in(unit):
        raise ValueError(f"unknown unit {unit!r}. Choose from: nV, uV, mV, V.")
    return unit


Unit = Annotated[str, AfterValidator(_known_unit)]
AUTO: Final = "auto"
Mains = Literal[50, 60, "auto"] | None
Reader = AnyCase[Literal["atten", "bcic2020-test", "bnci", "seed-vii"]]


class Trial(Settings):
    onset: NonNegativeFloat
    end: PositiveFloat
    event: Text

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end <= self.onset:
            raise ValueError("end must come after onset")
        return self


class Reading(Settings):
    reader: Reader | None = None
    mains: Mains = None
    headset: Name | None = None
    stream: Text | None = None
    cap: str | None = None
    channels: list[Text | None] | dict[Text, Text | None] | None = None
    unit: Unit | None = None
    scale: PositiveFloat | None = None
    plausible_uv: Annotated[list[PositiveFloat], Field(min_length=2, max_length=2)] | None = None
    sample_bits: Literal[16, 32] | None = None
    trials: list[Trial] | None = None
    trigger: Text | None = None
    trigger_mask: PositiveInt | None = None
    event_column: str | None = None
    # For arrays, which have no header.
    sfreq: PositiveFloat | None = None
    key: Text | None = None
    labels_key: Text | None = None
    channels_key: Text | None = None
    sfreq_key: Text | None = None
    labels: list[Text] | None = None
    axes: list[Axis] | None = None

    @field_validator("mains", mode="before")
    @classmethod
    def _known_mains(cls, mains: object) -> object:
        if mains not in (50, 60, AUTO, None):
            raise ValueError(f"give 50, 60, auto or null, without quotes or a unit, not {mains!r}")
        return mains

    @field_validator("channels", mode="before")
    @classmethod
    def _names(cls, channels: Any) -> Any:
        if not isinstance(channels, list | dict | None):
            raise ValueError("give a list, as in [Fp1, Fp2], or new names, as in {Ch1: Fp1}")
        return channels

    @field_validator("axes")
    @classmethod
    def _each_axis_once(cls, axes: list[str] | None) -> list[str] | None:
        if axes and sorted(axes) not in (["channel", "time"], ["channel", "time", "trial"]):
            raise ValueError("list channel, time and, if there is one, trial, each once")
        return axes


class Override(Reading):
    """Other settings for some of a dataset's files."""

    paths: OneOrMore[str] = Field(default=[])
    where: Where = Field(default={})

    @model_validator(mode="after")
    def _for_some_files(self) -> Self:
        if not (self.paths or self.where):
            raise ValueError("say which files it is for, with paths or where")
        return self

    def applies(self, path: str, fields: Mapping[str, str]) -> bool:
        fits_a_path = not self.paths or any(fits(path, glob) for glob in self.paths)
        return fits_a_path and holds(self.where, fields)
