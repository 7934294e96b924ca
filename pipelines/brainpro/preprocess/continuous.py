"""A recording's mapped electrodes as one filtered signal on disk, with its gaps and events."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic_core import to_json

from brainpro.config.cut import Filter
from brainpro.datasets.readers.source import Block, Segment, Source
from brainpro.datasets.recordings import Event
from brainpro.errors import SetAsideError
from brainpro.preprocess.digest import Digest, hashed_channels
from brainpro.preprocess.faults import KINDS, MISSING, Watch
from brainpro.preprocess.filtering import resample_and_filter, resampled_length
from brainpro.preprocess.montage import Channel
from brainpro.preprocess.spans import Spans, merged, pieces
from brainpro_core.template import SITES

SIGNAL, FACTS = "signal.f32", "signal.json"
MIN_STRETCH_SECONDS = 0.1

Sink = Callable[[Iterable[Block]], None]
"""Takes the filtered signal. A second call replaces the first."""


class Stretch(NamedTuple):
    """Filtered samples without a gap, and the time of the first in seconds."""

    first: int
    last: int
    onset: float


@dataclass(frozen=True)
class Continuous:
    sites: list[str]  # in template order
    stretches: list[Stretch]
    recorded: list[list[float]]  # from and to, in seconds, like the faults
    faults: dict[str, list[list[float]]]
    events: list[Event]
    left_out: dict[str, str]  # channels, with the reason
    samples_digest: str

    def save(self, folder: Path) -> None:
        (folder / FACTS).write_bytes(to_json(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = json.loads((folder / FACTS).read_bytes())
        facts["stretches"] = [Stretch(*each) for each in facts["stretches"]]
        return cls(**facts | {"events": [Event(*each) for each in facts["events"]]})

    def read(self, folder: Path, start: int, length: int) -> Block:
        """(site, time) at 200 Hz in µV. Not mapped into memory, where all of it would stay."""
        width = len(self.sites)
        values = np.fromfile(folder / SIGNAL, "<f4", length * width, offset=4 * start * width)
        return values.reshape(length, width).T


def to_folder(folder: Path) -> Sink:
    def sink(blocks: Iterable[Block]) -> None:
        with (folder / SIGNAL).open("wb") as file:
            for block in blocks:
                file.write(np.ascontiguousarray(block.T, "<f4").data)

    return sink


def prepare(
    source: Source,
    channels: list[Channel],
    band: Filter | None,
    mains: int | None,
    window_seconds: float,
    sink: Sink,
    keep_faults: bool = False,
) -> tuple[Continuous, list[Segment]]:
    """Also returns the source's samples behind each stretch."""
    name_at = {channel.site: channel.name for channel in channels if channel.site}
    sites = [site for site in SITES if site in name_at]
    names = [name_at[site] for site in sites]
    hashed = hashed_channels(source) or names
    read = [*names, *(name for name in hashed if name not in names)]
    hashed_rows = slice(None) if len(hashed) == len(read) else list(map(read.index, hashed))
    watch, digest = Watch(len(names), source.sfreq), Digest(len(hashed))

    def watched(segment: Segment) -> Iterator[Block]:
        for block in source.blocks(read, segment.start, segment.stop):
            digest.see(block[hashed_rows])
            watch.see(block[: len(names)])
            yield block[: len(names)]

    # Most recordings have no fault, so filter while looking, and again only if there is one.
    with np.errstate(invalid="ignore", over="ignore"):
        sink(_filtered(source, source.segments, watched, band, mains))
    kinds = (MISSING,) if keep_faults else KINDS
    faults = watch.verdict(round(window_seconds * source.sfreq), _marked(source, names), kinds)
    dead = {names[row]: reason for row, reason in faults.dead.items()}
    alive, segments = [name for name in names if name not in dead], _outside(source, faults.gaps)
    segments = [each for each in segments if _is_long_enough(each, source)]
    if not alive or not segments:
        raise SetAsideError(
            "no signal", "nothing is left between its gaps. List the file under `exclude`."
        )
    if dead or len(faults.gaps):
        sink(filtered(source, segments, alive, band, mains))

    lengths = [resampled_length(each.stop - each.start, source.sfreq) for each in segments]
    ends = zip(np.cumsum(lengths).tolist(), lengths, segments, strict=True)
    continuous = Continuous(
        sites=[site for site in sites if name_at[site] in alive],
        stretches=[Stretch(last - length, last, each.onset) for last, length, each in ends],
        recorded=_in_seconds(source, np.array([each[:2] for each in source.segments])),
        faults={kind: _in_seconds(source, spans) for kind, spans in faults.spans.items()},
        events=sorted(source.events),
        left_out={each.name: each.reason for each in channels if not each.site} | dead,
        samples_digest=digest.text(),
    )
    return continuous, segments


def filtered(
    source: Source,
    segments: list[Segment],
    names: list[str],
    band: Filter | None,
    mains: int | None,
) -> Iterator[Block]:
    return _filtered(source, segments, lambda s: source.blocks(names, s.start, s.stop), band, mains)


def _filtered(
    source: Source,
    segments: list[Segment],
    blocks_of: Callable[[Segment], Iterable[Block]],
    band: Filter | None,
    mains: int | None,
) -> Iterator[Block]:
    for segment in segments:
        blocks, n_times = blocks_of(segment), segment.stop - segment.start
        if _is_long_enough(segment, source):
            yield from resample_and_filter(blocks, n_times, source.sfreq, band, mains)
        else:
            list(blocks)  # they still count for the digest


def _marked(source: Source, names: list[str]) -> Iterator[tuple[int, Spans]]:
    for event in source.events:
        if event.is_bad and event.channels:
            start, stop = source.sample_at(np.array([event.onset, event.onset + event.duration]))
            span = np.array([[min(start, stop - 1), stop]]).clip(0)
            yield from ((names.index(name), span) for name in event.channels if name in names)


def _is_long_enough(segment: Segment, source: Source) -> bool:
    return segment.stop - segment.start >= MIN_STRETCH_SECONDS * source.sfreq


def _outside(source: Source, gaps: Spans) -> list[Segment]:
    cut, (_, in_gap) = pieces([np.array([each[:2] for each in source.segments]), merged(gaps)])
    kept = cut[~in_gap]
    return list(map(Segment, *kept.T.tolist(), source.time_of(kept[:, 0]).tolist()))


def _in_seconds(source: Source, spans: Spans) -> list[list[float]]:
    stops = source.time_of(spans[:, 1] - 1) + 1 / source.sfreq
    return np.column_stack([source.time_of(spans[:, 0]), stops]).tolist()
