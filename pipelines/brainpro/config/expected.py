"""What a publisher's release holds, and how many windows a protocol makes of it."""

import math
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, product
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from brainpro.config.base import AnyCase, OneOrMore, Settings
from brainpro.config.selection import Where, canonical, spelled_out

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

    def gaps(self, present: Collection[Mapping[str, str]]) -> dict[str, dict[str, str]]:
        """Return what recordings with these fields lack, in words and, where known, as fields."""
        if absent := list(self._absent(present)):
            return {", ".join(f"{k} {v}" for k, v in each.items()): each for each in absent}
        # A backup of a file is no second recording.
        found = {
            "recordings": len({tuple(map(canonical, each.values())) for each in present}),
            "subjects": len({canonical(each.get("subject", "")) for each in present}),
        }
        for kind, count in found.items():
            if count < (stated := getattr(self, kind) or 0):
                return {f"{stated - count:,} of {stated:,} {kind}": {}}
        return {}

    def _absent(self, present: Collection[Mapping[str, str]]) -> Iterator[dict[str, str]]:
        """Yield the combinations that have no recording. An empty field matches every value."""
        keys = {tuple(canonical(each[field]) for field in self.each) for each in present}
        shapes = {tuple(map(bool, key)) for key in keys}
        for fields in self.combinations() if self.each else []:
            own = [canonical(value) for value in fields.values()]
            spellings = (
                tuple(value if is_known else "" for value, is_known in zip(own, shape, strict=True))
                for shape in shapes
            )
            if keys.isdisjoint(spellings):
                yield fields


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
