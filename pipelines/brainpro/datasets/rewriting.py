"""Rewriting `files` patterns, so that each thing that may tell people apart has its own field."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count

from brainpro.config.dataset import SUBJECT
from brainpro.config.paths import compiled, composed, template_fields
from brainpro.datasets.words import is_condition, is_control, is_group

GROUP = "group"
_WORD = re.compile(r"((?:\{[^}]*\}|[^/ _.-])+)")
_SEPARATOR = re.compile(r"([ _.-]+)")


def fields_by_path(patterns: Sequence[str], paths: Collection[str]) -> dict[str, dict[str, str]]:
    found = {}
    for path in paths:
        fits = (compiled(pattern).fullmatch(composed(path)) for pattern in patterns)
        if fit := next(filter(None, fits), None):
            found[path] = fit.groupdict()
    return found


def values_by_field(patterns: Sequence[str], paths: Collection[str]) -> dict[str, set[str]]:
    values = defaultdict(set)
    for fields in fields_by_path(patterns, paths).values():
        for field, value in fields.items():
            values[field].add(value)
    return values


def renamed(patterns: Sequence[str], old: str, new: str) -> list[str]:
    return [re.sub(rf"\{{{old}(?=[:}}])", f"{{{new}", pattern) for pattern in patterns]


def unused_names(patterns: Sequence[str]) -> Iterator[str]:
    taken = template_fields("".join(patterns))
    return (name for n in count(1) if (name := f"part{n}") not in taken)


def with_groups_exposed(patterns: Sequence[str], paths: Collection[str]) -> list[str]:
    """Add a field for a group that a wildcard, a second pattern or a longer field hides."""
    patterns = list(patterns)
    changes = (_with_counted_folders, _with_first_folder, _with_named_wildcards, _with_one_head)
    for change in changes:
        patterns = _if_alike(change(patterns, paths), patterns, paths)
    for field, values in values_by_field(patterns, paths).items():
        words = [word for value in values for word in _SEPARATOR.split(value)[::2]]
        if field != SUBJECT and 0 < sum(map(_names_people, words)) < len(words):
            patterns = with_word_apart(patterns, paths, field, _names_people)
    return patterns


def with_group_named(
    patterns: Sequence[str], paths: Collection[str], made_up: Collection[str]
) -> list[str]:
    values = values_by_field(patterns, paths)
    groups = [each for each in values if each in made_up and _are_groups(values[each])]
    return renamed(patterns, groups[0], GROUP) if groups and GROUP not in values else [*patterns]


def with_word_apart(
    patterns: Sequence[str], paths: Collection[str], field: str, is_sought: Callable[[str], bool]
) -> list[str]:
    """Give the first word of `field` its own field, or the last if more sought ones are there."""
    split = [_SEPARATOR.split(value) for value in values_by_field(patterns, paths)[field]]
    if min(map(len, split)) == 1:
        return list(patterns)
    name = next(unused_names(patterns))
    first, last = ([each[end] for each in split] for end in (0, -1))
    if sum(map(is_sought, first)) >= sum(map(is_sought, last)):
        both = f"{{{name}}}{min(each[1] for each in split)}{{{field}}}"
    else:  # a field takes as little as it can, so the last word must be spelled out
        choices = f":{'|'.join(sorted(set(last)))}" if max(map(len, split)) > 3 else ""
        both = f"{{{field}}}{min(each[-2] for each in split)}{{{name}{choices}}}"
    return _if_alike([each.replace(f"{{{field}}}", both) for each in patterns], patterns, paths)


def _are_groups(values: Collection[str]) -> bool:
    has_control = any(map(is_control, values)) and not any(map(is_condition, values))
    return has_control or any(map(is_group, values))


def _names_people(word: str) -> bool:
    return is_group(word) or is_control(word)


def _if_alike(new: Sequence[str], old: Sequence[str], paths: Collection[str]) -> list[str]:
    """Return the new patterns if they find the same recordings and ids, or else the old ones."""

    def subjects(patterns: Sequence[str]) -> dict[str, str | None]:
        return {path: own.get(SUBJECT) for path, own in fields_by_path(patterns, paths).items()}

    return list(dict.fromkeys(new if new != old and subjects(new) == subjects(old) else old))


def _with_counted_folders(patterns: list[str], paths: Collection[str]) -> list[str]:
    depth = max(path.count("/") for path in paths)
    return [each.replace("**/", "*/" * (depth - each.count("/") + 1), 1) for each in patterns]


def _with_first_folder(patterns: list[str], _paths: Collection[str]) -> list[str]:
    return [each.replace("**/", "*/**/", 1) for each in patterns]


def _with_named_wildcards(patterns: list[str], _paths: Collection[str]) -> list[str]:
    def named(pattern: str, names: Iterator[str]) -> str:
        return re.sub(r"(?<![^/ _-])\*(?=[/ _.-])", lambda _: f"{{{next(names)}}}", pattern)

    return [named(pattern, unused_names(patterns)) for pattern in patterns]


def _with_one_head(patterns: list[str], _paths: Collection[str]) -> list[str]:
    """Make a field of any word before the subject in which the patterns differ."""
    split, names = [_WORD.split(pattern) for pattern in patterns], unused_names(patterns)
    for at, column in enumerate(zip(*split, strict=False)):
        if any(SUBJECT in template_fields(each) or each == "**" for each in column):
            break
        if len({each.lower() for each in column}) > 1:
            if at % 2 == 0:  # separators, so the words after them do not correspond
                break
            name = next(names)
            for words in split:
                words[at] = f"{{{name}}}"
    return ["".join(words) for words in split]
