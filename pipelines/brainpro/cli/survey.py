"""What a folder's recordings hold, from a look at some of them."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from brainpro.cli.examine import counted, examine
from brainpro.config.dataset import SUBJECT, Dataset
from brainpro.datasets.recordings import Recording
from brainpro.datasets.sidecars import Folder
from brainpro.errors import SetAsideError, abbreviate
from brainpro.preprocess.montage import TAKEN
from brainpro.text import once_each, plain_table

MAX_OPENED = 200
MAX_NAMED = 3


@dataclass
class Findings:
    recordings: list[Recording]
    opened: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # of each that can be read
    microvolts: list[float] = field(default_factory=list)
    sites: list[int] = field(default_factory=list)
    rates: Counter[str] = field(default_factory=Counter)
    mains: Counter[int] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)
    events_of: dict[str, list[str]] = field(default_factory=dict)
    notes: list[tuple[str, str]] = field(default_factory=list)  # each after its file
    left_out: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    set_aside: dict[str, list[Recording]] = field(default_factory=lambda: defaultdict(list))

    def lines(self, fields: Collection[str]) -> list[str]:
        listed = [each for each in self.recordings if not each.reason]
        subjects = Counter(each.subject for each in listed)
        rows = [("Recordings", str(len(listed)))]
        if self.opened < len(listed):
            rows = [("Recordings", f"{len(listed)}, of which {self.opened} were opened")]
        if subjects:
            each = _range(list(subjects.values()))
            rows.append(
                ("Subjects", f"{len(subjects)}, with {each} each: {abbreviate(subjects, most=6)}")
            )
        for name in sorted({*fields} - {SUBJECT}):
            values = Counter(each.fields[name] for each in listed if each.fields.get(name))
            if values or not any(name in each.fields for each in listed):
                rows.append((f"Field {name}", counted(values) or "from the table"))
        if seconds := self.seconds.values():
            rows += [
                ("Length", f"{_range(seconds)} s, {sum(seconds) / 3600:.3g} h in all"),
                ("Rates", counted(self.rates)),
                ("Sites", f"{_range(self.sites)} of 60"),
                ("Amplitude", f"{_range(np.round(self.microvolts, 1).tolist())} µV RMS"),
                ("Events", counted(self.events) or "none"),
            ]
        rows += [
            ("Left out", f"{abbreviate(names, most=8)}: {why}")
            for why, names in self.left_out.items()
        ][:10]
        rows += self.set_aside_rows()
        notes = once_each(self.notes)
        rows += [("Note", line) for line in notes[:MAX_NAMED]]
        rows += [("", f"and {len(notes) - MAX_NAMED} more notes")] if notes[MAX_NAMED:] else []
        return plain_table(rows).splitlines()

    def set_aside_rows(self) -> list[tuple[str, str]]:
        rows = []
        for reason, recordings in self.set_aside.items():
            rows.append(("Set aside", f"{len(recordings)} ({reason})"))
            causes = once_each((each.name, each.detail) for each in recordings)
            rows += [("", line) for line in causes[:MAX_NAMED]]
        return rows


def _range(values: Collection[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:g}" for end in (min(values), max(values))))


def look_at(
    dataset: Dataset,
    folder: Folder,
    recordings: list[Recording],
    project: Path,
    most: int = MAX_OPENED,
) -> Findings:
    found, listed = Findings(recordings), [each for each in recordings if not each.reason]
    for recording in recordings:
        if recording.reason:
            found.set_aside[recording.reason].append(recording)
    found.opened = min(len(listed), most)
    for number in range(found.opened):
        recording = listed[number * len(listed) // found.opened]
        reading = dataset.reading_of(recording.name, recording.fields)
        try:
            one = examine(folder.root, recording, reading, project)
            found.mains.update([one.mains] if one.mains else [])
            if one.screening.problem:
                raise one.screening.problem
        except SetAsideError as why:
            found.set_aside[why.reason].append(recording.set_aside(why))
            continue
        channels = one.screening.channels
        found.seconds[recording.name] = one.source.seconds
        found.microvolts.append(one.screening.microvolts or 0)
        found.sites.append(sum(bool(channel.site) for channel in channels))
        found.rates[f"{one.source.sfreq:g} Hz"] += 1
        found.events += one.events
        found.events_of[recording.name] = list(one.events)
        found.notes += [(recording.name, note) for note in (*recording.notes, *one.source.notes)]
        for channel in channels:
            if not channel.site:
                why_not = TAKEN if channel.reason.startswith(TAKEN) else channel.reason
                found.left_out[why_not][channel.name] = None
    return found
