"""What a folder lacks of the publisher's release."""

from collections.abc import Collection, Iterator, Mapping

from brainpro.config.cut import Cut
from brainpro.config.dataset import SUBJECT, Dataset
from brainpro.config.expected import Contents
from brainpro.config.selection import canonical
from brainpro.datasets.companions import Folder
from brainpro.datasets.layout import layout_of
from brainpro.datasets.recordings import Recording
from brainpro.errors import SetAsideError
from brainpro.ledger.accounts import MISSING


def is_wanted(fields: Mapping[str, str], cuts: Collection[Cut]) -> bool:
    """Without any use, as for a list of datasets, everything counts."""
    return not cuts or any(cut.may_select(fields) for cut in cuts)


def missing_recordings(dataset: Dataset, folder: Folder, cuts: Collection[Cut]) -> list[Recording]:
    """Stand-ins that carry the gaps into the ledger. What is excluded was left out on purpose."""
    if not (expect := dataset.expect):
        return []
    layout = layout_of(dataset, folder)
    present = [*layout.fields.values(), *layout.excluded.values()]
    absent = list(_absent(expect, present))
    gaps = {
        ", ".join(f"{field} {value}" for field, value in fields.items()): fields
        for fields in absent
        if is_wanted(fields, cuts)
    }
    people = {canonical(each.get(SUBJECT, "")) for each in present}
    for kind, found in {"recordings": len(present), "subjects": len(people)}.items():
        if not (absent or gaps) and found < (stated := getattr(expect, kind) or 0):
            gaps[f"{stated - found:,} of {stated:,} {kind}"] = {}
    why = SetAsideError(MISSING, "the publisher's release has this, and the folder does not.")
    return [Recording(name, fields).set_aside(why) for name, fields in gaps.items()]


def _absent(expect: Contents, present: list[dict[str, str]]) -> Iterator[dict[str, str]]:
    """A file whose path lacks a field, such as one for all sessions, stands for every value."""
    keys = {tuple(canonical(each[field]) for field in expect.each) for each in present}
    shapes = {tuple(map(bool, key)) for key in keys}
    for fields in expect.combinations() if expect.each else []:
        own = [canonical(value) for value in fields.values()]
        spellings = (tuple(v * known for v, known in zip(own, s, strict=True)) for s in shapes)
        if keys.isdisjoint(spellings):
            yield fields
