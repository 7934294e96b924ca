"""A recording's mapped electrodes as one filtered signal on disk, with its gaps and events."""

import json
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic_core import to_json

from brainpro.config.preprocessing import Filter, SignalSettings
from brainpro.datasets.readers.source import Block, Segment, Source
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError
from brainpro.preprocess.bridging import Chain, Stretch, astray_beside, chains_of, is_long_enough
from brainpro.preprocess.digest import Digest, hashed_channels
from brainpro.preprocess.filtering import between, resample_and_filter
from brainpro.preprocess.montage import Channel
from brainpro.preprocess.quality import KINDS, LOST, MARKED, MISSING, Watch
from brainpro.preprocess.signature import Signature
from brainpro.preprocess.spans import Spans, within
from brainpro_core.template import SITES

SIGNAL, FACTS = "signal.f32", "signal.json"

Sink = Callable[[Iterable[Block]], None]  # takes the signal; a second call replaces the first
Watcher = Callable[[Iterable[Block]], Iterable[Block]]  # passes it on, to show progress


@dataclass(frozen=True)
class Continuous:
    sites: list[str]  # in template order
    stretches: list[Stretch]
    recorded: list[list[float]]  # from and to, in seconds, like the faults
    faults: dict[str, list[list[float]]]
    events: list[Event]
    left_out: dict[str, str]  # channels, with the reason
    samples_digest: str
    signature: str = ""  # in base 64
    # With `detrend`, the recording's own rate. Windows then start at its samples, as epochs do.
    source_sfreq: float | None = None

    def save(self, folder: Path) -> None:
        (folder / FACTS).write_bytes(to_json(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = json.loads((folder / FACTS).read_bytes())
        facts["stretches"] = [Stretch(*each) for each in facts["stretches"]]
        return cls(**facts | {"events": [Event(*each) for each in facts["events"]]})

    def read(self, folder: Path, start: int, length: int) -> Block:
        """Read (site, time) at 200 Hz in µV. A memory map would keep all of it in memory."""
        width = len(self.sites)
        values = np.fromfile(folder / SIGNAL, "<f4", length * width, offset=4 * start * width)
        return values.reshape(length, width).T


def to_folder(folder: Path, watched: Watcher = iter) -> Sink:
    def sink(blocks: Iterable[Block]) -> None:
        with (folder / SIGNAL).open("wb") as file:
            for block in watched(blocks):
                file.write(np.ascontiguousarray(block.T, "<f4").data)

    return sink


def prepare(
    source: Source,
    channels: list[Channel],
    settings: SignalSettings,
    mains: int | None,
    sink: Sink,
    wanted: Sequence[str] = (),
) -> tuple[Continuous, list[Chain]]:
    """Filter a recording into `sink`, and return its facts and the chains that were filtered.

    `wanted` are the events that classes ask for. Whatever their names, they mark no fault.
    """
    name_at = {channel.site: channel.name for channel in channels if channel.site}
    sites = [site for site in SITES if site in name_at]
    names = [name_at[site] for site in sites]
    hashed = hashed_channels(source) or names
    read = [*names, *(name for name in hashed if name not in names)]
    hashed_rows = slice(None) if len(hashed) == len(read) else list(map(read.index, hashed))
    watch, digest = Watch(len(names), source.sfreq), Digest(len(hashed))
    signature, band = Signature(sites, source.sfreq), settings.filter
    flags = [e for e in source.events if (e.is_break or e.is_bad) and not e.is_among(wanted)]
    source.break_at([e.onset for e in flags if e.is_break and not e.is_skip])

    def watched(segment: Segment) -> Iterator[Block]:
        for block in source.blocks(read, segment.start, segment.stop):
            digest.see(block[hashed_rows])
            signature.see(block)
            watch.see(block[: len(names)])
            yield block[: len(names)]

    def while_watched() -> Iterator[Block]:
        for segment in source.segments:
            blocks, n_times = watched(segment), segment.stop - segment.start
            if is_long_enough(segment, source):
                yield from resample_and_filter(blocks, n_times, source.sfreq, band, mains)
            else:
                deque(blocks, maxlen=0)  # they still count for the digest

    # Most recordings have no fault, so filter while looking, and again only if there is one.
    with np.errstate(invalid="ignore", over="ignore"):
        sink(while_watched())
    window = round(settings.windows.seconds * source.sfreq)
    kinds = (MISSING,) if settings.keep_faults else KINDS
    faults = watch.verdict(window, _flagged(source, flags, names), kinds)
    dead = {names[row]: reason for row, reason in faults.dead.items()}
    alive = [name for name in names if name not in dead]
    if alive and len(faults.gaps) and not settings.keep_faults:
        faults = faults.with_lost(astray_beside(source, alive, faults.gaps))
    if not (chains := chains_of(source, alive, faults.gaps, window) if alive else []):
        why = "nothing is left between its gaps. List the file under `exclude`."
        raise SetAsideError("no signal", why)
    if dead or chains != [Chain([s]) for s in source.segments if is_long_enough(s, source)]:
        sink(filtered(source, chains, alive, band, mains))

    unbroken = [start for chain in chains for start in chain.unbroken]
    in_windows = faults.gaps[np.isin(faults.gaps[:, 1], unbroken)]
    spans = {kind: each[~within(in_windows, each)] for kind, each in faults.spans.items()}
    continuous = Continuous(
        sites=[site for site in sites if name_at[site] in alive],
        stretches=list(_stretches(chains, source.sfreq)),
        recorded=_in_seconds(source, np.array([each[:2] for each in source.segments])),
        faults={kind: _in_seconds(source, each) for kind, each in spans.items()},
        events=sorted(source.events),
        left_out={each.name: each.reason for each in channels if not each.site} | dead,
        samples_digest=digest.text(),
        signature=b64encode(signature.encoded()).decode(),
        source_sfreq=source.sfreq if settings.detrend else None,
    )
    return continuous, chains


def filtered(
    source: Source, chains: list[Chain], names: list[str], band: Filter | None, mains: int | None
) -> Iterator[Block]:
    """Filter each chain, from the start of its first stretch to the end of its last."""
    for chain in chains:
        blocks, stretches = chain.blocks(source, names, mains), chain.stretches(source.sfreq)
        whole = resample_and_filter(blocks, chain.n_times(source.sfreq), source.sfreq, band, mains)
        yield from between(whole, stretches[0].first, stretches[-1].last)


def _stretches(chains: list[Chain], sfreq: float) -> Iterator[Stretch]:
    """Yield the chains' stretches, at their places in what `filtered` gives."""
    written = 0
    for chain in chains:
        own = chain.stretches(sfreq)
        shift = written - own[0].first
        yield from (Stretch(first + shift, last + shift, onset) for first, last, onset in own)
        written = own[-1].last + shift


def _flagged(
    source: Source, flags: list[Event], names: list[str]
) -> Iterator[tuple[int, str, Spans]]:
    """Yield the spans that are bad in some electrodes, or skipped or made up in all."""
    yield from ((row, LOST, np.array(source.lost)) for row in range(len(names)) if source.lost)
    for event in flags:
        if event.is_skip or (event.is_bad and event.channels):
            start, stop = source.sample_at(np.array([event.onset, event.onset + event.duration]))
            span = np.array([[min(start, stop - 1), stop]]).clip(0)
            kind, own = (LOST, names) if event.is_skip else (MARKED, event.channels)
            yield from ((names.index(name), kind, span) for name in own if name in names)


def _in_seconds(source: Source, spans: Spans) -> list[list[float]]:
    stops = source.time_of(spans[:, 1] - 1) + 1 / source.sfreq
    return np.column_stack([source.time_of(spans[:, 0]), stops]).tolist()
