"""What a folder lacks of the publisher's release."""

from collections.abc import Collection, Mapping

from brainpro.config.preprocessing import WindowSelection
from brainpro.datasets.layout import Layout
from brainpro.datasets.ledger import MISSING
from brainpro.datasets.recordings import Recording
from brainpro.errors import SetAsideError


def is_wanted(fields: Mapping[str, str], cuts: Collection[WindowSelection]) -> bool:
    """Without any use, as for a list of datasets, everything counts."""
    return not cuts or any(cut.may_select(fields) for cut in cuts)


def missing_recordings(layout: Layout, cuts: Collection[WindowSelection]) -> list[Recording]:
    """Stand-ins that carry the gaps into the ledger. What is excluded was left out on purpose."""
    if not (expect := layout.dataset.expect):
        return []
    gaps = expect.gaps([*layout.fields.values(), *layout.excluded.values()])
    if layout.folder.from_host:  # which knows better than we do how many files it has
        gaps = {name: own for name, own in gaps.items() if own}
    why = SetAsideError(MISSING, "the publisher's release has this, and the folder does not.")
    return [
        Recording(name, own).set_aside(why) for name, own in gaps.items() if is_wanted(own, cuts)
    ]
