"""The one way from a recording to its filtered signal, in training and in use alike."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from brainpro.config.preprocessing import SignalSettings
from brainpro.datasets.readers.source import Block, Source
from brainpro.preprocess import spatial
from brainpro.preprocess.continuous import Continuous, prepare, to_folder
from brainpro.preprocess.montage import Channel


def shape_into(
    folder: Path,
    source: Source,
    channels: list[Channel],
    shaping: SignalSettings,
    mains: int | None,
    wanted: Sequence[str],
    watched: Callable[[Iterable[Block]], Iterable[Block]] = iter,
) -> Continuous:
    """`wanted` are the classes' events. `watched` passes the filtered blocks on, for progress."""

    def sink(blocks: Iterable[Block]) -> None:
        to_folder(folder)(watched(blocks))

    continuous, chains = prepare(source, channels, shaping, mains, sink, wanted)
    name_at = {each.site: each.name for each in channels}
    names = [name_at[site] for site in continuous.sites]
    if shaping.ica_eog:
        spatial.apply(spatial.without_eyes(source, chains, names, shaping.ica_eog), folder)
    if shaping.average_reference:
        spatial.apply(spatial.against_average(len(names)), folder)
    return continuous
