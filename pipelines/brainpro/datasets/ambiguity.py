"""Paths that can be read in two ways, which give different people. The user is asked."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

from brainpro.config.dataset import SUBJECT, WHOLE_DATASET, Dataset, full_id, is_simple_id
from brainpro.config.paths import template_fields
from brainpro.config.selection import Fields, canonical
from brainpro.datasets.patterns import may_count_sessions, unmarked_fields, with_blanks
from brainpro.datasets.recordings import Recording
from brainpro.datasets.rewriting import (
    GROUP,
    fields_by_path,
    renamed,
    values_by_field,
    with_group_named,
    with_groups_exposed,
    with_word_apart,
)
from brainpro.datasets.words import (
    is_condition,
    is_control,
    is_date,
    is_group,
    likely_meant,
    words_in,
)
from brainpro.errors import abbreviate
from brainpro.text import count_of, printable

MAX_EXAMPLES = 3
MAX_OFFERED = 6
_OF_PEOPLE = (GROUP, "site", "cohort", "diagnosis")
_OF_RECORDINGS = ("session", "condition", "acquisition")
_OF_EITHER = ("label", "class")


class Interpretation(NamedTuple):
    settings: dict[str, Any]  # of a dataset, which choose it
    fields: Fields  # what it makes of each path


def person_or_session(patterns: Sequence[str], paths: Collection[str]) -> list[Interpretation]:
    """Return the readings of proposed patterns, if `S1_anna` may be subject 1 or Anna's day 1."""
    if not all(map(may_count_sessions, patterns)):
        return []
    found = [Interpretation({"files": list(patterns)}, fields_by_path(patterns, paths))]
    for field in unmarked_fields(patterns):
        apart = with_word_apart(patterns, paths, field, _may_be_an_id)
        for each in [*template_fields("".join(apart)) - template_fields("".join(patterns)), field]:
            if _may_be_people(fields_by_path(apart, paths), each):
                swapped = renamed(renamed(apart, SUBJECT, "session"), each, SUBJECT)
                found.append(_by_patterns(swapped, paths))
    return found if len(found) > 1 else []


def _may_be_a_name(word: str) -> bool:
    return bool(words_in(word)) and not (is_condition(word) or is_group(word) or is_control(word))


def _may_be_an_id(word: str) -> bool:
    return _may_be_a_name(word) or word.isdecimal()


def _may_be_people(fields: Fields, field: str) -> bool:
    pairs = {(own[SUBJECT], canonical(own[field])) for own in fields.values() if field in own}
    ids, values = ({pair[side] for pair in pairs} for side in (0, 1))
    if len(pairs) == len(ids) == len(values):
        return False  # the same people either way
    spelled = {own[field] for own in fields.values() if field in own}
    if any(map(is_date, spelled)):
        return False
    if all(value.isdecimal() for value in values):  # runs are few, and count from 0 or 1
        is_shared = len(pairs) > len(values)
        return is_shared and (len(values) > len(ids) or min(map(int, values)) > 1)
    return all(any(map(_may_be_a_name, re.split(r"[ _.-]+", each))) for each in spelled)


def _by_patterns(patterns: Sequence[str], paths: Collection[str]) -> Interpretation:
    whose = [each for each in patterns if SUBJECT in template_fields(each)]
    fields = fields_by_path(whose, paths)
    is_simple = all(is_simple_id(own[SUBJECT]) for own in fields.values())
    return Interpretation({"files": whose} | ({} if is_simple else {"compound_ids": True}), fields)


def one_person_or_two(
    dataset: Dataset, recordings: Sequence[Recording], is_proposed: bool = False
) -> list[Interpretation]:
    """Return the readings of `HC/sub-01` beside `MDD/sub-01`, unless it is clear who they are."""
    is_known = dataset.is_bids or dataset.expect or dataset.subject or dataset.ids_per
    fields = {each.name: each.fields for each in recordings if each.subject}
    if is_known or not fields:
        return []
    patterns, given = dataset.files, set() if is_proposed else dataset.path_fields
    made_up: set[str] = set()
    if SUBJECT in dataset.path_fields:
        patterns = with_groups_exposed(patterns, fields)
        patterns = with_group_named(patterns, fields, {*unmarked_fields(patterns)} - given)
        made_up = template_fields("".join(patterns)) - given
        exposed = fields_by_path(patterns, fields)
        fields = {path: fields[path] | own for path, own in exposed.items()}
    settings = {"files": patterns} if patterns != dataset.files else {}
    return _by_groups(Interpretation(settings, fields), patterns, made_up)


