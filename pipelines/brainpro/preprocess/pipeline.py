"""The one way from a recording to its filtered signal, in training and in use alike."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from brainpro.config.preprocessing import SignalSettings
from brainpro.config.reading import AUTO, Mains
from brainpro.datasets.readers.source import Source
from brainpro.preprocess import spatial
from brainpro.preprocess.continuous import Continuous, Watcher, prepare, to_folder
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
    watched: Watcher = iter,
) -> Continuous:
    """Filter a recording into `folder`. `wanted` are the classes' events, `watched` sees blocks."""
    sink = to_folder(folder, watched)
    continuous, chains = prepare(source, channels, settings, mains, sink, wanted)
    name_at = {each.site: each.name for each in channels}
    names = [name_at[site] for site in continuous.sites]
    if settings.ica_eog:
        spatial.apply(spatial.without_eyes(source, chains, names, settings.ica_eog), folder)
    if settings.average_reference:
        spatial.apply(np.eye(len(names)) - 1 / len(names), folder)
    return continuous
