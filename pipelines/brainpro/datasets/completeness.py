"""What a folder lacks of the publisher's release."""

from collections.abc import Collection, Mapping

from brainpro.config.preprocessing import WindowSelection
from brainpro.datasets.layout import Layout
from brainpro.datasets.ledger import MISSING
from brainpro.datasets.recordings import Recording
from brainpro.errors import SetAsideError


def is_wanted(fields: Mapping[str, str], cuts: Collection[WindowSelection]) -> bool:
    """Return whether some use may select these fields. Without any use, everything counts."""
    return not cuts or any(cut.may_select(fields) for cut in cuts)


def missing_recordings(layout: Layout, cuts: Collection[WindowSelection]) -> list[Recording]:
    """Return a placeholder for the ledger for each recording that is absent and not excluded."""
    if not (expect := layout.dataset.expect):
        return []
    gaps = expect.gaps([*layout.fields.values(), *layout.excluded.values()])
    if layout.folder.from_host:  # which knows better than we do how many files it has
        gaps = {name: own for name, own in gaps.items() if own}
    why = SetAsideError(MISSING, "the publisher's release has this, and the folder does not.")
    return [Recording(n, own).set_aside(why) for n, own in gaps.items() if is_wanted(own, cuts)]
