"""How many windows a decoder refuses, of ordinary recordings and of spoiled copies of them.

    python benchmarks/refusals.py DECODER FILE...

The files must be of people whom the decoder never saw, in a format that MNE reads.
"""

import sys
from collections.abc import Callable

import mne
import numpy as np

from brainpro import Model
from brainpro.errors import SetAsideError
from brainpro.preprocess.names import plain_label, why_not_scalp
from brainpro.text import markdown_table

Raw = mne.io.BaseRaw
draws = np.random.default_rng(0)


def some_electrodes(raw: Raw, count: int) -> Raw:
    return raw.pick(draws.choice(raw.ch_names, count, replace=False).tolist())


def unrecorded(raw: Raw) -> Raw:
    """Return the same signal as from a format that does not say how it was filtered."""
    plain = mne.io.RawArray(raw.get_data(), mne.create_info(raw.ch_names, raw.info["sfreq"], "eeg"))
    notes = raw.annotations
    return plain.set_annotations(mne.Annotations(notes.onset, notes.duration, notes.description))


CASES: dict[str, Callable[[Raw], Raw]] = {
    "Ordinary": lambda raw: raw,
    "One electrode": lambda raw: some_electrodes(raw, 1),
    "A quarter of the electrodes": lambda raw: some_electrodes(raw, len(raw.ch_names) // 4),
    "10 times too large": lambda raw: raw.apply_function(lambda x: x * 10),
    "10 times too small": lambda raw: raw.apply_function(lambda x: x / 10),
    "White noise of its size": lambda raw: raw.apply_function(
        lambda x: draws.normal(0, x.std(), len(x))
    ),
    "`filter(1, 40)`": lambda raw: raw.filter(1, 40),
    "The same, not recorded": lambda raw: unrecorded(raw.filter(1, 40)),
    "`filter(1, None)`, not recorded": lambda raw: unrecorded(raw.filter(1, None)),
    "Channels in a wrong order": lambda raw: raw.apply_function(
        draws.permutation, channel_wise=False
    ),
    "3 times too small": lambda raw: raw.apply_function(lambda x: x / 3),
    "Average reference": lambda raw: raw.set_eeg_reference(),
}


def main(decoder: str, *files: str) -> None:
    mne.set_log_level("error")
    model = Model.load(decoder)
    counts = {case: np.zeros(2, int) for case in CASES}
    for file in files:
        raw = mne.io.read_raw(file, preload=True).pick("eeg")
        raw.drop_channels([name for name in raw.ch_names if why_not_scalp(plain_label(name))])
        for case, spoiled in CASES.items():
            try:
                table = model.predict(spoiled(raw.copy()), report=lambda _: None)
            except SetAsideError:  # for a fault that stopped it before these checks did
                continue
            # A refusal's reason has a heading, unlike that of a fault such as a flat spell.
            refused = int(table["reason"].str.contains(": ").sum())
            counts[case] += refused, refused + table["label"].count()
    rows = [
        [case, f"{refused / total:.1%}", f"{total:,}"] for case, (refused, total) in counts.items()
    ]
    print(markdown_table([["Input", "Refused", "Of windows"], *rows]))


if __name__ == "__main__":
    main(*sys.argv[1:])
