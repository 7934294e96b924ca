"""Opening one recording to tell a person about it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from brainpro.config.reading import Reading
from brainpro.datasets.readers import Source, open_source
from brainpro.datasets.readers.bids import stated_mains
from brainpro.datasets.readers.triggers import with_triggers
from brainpro.datasets.recordings import Recording
from brainpro.errors import abbreviate
from brainpro.preprocess.screening import Screening, screen


@dataclass(frozen=True)
class Examined:
    source: Source
    screening: Screening
    events: Counter[str]
    mains: int | None  # by its sidecar, or else by its hum


def examine(root: Path, recording: Recording, reading: Reading, project: Path) -> Examined:
    files = [root / file for file in recording.files]
    source = open_source(files, reading, recording.events, recording.fields, project)
    screening = screen(source, reading)
    texts = Counter(event.untyped for event in with_triggers(source, reading))
    return Examined(source, screening, texts, stated_mains(files) or screening.hum)


def counted(counts: Counter[str], most: int = 12) -> str:
    return abbreviate((f"{text} ({count})" for text, count in counts.most_common()), most=most)
