"""The one way from a recording to its filtered signal, in training and in use alike."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from brainpro.config.preprocessing import SignalSettings
from brainpro.config.reading import AUTO, Mains
from brainpro.datasets.readers.source import Block, Source
from brainpro.preprocess import spatial
from brainpro.preprocess.continuous import Continuous, prepare, to_folder
from brainpro.preprocess.montage import Channel


def choose_mains(
    setting: Mains, source: Source, hum: Callable[[], int | None], default: int | None = None
) -> int | None:
    """Return the mains in Hz: the setting or, for `auto`, the sidecar's, the hum's or `default`."""
    return (source.mains or hum() or default) if setting == AUTO else setting


def preprocess_into(
    folder: Path,
    source: Source,
    channels: list[Channel],
    settings: SignalSettings,
    mains: int | None,
    wanted: Sequence[str],
    watched: Callable[[Iterable[Block]], Iterable[Block]] = iter,
) -> Continuous:
    """Filter a recording into `folder`. `wanted` are the classes' events, `watched` sees blocks."""
    write = to_folder(folder)
    continuous, chains = prepare(
        source, channels, settings, mains, lambda b: write(watched(b)), wanted
    )
    name_at = {each.site: each.name for each in channels}
    names = [name_at[site] for site in continuous.sites]
    if settings.ica_eog:
        spatial.apply(spatial.without_eyes(source, chains, names, settings.ica_eog), folder)
    if settings.average_reference:
        spatial.apply(spatial.against_average(len(names)), folder)
    return continuous
