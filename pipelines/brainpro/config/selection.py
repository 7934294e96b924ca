"""Choosing recordings by their fields, such as subject, task and run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from brainpro.config.base import OneOrMore, lower_keys
from brainpro.config.paths import composed

_ID_PREFIX = re.compile(r"^(sub[ _-]|(s|sub|subj|subject|participant)[ _-]?(?=\d))")
# With their fractions, which may be written .05 or, in a file's name, 0p05 and 0_05.
_NUMBERS = re.compile(r"(?:0[p_]|(?<![\w.,])[.,])?\d+(?:[.,]\d+)*")
_RANGE = re.compile(r"(\d+) ?\.\. ?(\d+)")


def canonical(value: str) -> str:
    """Return one spelling for `S01`, `s1` and ` S1 `, but two for `0.05` and `0.5`."""
    return _NUMBERS.sub(_without_padding, " ".join(composed(value).casefold().split()))


def _without_padding(numbers: re.Match[str]) -> str:
    parts = re.split(r"(\D)", numbers[0])
    padded = parts[:1] if len(parts) == 3 else parts  # two marks make a date or a list
    return "".join([*(str(int(p)) if p.isdecimal() else p for p in padded), *parts[len(padded) :]])


def bare_id(subject: str) -> str:
    """Return one spelling for `sub-01`, `S1` and `1`, and one for `P 1` and `p1`."""
    parts = re.findall(r"\d+|[^\W\d_]+", _ID_PREFIX.sub("", canonical(subject)))
    return " ".join(str(int(each)) if each.isdecimal() else each for each in parts)


def _text(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip()
    return str(value) if type(value) is int else value


def _fields(where: Any) -> Any:
    if not isinstance(where, dict):
        return where
    if None in where.values():
        raise ValueError("a field has no value. Several values go in brackets: {subject: [1, 2]}")
    return lower_keys(where)


Text = Annotated[str, BeforeValidator(_text)]
Values = Annotated[OneOrMore[Text], Field(min_length=1)]
"""Spelled-out values, or ranges of numbers such as `5..20`."""
Where = Annotated[dict[str, Values], BeforeValidator(_fields)]
"""Holds for a recording when every field has one of its values."""
Fields = Mapping[str, Mapping[str, str]]
"""For each recording's path, its fields."""


def is_among(value: str, values: Sequence[str]) -> bool:
    for wanted in values:
        if ends := _RANGE.fullmatch(wanted):
            if value.isdecimal() and int(ends[1]) <= int(value) <= int(ends[2]):
                return True
        elif canonical(wanted) == canonical(value):
            return True
    return False


def spelled_out(values: Sequence[str]) -> Iterator[str]:
    for value in values:
        ends = _RANGE.fullmatch(value)
        yield from map(str, range(int(ends[1]), int(ends[2]) + 1)) if ends else [value]


def holds(where: Where, fields: Mapping[str, str]) -> bool:
    return all(is_among(fields.get(field, ""), values) for field, values in where.items())


def may_hold(where: Where, fields: Mapping[str, str]) -> bool:
    """Return whether a condition could hold, were the missing fields known."""
    return holds({field: where[field] for field in where.keys() & fields}, fields)


def is_selected(select: Sequence[Where], fields: Mapping[str, str]) -> bool:
    """Return whether one entry of a selection holds. An empty selection takes everything."""
    return not select or any(holds(where, fields) for where in select)
