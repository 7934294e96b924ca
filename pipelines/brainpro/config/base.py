"""What all settings share."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

T = TypeVar("T")
# A child file replaces these whole, so that it does not keep its parent's datasets or classes.
_REPLACED_WHOLE = {"corpus", "benchmarks", "classes", "select", "processes", "protocols"}
_REPLACED_WHOLE |= {"channels", "columns", "expect", "only", "leave_out", "arguments"}


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def is_name(value: str) -> bool:
    """Return whether this can name a folder, an asset or a table cell without being escaped."""
    return bool(re.fullmatch(r"[a-z0-9]+([_-][a-z0-9]+)*", value))


def _name(value: str) -> str:
    if not is_name(value):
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


def merged(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    values = lower_keys(parent)
    for key, value in lower_keys(child).items():
        both_nest = isinstance(value, dict) and isinstance(values.get(key), dict)
        nests = both_nest and key not in _REPLACED_WHOLE
        values[key] = merged(values[key], value) if nests else value
    return values


def problems_in(error: ValidationError) -> list[str]:
    def described(problem: Any) -> str:
        if problem["type"] == "value_error":
            return str(problem["ctx"]["error"])
        if problem["type"] == "missing":
            return "this setting is required"
        return f"{problem['msg']} (found {problem['input']!r})"

    return [
        f"{'.'.join(map(str, problem['loc']))}: {described(problem)}".removeprefix(": ")
        for problem in error.errors()
    ]


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = sorted(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return (f"Did you mean {close[0]}? " if close else "") + f"Choose from: {', '.join(choices)}."


class Settings(BaseModel):
    """The base of all settings. It refuses unknown keys, and values of another type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        values = lower_keys(values)
        for key in values:
            if key not in cls.model_fields:
                choices = suggestion(str(key), cls.model_fields)
                raise ValueError(f"unknown setting {key!r}. {choices}")
        return values
