"""How a dataset is filtered and cut into windows for one use: the corpus, or a benchmark."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from brainpro.config.base import AnyCase, OneOrMore, Settings
from brainpro.config.selection import Text, Where, holds, is_selected, may_hold
from brainpro_core.template import MAX_SAMPLES, PATCH_SAMPLES, SFREQ

EVENT = "event"


class Filter(Settings):
    """The pass band in Hz, by default that of the paper's pretraining."""

    low: Annotated[float, Field(ge=0.01, lt=40)] = 0.1
    high: Annotated[float, Field(gt=0, le=0.45 * SFREQ)] = 75.0
    notch: bool = True

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class Windows(Settings):
    seconds: PositiveFloat
    offset: float = 0.0  # seconds from an event, or else from the start of the recording
    per_event: PositiveInt | AnyCase[Literal["all"]] = 1
    max_per_recording: PositiveInt | None = None
    reject_uv: PositiveFloat | None = None

    @field_validator("seconds")
    @classmethod
    def _fits_the_model(cls, seconds: float) -> float:
        unit = PATCH_SAMPLES if seconds * SFREQ <= MAX_SAMPLES else MAX_SAMPLES
        if not math.isclose(seconds * SFREQ, unit * round(seconds * SFREQ / unit)):
            raise ValueError("a window is a multiple of 0.1 s up to 10 s, or a multiple of 10 s")
        return seconds

    @property
    def samples(self) -> int:
        return round(self.seconds * SFREQ)


class SignalSettings(Settings):
    """All that is done to a recording on its way into a model."""

    filter: Filter | None = Filter()
    average_reference: bool = False
    ica_eog: OneOrMore[Text] = Field(default=[])
    windows: Windows
    keep_faults: bool = False
    detrend: bool = False  # each window loses its linear trend and its hum


class WindowSelection(SignalSettings):
    select: OneOrMore[Where] = Field(default=[])
    only: Where = Field(default={})  # must hold as well
    leave_out: OneOrMore[Where] = Field(default=[])
    classes: dict[Text, Where] = Field(default={})
    keep_copies: bool = False

    @property
    def signal_settings(self) -> SignalSettings:
        return SignalSettings(**self.model_dump(include=set(SignalSettings.model_fields)))

    @model_validator(mode="after")
    def _one_kind_of_class(self) -> Self:
        by_event = {EVENT in where for where in self.classes.values()}
        if len(by_event) > 1:
            raise ValueError("either every class names an event, or none does")
        if self.windows.offset < 0 and by_event != {True}:
            raise ValueError("a negative offset needs classes that name an event")
        if self.windows.per_event != 1 and by_event != {True}:
            raise ValueError("windows.per_event needs classes that name an event")
        return self

    @property
    def events(self) -> list[str]:
        return [event for where in self.classes.values() for event in where.get(EVENT, [])]

    def conditions(self) -> list[Where]:
        return [*self.select, self.only, *self.field_conditions().values()]

    def field_conditions(self) -> dict[str, Where]:
        """Return what each class asks of a recording's fields."""
        return {
            name: {field: values for field, values in where.items() if field != EVENT}
            for name, where in self.classes.items()
        }

    def classes_in(self, fields: Mapping[str, str]) -> dict[str, list[str]]:
        """Return the classes that a recording can hold, each with its events, if it has any."""
        return {
            name: self.classes[name].get(EVENT, [])
            for name, where in self.field_conditions().items()
            if holds(where, fields)
        }

    def uses(self, fields: Mapping[str, str]) -> bool:
        has_class = not self.classes or bool(self.classes_in(fields))
        is_chosen = is_selected(self.select, fields) and holds(self.only, fields)
        return has_class and is_chosen and self.may_select(fields)

    def may_select(self, fields: Mapping[str, str]) -> bool:
        if not may_hold(self.only, fields) or any(holds(w, fields) for w in self.leave_out):
            return False
        return not self.select or any(may_hold(where, fields) for where in self.select)

    def lacks(self, fields: Mapping[str, str]) -> list[str]:
        """Return the missing fields that could make this selection use a recording."""
        open_ones = (where for where in self.conditions() if may_hold(where, fields))
        return sorted({field for where in open_ones for field in where if field not in fields})
