"""What a publisher's release holds, and how many windows a protocol makes of it."""

import math
from itertools import islice, product
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from brainpro.config.base import AnyCase, OneOrMore, Settings
from brainpro.config.selection import Where, spelled_out

MAX_COMBINATIONS = 100_000
Counted = Literal["windows", "train", "validation", "test", "recordings", "subjects"]


class Contents(Settings):
    each: Where = Field(default={})  # every combination of these values has a recording
    recordings: PositiveInt | None = None
    subjects: PositiveInt | None = None

    @model_validator(mode="after")
    def _few_enough(self) -> Self:
        if math.prod(map(len, self._values())) > MAX_COMBINATIONS:
            raise ValueError(f"each: the limit is {MAX_COMBINATIONS:,} combinations")
        return self

    def _values(self) -> list[list[str]]:
        return [list(islice(spelled_out(v), MAX_COMBINATIONS + 1)) for v in self.each.values()]

    def combinations(self) -> list[dict[str, str]]:
        return [dict(zip(self.each, values, strict=True)) for values in product(*self._values())]


class Counts(Settings):
    windows: PositiveInt | None = None
    train: PositiveInt | None = None
    validation: PositiveInt | None = None
    test: PositiveInt | None = None
    recordings: PositiveInt | None = None
    subjects: PositiveInt | None = None
    unconfirmed: OneOrMore[AnyCase[Counted]] = Field(default=[])

    @property
    def stated(self) -> dict[str, int]:
        return self.model_dump(exclude={"unconfirmed"}, exclude_none=True)
