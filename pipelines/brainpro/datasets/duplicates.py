"""Recordings that hold the same samples, and people who were filed twice."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from brainpro.config.dataset import SUBJECT
from brainpro.config.preprocessing import WindowSelection
from brainpro.datasets.ledger import DUPLICATE
from brainpro.datasets.recordings import Recording
from brainpro.errors import SetAsideError, abbreviate


def without_copies(
    recordings: list[Recording], digests: Mapping[str, str], cut: WindowSelection
) -> list[Recording]:
    """Keep the recording with the shortest name, of those with the same samples.

    A benchmark keeps none if they differ in person or class, since one of them is mislabelled.
    """
    groups = defaultdict(list)
    for recording in sorted(recordings, key=lambda each: _shortest_first(each.name)):
        if not recording.reason:
            groups[digests[recording.name]].append(recording)
    person = _people(groups, cut) if cut.classes else {}
    changed: dict[str, Recording] = {}
    for first, *others in groups.values():
        why = SetAsideError(DUPLICATE, f"it holds the same samples as {first.name}.")
        meanings = {(person.get(e.subject), *cut.classes_in(e.fields)) for e in (first, *others)}
        if len(meanings) > 1:
            why = SetAsideError(
                "conflicting copies",
                f"{abbreviate(each.name for each in (first, *others))} hold the same samples, "
                "under different subjects or classes. List the wrong ones under `exclude`.",
            )
            others.append(first)
        elif subject := person.get(first.subject):
            changed[first.name] = replace(first, fields=first.fields | {SUBJECT: subject})
        changed |= {each.name: each.set_aside(why) for each in others}
    return [changed.get(recording.name, recording) for recording in recordings]


def _people(groups: Mapping[str, list[Recording]], cut: WindowSelection) -> dict[str | None, str]:
    """Map each id to its person's shortest id.

    Two ids are one person if all of one's recordings are the other's too, in the same classes.
    """
    held = defaultdict(set)
    for digest, group in groups.items():
        for each in group:
            held[str(each.subject)].add((digest, *cut.classes_in(each.fields)))
    ids = {subject: {subject} for subject in held}
    for first, *others in groups.values():
        for one, other in ((str(first.subject), str(each.subject)) for each in others):
            if held[one] <= held[other] or held[other] <= held[one]:
                joined = ids[one] | ids[other]
                ids |= dict.fromkeys(joined, joined)
    return {subject: min(same, key=_shortest_first) for subject, same in ids.items()}


def _shortest_first(name: str) -> tuple[int, str]:
    return len(name), name
