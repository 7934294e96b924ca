"""Steps that replace each electrode by a weighted sum of all, which commutes with filtering."""

from collections.abc import Sequence
from pathlib import Path

import mne
import numpy as np
from numpy.typing import NDArray

from brainpro.config.preprocessing import Filter
from brainpro.config.selection import canonical
from brainpro.datasets.readers.source import BLOCK_SAMPLES, Source, needs
from brainpro.errors import SetAsideError, abbreviate
from brainpro.preprocess.bridging import Chain
from brainpro.preprocess.continuous import SIGNAL, filtered
from brainpro.preprocess.filtering import HIGHEST_SHARE_OF_RATE
from brainpro_core.template import SFREQ

Matrix = NDArray[np.float64]
# As the paper prepares ATTEN.
COMPONENTS, SEED, FIT_BAND = 15, 97, Filter(low=1, high=HIGHEST_SHARE_OF_RATE * SFREQ, notch=False)


def without_eyes(
    source: Source, chains: list[Chain], names: list[str], eog: Sequence[str]
) -> Matrix:
    """Return the matrix that removes the ICA components that MNE finds to follow `eog`."""
    spelled = {canonical(name): name for name in source.names}
    if absent := [name for name in eog if canonical(name) not in spelled]:
        lacking = abbreviate(absent)
        raise needs(f"it has no channel {lacking} for `ica_eog`. Correct that, or `exclude` it")
    read = list(dict.fromkeys([*names, *(spelled[canonical(name)] for name in eog)]))
    blocks = filtered(source, chains, read, FIT_BAND, None)
    signal = np.concatenate(list(blocks), axis=1).astype(float)
    if len(names) < 2 or not np.isfinite(signal).all():
        raise SetAsideError("no signal", "`ica_eog` needs two electrodes, and EOG without gaps.")
    with mne.use_log_level("error"):
        kinds = ["eeg" if name in names else "eog" for name in read]
        raw = mne.io.RawArray(signal, mne.create_info(read, SFREQ, kinds))
        ica = mne.preprocessing.ICA(min(COMPONENTS, len(names)), random_state=SEED).fit(raw)
        ica.exclude = ica.find_bads_eog(raw, [spelled[canonical(name)] for name in eog])[0]
        # What it does to each unit vector, less what it does to zero.
        probe = mne.io.RawArray(np.pad(np.eye(len(read), len(names)), ((0, 0), (0, 1))), raw.info)
        cleaned = ica.apply(probe).get_data(names)
    return cleaned[:, :-1] - cleaned[:, -1:]


def apply(matrix: Matrix, folder: Path) -> None:
    """Multiply the filtered signal in `folder` by `matrix`, in place."""
    with (folder / SIGNAL).open("rb+") as file:
        while content := file.read(4 * len(matrix) * BLOCK_SAMPLES):
            block = np.frombuffer(content, "<f4").reshape(-1, len(matrix))
            file.seek(-len(content), 1)
            file.write((block @ matrix.T).astype("<f4").data)
