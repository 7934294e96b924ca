"""Opening recordings to tell the user what they hold: one in full, or a sample of a folder."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from brainpro.config.dataset import SUBJECT, Dataset
from brainpro.config.paths import FOLDER_FORMATS, ending_of
from brainpro.config.preprocessing import Filter, SignalSettings, Windows
from brainpro.config.reading import AUTO, Reading
from brainpro.datasets.locating import Locator
from brainpro.datasets.readers import Source, open_source
from brainpro.datasets.readers.source import Block
from brainpro.datasets.readers.triggers import with_triggers
from brainpro.datasets.recordings import Recording
from brainpro.datasets.sidecars import Folder
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.preprocess.bridging import Chain, is_long_enough
from brainpro.preprocess.continuous import filtered, prepare
from brainpro.preprocess.filtering import low_pass_for
from brainpro.preprocess.montage import TAKEN
from brainpro.preprocess.pipeline import choose_mains
from brainpro.preprocess.screening import Screening, screen
from brainpro.text import counted, once_each, plain_table
from brainpro_core.template import MAX_SAMPLES, SFREQ

MAX_OPENED = 200
MAX_NAMED = 3
MAX_REASONS = 10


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
    return Examined(source, screening, texts, choose_mains(AUTO, source, lambda: screening.hum))


@dataclass
class Findings:
    recordings: list[Recording]
    opened: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # of each recording that can be read
    microvolts: list[float] = field(default_factory=list)
    sites: list[int] = field(default_factory=list)
    rates: Counter[str] = field(default_factory=Counter)
    mains: Counter[int] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)
    events_of: dict[str, list[str]] = field(default_factory=dict)
    notes: list[tuple[str, str]] = field(default_factory=list)  # a file's name, and the note
    left_out: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    set_aside: dict[str, list[Recording]] = field(default_factory=lambda: defaultdict(list))

    def lines(self, fields: Collection[str]) -> list[str]:
        listed = [each for each in self.recordings if not each.reason]
        subjects = Counter(each.subject for each in listed)
        part = f", of which {self.opened} were opened" if self.opened < len(listed) else ""
        rows = [("Recordings", f"{len(listed)}{part}")]
        if subjects:
            each, names = _range(list(subjects.values())), abbreviate(subjects, most=6)
            rows.append(("Subjects", f"{len(subjects)}, with {each} each: {names}"))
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
        for why, channels in list(self.left_out.items())[:MAX_REASONS]:
            rows.append(("Left out", f"{abbreviate(channels, most=8)}: {why}"))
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


def inspect(
    file: Path, project: Path, dataset: str | None = None, settings: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return the facts of `file` under `settings`, and under those of its dataset.

    Raises if it cannot be opened. If it opens and would be set aside, `problem` says why.
    """
    if file.is_dir() and ending_of(file.name) not in FOLDER_FORMATS:
        raise BrainProError(f"{file} is a folder. Give one recording, or use `brainpro add`.")
    dataset, root, recording, reading = Locator(project, dataset, settings).place(file)
    found = examine(root, recording, reading, project)
    source, channels, problem = found.source, found.screening.channels, found.screening.problem
    given = reading.mains if dataset else reading.mains or AUTO
    mains = choose_mains(given, source, lambda: found.screening.hum)

    band, faults = Filter(), {}
    signal = SignalSettings(filter=band, windows=Windows(seconds=MAX_SAMPLES / SFREQ))
    chains = [Chain([each]) for each in source.segments if is_long_enough(each, source)]
    if not problem:
        try:
            discard = deque[Block](maxlen=0).extend
            continuous, chains = prepare(source, channels, signal, mains, discard)
        except SetAsideError as error:
            problem = error
        else:
            faults = {k: float(np.diff(own).sum()) for k, own in continuous.faults.items() if own}
            out = continuous.left_out
            channels = [
                replace(c, site=None, reason=out[c.name]) if c.name in out else c for c in channels
            ]
    sizes = _rms(source, chains, band, mains)
    return {
        "file": str(root / recording.name),
        "dataset": dataset,
        "fields": recording.fields,
        "headset": source.worn and source.worn.name,
        "sfreq": source.sfreq,
        "seconds": source.seconds,
        "stretches": sum(len(chain.stretches(source.sfreq)) for chain in chains),
        "fault_seconds": faults,
        "filter": {"low": band.low, "high": low_pass_for(band, source.sfreq), "notch": mains},
        "events": found.events,
        "channels": [vars(each) | {"rms_uv": sizes.get(each.name)} for each in channels],
        "notes": [*recording.notes, *source.notes],
        "problem": problem.detail if problem else recording.detail or None,
    }


def _rms(source: Source, chains: list[Chain], band: Filter, mains: int | None) -> dict[str, float]:
    """Return the RMS in µV of each channel that is a voltage, and finite throughout."""
    names = [name for name in source.microvolts if name not in source.triggers]
    if not names:
        return {}
    squares, count = np.zeros(len(names)), 0
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        for block in filtered(source, chains, names, band, mains):
            squares += np.square(block, dtype=np.float64).sum(1)
            count += block.shape[1]
        sizes = np.sqrt(squares / count).tolist()
    return {name: size for name, size in zip(names, sizes, strict=True) if np.isfinite(size)}
