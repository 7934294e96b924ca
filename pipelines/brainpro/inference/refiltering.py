"""Adding the filter that all of a decoder's recordings had been through, to one that has not."""

from collections.abc import Iterator
from pathlib import Path

from brainpro.datasets.readers.source import BLOCK_SAMPLES, Block, Source
from brainpro.models.metadata import ModelMetadata
from brainpro.preprocess.band import (
    SAME_HIGH_PASS,
    SAME_LOW_PASS,
    Band,
    shows_high_pass,
    shows_low_pass,
)
from brainpro.preprocess.continuous import SIGNAL, Continuous, to_folder
from brainpro.preprocess.filtering import band_passed, reach_of
from brainpro_core.template import SFREQ

LOWEST_HZ = 0.05  # a lower cut-off is an amplifier's, and would need minutes of taps


def filter_as_in_training(
    folder: Path, continuous: Continuous, source: Source, present: Band, metadata: ModelMetadata
) -> float:
    """Replace the filtered signal in `folder`, if `source` is wider than the training data were.

    Returns how many seconds this filter reaches.
    """
    if not (metadata.domain and metadata.domain.bands):
        return 0
    (low, high), method = metadata.domain.widest, metadata.domain.method
    # A cut-off outside the model's own filter would change little.
    own = metadata.preprocessing.filter or Band(0, SFREQ / 2)
    needs_low = low >= max(present.low * SAME_HIGH_PASS, own.low, LOWEST_HZ)
    needs_high = high <= min(present.high / SAME_LOW_PASS, own.high)
    l_freq = low if needs_low and not shows_high_pass(source, low) else None
    h_freq = high if needs_high and not shows_low_pass(source, high) else None
    if not (l_freq or h_freq):
        return 0

    def blocks() -> Iterator[Block]:
        for first, last, _ in continuous.stretches:
            starts = range(first, last, BLOCK_SAMPLES)
            parts = (continuous.read(folder, at, min(BLOCK_SAMPLES, last - at)) for at in starts)
            yield from band_passed(parts, last - first, l_freq, h_freq, method)

    (aside := folder / "refiltered").mkdir()
    to_folder(aside)(blocks())
    (aside / SIGNAL).replace(folder / SIGNAL)
    return reach_of(l_freq, h_freq, None, method)
