"""What all settings share."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

T = TypeVar("T")


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _name(value: str) -> str:
    # Names become folders, asset keys and table cells, so they hold nothing that needs escaping.
    if not re.fullmatch(r"[a-z0-9]+([_-][a-z0-9]+)*", value):
        raise ValueError(f"{value!r} is not a name: use letters and digits, joined by - or _")
    return value


AnyCase = Annotated[T, BeforeValidator(_lower_case)]
OneOrMore = Annotated[list[T], BeforeValidator(_listed)]
Name = Annotated[str, BeforeValidator(_lower_case), AfterValidator(_name)]
Note = Annotated[str, BeforeValidator(lambda value: "" if value is None else str(value))]


def lower_keys(values: dict[Any, Any]) -> dict[Any, Any]:
    lowered = {_lower_case(key): value for key, value in values.items()}
    if len(lowered) < len(values):
        raise ValueError(f"a setting is given twice among {', '.join(map(str, values))}")
    return lowered


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = sorted(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return (f"Did you mean {close[0]}? " if close else "") + f"Choose from: {', '.join(choices)}."


class Settings(BaseModel):
    """Refuses unknown keys and values of another type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        values = lower_keys(values)
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(
                    f"unknown setting {key!r}. {suggestion(str(key), cls.model_fields)}"
                )
        return values
