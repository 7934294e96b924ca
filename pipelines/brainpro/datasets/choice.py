"""Which of a dataset's recordings the corpus and the benchmarks ask for."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from brainpro.config import Plan
from brainpro.config.dataset import SUBJECT, Dataset, full_id, is_simple_id
from brainpro.config.preprocessing import WindowSelection
from brainpro.config.selection import bare_id, canonical, holds, is_among
from brainpro.datasets.ambiguity import as_question, one_person_or_two
from brainpro.datasets.completeness import missing_recordings
from brainpro.datasets.inventory import inventory, not_in_table
from brainpro.datasets.layout import layout_of
from brainpro.datasets.ledger import MISSING, MISTYPED, NO_CLASS
from brainpro.datasets.recordings import Recording
from brainpro.datasets.sidecars import Folder
from brainpro.datasets.words import likely_meant
from brainpro.errors import BrainProError, SetAsideError, abbreviate


def choose(plan: Plan, name: str, folder: Folder) -> list[Recording]:
    """Return the recordings that some use may select, with those that none reads set aside."""
    dataset, cuts = plan.datasets[name], plan.cuts(name).values()
    asked = {field for each in plan.conditions(name) for field in each.where}
    try:
        layout = layout_of(dataset, folder)
        recordings, known = inventory(layout, asked)
        chosen = [each for each in recordings if any(c.may_select(each.fields) for c in cuts)]
        used = [each for each in chosen if any(cut.uses(each.fields) for cut in cuts)]
        require_clear_ids(dataset, used)
        tested = [each for each in used if any(c.classes and c.uses(each.fields) for c in cuts)]
        if doubts := one_person_or_two(dataset, tested):
            start = "one id may stand for several people. Add the settings of the true reading."
            raise BrainProError("\n".join([start, *as_question(doubts, _as_yaml)]))
    except BrainProError as error:
        raise BrainProError(f"{plan.file('datasets', name)}: {error}") from None
    plan.require_fields(name, known)
    for key, where, must_match in plan.conditions(name):
        if must_match:
            _require_matches(key, where, recordings)
    wanted, unread = {each.name for each in used}, SetAsideError(NO_CLASS, "no use reads it.")
    why = {} if dataset.expect else dict(_mistyped(cuts, chosen))
    chosen = [
        e if e.name in wanted or e.reason else e.set_aside(why.get(e.name, unread)) for e in chosen
    ]
    return chosen + missing_recordings(layout, cuts)


def _as_yaml(settings: Mapping[str, Any]) -> str:
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    return " and ".join(f"`{line}`" for line in lines)


def _mistyped(
    cuts: Collection[WindowSelection], recordings: list[Recording]
) -> Iterator[tuple[str, SetAsideError]]:
    """Yield the recordings with a value that only one person has, and that is nearly a class's."""
    asked: dict[str, list[str]] = defaultdict(list)
    for where in (where for cut in cuts for where in cut.field_conditions().values()):
        for field in where.keys() - {SUBJECT}:
            asked[field] += where[field]
    for field, values in asked.items():
        having = defaultdict(list)
        for each in recordings:
            having[canonical(each.fields.get(field, ""))].append(each)
        for own in (own for own in having.values() if len({each.subject for each in own}) == 1):
            value = own[0].fields.get(field, "")
            if not is_among(value, values) and (meant := likely_meant(value, values)):
                why = f"its {field} {value}, which nobody else has, looks like a mistyped {meant}."
                yield from ((each.name, SetAsideError(MISTYPED, why)) for each in own)


def for_cut(dataset: Dataset, cut: WindowSelection, recordings: list[Recording]) -> list[Recording]:
    """Return the recordings that a use selects, set aside where they have no class for it."""

    def classed(recording: Recording) -> Recording:
        if not recording.subject or recording.reason in (MISSING, MISTYPED):
            return recording
        if cut.uses(recording.fields):
            if dataset.events and cut.events and not (recording.events or recording.reason):
                return recording.set_aside(not_in_table(["events"]))
            return recording
        if lacking := cut.lacks(recording.fields):
            return recording.set_aside(not_in_table(lacking))
        # Often meant, but this is also where a misspelt task ends up.
        asked = {field for where in cut.field_conditions().values() for field in where}
        own = abbreviate(f"{key} {recording.fields.get(key) or 'none'}" for key in sorted(asked))
        return replace(recording, seconds=None).set_aside(SetAsideError(NO_CLASS, f"it has {own}."))

    return [classed(each) for each in recordings if cut.may_select(each.fields)]


def _require_matches(key: str, where: Mapping[str, list[str]], recordings: list[Recording]) -> None:
    present = [each.fields for each in recordings if holds(dict(where), each.fields)]
    # First each value by itself, so that the one at fault is named.
    for among, field in product(([each.fields for each in recordings], present), where):
        for value in where[field]:
            if not any(holds({field: [value]}, fields) for fields in among):
                seen = sorted({each.fields.get(field, "") for each in recordings} - {""})
                raise BrainProError(
                    f"{key}: {where} finds no recording with {field} {value}. The files have "
                    f"{abbreviate(seen) or 'none'}. Write a range as 1..5."
                )


def require_clear_ids(dataset: Dataset, recordings: list[Recording]) -> None:
    """Refuse two ids for one person, or a session in an id: either leaks between splits."""
    first: dict[str, Recording] = {}
    for recording in recordings:
        if not (subject := recording.subject):
            continue
        other = first.setdefault(bare_id(subject), recording)
        if other.subject != subject:
            raise BrainProError(
                f"{other.name} and {recording.name} spell a subject as {other.subject} and as "
                f"{subject}. Use one spelling for one person, and clearly different ids for two."
            )
        from_path = SUBJECT in dataset.path_fields and not dataset.subject
        written = subject.removeprefix(full_id(recording.fields | {SUBJECT: ""}, dataset.id_fields))
        if from_path and not dataset.compound_ids and not is_simple_id(written):
            raise BrainProError(
                f"{recording.name} would belong to subject {subject!r}. If part of that is a "
                "session or the like, give it a field of its own in `files`, as in "
                "sub-{subject}_ses-{session}. If all of it names one person, set "
                "`compound_ids: true`."
            )
