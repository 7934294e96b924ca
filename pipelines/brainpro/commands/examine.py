"""Opening one recording to tell a person about it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brainpro.config.reading import Reading
from brainpro.datasets.readers import Source, open_source
from brainpro.datasets.readers.bids import described
from brainpro.datasets.readers.triggers import with_triggers
from brainpro.datasets.recordings import Event
from brainpro.errors import some
from brainpro.preprocess.screening import Screening, screen


@dataclass(frozen=True)
class Examined:
    source: Source
    screening: Screening
    events: Counter[str]
    mains: int | None  # by its sidecar, or else by its hum


def examine(files: Sequence[Path], reading: Reading, events: Sequence[Event] = ()) -> Examined:
    source = open_source(files, reading, events)
    screening = screen(source, reading)
    texts = Counter(event.untyped for event in with_triggers(source, reading))
    stated = described(files).get("PowerLineFrequency")
    mains = next((hz for hz in (50, 60) if stated in (hz, str(hz))), screening.hum)
    return Examined(source, screening, texts, mains)


def counted(counts: Counter[str], most: int = 12) -> str:
    return some((f"{text} ({count})" for text, count in counts.most_common()), most=most)
