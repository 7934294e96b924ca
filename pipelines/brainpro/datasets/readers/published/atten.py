"""Shin 2018's go/no-go task, whose markers give only the start of each block."""

from brainpro.config.selection import canonical
from brainpro.datasets.readers.published.release import Release, differs
from brainpro.datasets.readers.source import Source
from brainpro.datasets.recordings import Event

BLOCK_MARKER, BLOCKS, SECONDS = "s 48", 6, 20.0


def open_atten(release: Release) -> Source:
    source = release.open()
    starts = sorted(e.onset for e in source.events if canonical(e.untyped) == BLOCK_MARKER)
    if len(starts) != BLOCKS:
        raise differs(f"it has {len(starts)} block markers (S 48), not {BLOCKS}")
    last_marker = max(event.onset for event in source.events)
    rests = [*(start - SECONDS for start in starts[1:]), last_marker]
    source.events += [Event(onset, SECONDS, "attention") for onset in starts]
    source.events += [Event(onset, SECONDS, "rest") for onset in rests]
    return source
