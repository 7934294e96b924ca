"""How one file will be read."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from brainpro.cli.examine import counted, examine
from brainpro.config.paths import FOLDER_FORMATS, ending_of
from brainpro.config.preprocessing import Filter, SignalSettings, Windows
from brainpro.config.reading import AUTO
from brainpro.datasets.locating import Locator
from brainpro.datasets.readers.source import Block, Source
from brainpro.errors import BrainProError, SetAsideError
from brainpro.preprocess.bridging import Chain, is_long_enough
from brainpro.preprocess.continuous import filtered, prepare
from brainpro.preprocess.filtering import low_pass_for
from brainpro.text import plain_table, printable
from brainpro_core.template import MAX_SAMPLES, SFREQ


def inspect(
    file: Path, project: Path, dataset: str | None = None, settings: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The facts of `file` under `settings`, and those of the dataset that it belongs to.

    Raises if it cannot be opened. If it opens and would be set aside, `problem` says why.
    """
    if file.is_dir() and ending_of(file.name) not in FOLDER_FORMATS:
        raise BrainProError(f"{file} is a folder. Give one recording, or use `brainpro add`.")
    dataset, root, recording, reading = Locator(project, dataset, settings).place(file)
    found = examine(root, recording, reading, project)
    source, channels, problem = found.source, found.screening.channels, found.screening.problem
    given = reading.mains if dataset else reading.mains or AUTO
    mains = found.mains if given == AUTO else given

    band, faults = Filter(), {}
    shaping = SignalSettings(filter=band, windows=Windows(seconds=MAX_SAMPLES / SFREQ))
    chains = [Chain([each]) for each in source.segments if is_long_enough(each, source)]
    if not problem:
        try:
            continuous, chains = prepare(source, channels, shaping, mains, _discard)
        except SetAsideError as error:
            problem = error
        else:
            faults = {
                kind: float(np.diff(spans).sum())
                for kind, spans in continuous.faults.items()
                if spans
            }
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


def _discard(blocks: Iterable[Block]) -> None:
    deque(blocks, maxlen=0)


def _rms(source: Source, chains: list[Chain], band: Filter, mains: int | None) -> dict[str, float]:
    """For every channel that is a voltage, and a number throughout."""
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


def as_text(facts: Mapping[str, Any]) -> str:
    band, channels = facts["filter"], facts["channels"]
    notch = f"a notch at {band['notch']} Hz" if band["notch"] else "no notch"
    lines = {
        "File": facts["file"],
        "Dataset": facts["dataset"],
        "Fields": ", ".join(f"{k} {v}" for k, v in facts["fields"].items() if v),
        "Headset": facts["headset"],
        "Signal": f"{facts['seconds']:g} s at {facts['sfreq']:g} Hz"
        + (f", in {facts['stretches']} stretches" if facts["stretches"] > 1 else ""),
        "Faults": ", ".join(f"{s:.3g} s {kind}" for kind, s in facts["fault_seconds"].items()),
        "Filter": f"{band['low']:g} to {band['high']:g} Hz, and {notch}",
        "Events": counted(Counter(facts["events"]), most=30) or "none",
        "Sites": f"{sum(bool(each['site']) for each in channels)} of {len(channels)} channels",
    }
    rows = [("Channel", "Site", "RMS µV", "Reason")]
    for each in channels:
        size = "" if each["rms_uv"] is None else f"{each['rms_uv']:,.1f}"
        rows.append((each["name"], each["site"] or "-", size.rjust(6), each["reason"]))
    table = plain_table(rows).splitlines()
    pairs = [*lines.items(), *(("Note", note) for note in facts["notes"])]
    return "\n".join(map(printable, [*(f"{k:8} {v}" for k, v in pairs if v), "", *table]))