def _by_groups(
    whole: Interpretation, patterns: Sequence[str], made_up: Collection[str]
) -> list[Interpretation]:
    """Return a reading for each way that ids may restart. We named the fields `made_up`."""
    in_paths = template_fields("".join(patterns))
    heads = [each.partition("{subject")[0] for each in patterns if "{subject" in each]
    leading, plain = template_fields("".join(heads)), in_paths - {*unmarked_fields(patterns)}

    def may_restart(field: str) -> bool:
        if not (values := _values_if_ids_repeat(whole.fields, field)):
            return False
        has_control = any(map(is_control, values))
        if any(map(is_group, values)) or (has_control and field in leading):
            return True
        if any(map(is_condition, values)):
            return False
        if field in _OF_PEOPLE:
            return field in in_paths or has_control
        return field in (*made_up, *_OF_EITHER) and (field in leading or has_control)

    every = {field for own in whole.fields.values() for field in own}
    doubtful = sorted(filter(may_restart, every - {SUBJECT, *plain, *_OF_RECORDINGS}))
    found = []
    for size in range(len(doubtful), 0, -1):
        for per in combinations(doubtful, size):
            fields = {p: {**own, SUBJECT: full_id(own, per)} for p, own in whole.fields.items()}
            found.append(Interpretation(whole.settings | {"ids_per": ",".join(per)}, fields))
    same = Interpretation(whole.settings | {"ids_per": WHOLE_DATASET}, whole.fields)
    return [*found, same] if found else []


def _values_if_ids_repeat(fields: Fields, field: str) -> set[str]:
    """Return a field's values if an id occurs with two of them, other than by one typo."""
    by_subject = defaultdict(set)
    for own in fields.values():
        if own.get(field):
            by_subject[own[SUBJECT]].add(own[field])
    mixed = [own for own in by_subject.values() if len(set(map(canonical, own))) > 1]
    if not mixed or (len(mixed) == 1 and likely_meant(min(mixed[0]), mixed[0])):
        return set()
    return {value for own in by_subject.values() for value in own}


def guesses(paths: Collection[str]) -> list[Interpretation]:
    """Return a reading for each word that may be the subject, in paths that mark none."""
    patterns, found = [with_blanks(paths, numbers_apart=True)], []
    values = values_by_field(patterns, paths)
    for field, own in values.items():
        if not all(map(_may_be_an_id, own)):
            continue
        chosen = renamed(patterns, field, SUBJECT)
        rest = [f for f in values if f != field and all(map(words_in, values[f]))]
        if rest:
            label = min(rest, key=lambda each: (all(map(_may_be_a_name, values[each])), each))
            chosen = renamed(chosen, label, "label")
        whole = _by_patterns(chosen, paths)
        found += _by_groups(whole, chosen, template_fields(chosen[0])) or [whole]
    return [each for each in found if len(_people(each)) > 1]


def as_question(
    found: Sequence[Interpretation], spell: Callable[[Mapping[str, Any]], str]
) -> list[str]:
    """Return lines that show each reading on the same paths. `spell` writes its settings."""
    found, lines = found[:MAX_OFFERED], []
    examples = list(dict.fromkeys(_telling_paths(found)))[:MAX_EXAMPLES]
    for each in found:
        people = _people(each)
        count = count_of(len(people), "person", "people")
        lines += ["", f"  {count}: {abbreviate(people, most=6)}"]
        for path in (path for path in examples if path in each.fields):
            own = each.fields[path]
            rest = [f"{key} {value}" for key, value in own.items() if key != SUBJECT and value]
            lines.append(f"    {path}: {', '.join([f'person {own[SUBJECT]}', *rest])}")
        lines.append(f"    {spell(each.settings)}")
    return list(map(printable, lines))


def _people(interpretation: Interpretation) -> list[str]:
    return sorted({own[SUBJECT] for own in interpretation.fields.values()})


def _telling_paths(found: Sequence[Interpretation]) -> Iterator[str]:
    """Yield pairs of paths that one reading gives to one person, and another to two."""
    for one, other in product(found, found):
        first: dict[str, str] = {}
        for path in sorted(one.fields.keys() & other.fields.keys()):
            earlier = first.setdefault(one.fields[path][SUBJECT], path)
            if other.fields[earlier][SUBJECT] != other.fields[path][SUBJECT]:
                yield from (earlier, path)
                break
    yield from (pick(found[0].fields) for pick in (min, max))
