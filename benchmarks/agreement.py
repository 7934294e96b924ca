"""How far a decoder's probabilities move when the same trials come as epochs instead of a file.

python agreement.py DECODER FILE..., with files that MNE reads.
"""

import sys

import mne
import numpy as np
import polars as pl

from brainpro import Model

MARGINS = (0, 0.5, 2)  # seconds of an epoch beyond its window


def differences(model: Model, file: str) -> dict[str, np.ndarray]:
    """Return how much each trial's probabilities differ from the file's, for each other way."""
    raw, settings = mne.io.read_raw(file, preload=True), model.metadata.preprocessing.windows
    expected = model.predict(file, score_anyway=True).drop_nulls("label")
    onsets, sfreq = expected["onset"].to_numpy() - settings.offset, raw.info["sfreq"]
    events = np.c_[raw.first_samp + (onsets * sfreq).round(), 0 * onsets, 0 * onsets].astype(int)

    def against(found: pl.DataFrame, rows: object = slice(None)) -> np.ndarray:
        own, theirs = (each.select("^p_.*$").to_numpy() for each in (found, expected))
        return np.abs(own - theirs[rows]).max(1)

    found = {"Raw": against(model.predict(raw, score_anyway=True).drop_nulls("label"))}
    for margin in MARGINS:
        # Without events, a decoder takes its window from the start of an epoch.
        first = settings.offset - (margin if model.metadata.events else 0)
        last = settings.offset + settings.seconds + margin - 1 / sfreq
        table = model.predict(mne.Epochs(raw, events, None, first, last, None), score_anyway=True)
        found[f"Epochs, {margin:g} s wider"] = against(table, table["epoch"].to_numpy())
    return found


def main(decoder: str, *files: str) -> None:
    mne.set_log_level("error")
    model = Model.load(decoder)
    each = [differences(model, file) for file in files]
    for way in each[0]:
        values = np.concatenate([own[way] for own in each])
        median, most = np.nanmedian(values), np.nanmax(values)
        print(f"{way}: {len(values)} trials, median {median:.4f}, at most {most:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
