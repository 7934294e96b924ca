"""Why a decoder gives no answer. Each reason is a heading, what differs, and what to do."""

from collections.abc import Iterable, Sequence
from statistics import mode

import numpy as np

from brainpro.errors import abbreviate
from brainpro.models.domain import covers
from brainpro.models.measures import (
    AMPLITUDE,
    COMMON,
    CORRELATION,
    DRIFT,
    LARGEST,
    NEIGHBOURS,
    WHICH_LARGEST,
    Measures,
    measures_of,
)
from brainpro.models.measures import Values as Signals
from brainpro.models.metadata import Domain, Limits, ModelMetadata
from brainpro.preprocess.band import SAME_HIGH_PASS, SAME_LOW_PASS, Band

WINDOWS_SAMPLED = 32  # of a recording, to judge it as a whole
FEWEST_FOR_A_MEDIAN = 4
WINDOW_SLACK = 0.25  # one window strays further than a median, so its limits are this much wider
_ONLY_AS_MEDIANS = (DRIFT, NEIGHBOURS)  # they vary too much from one window to the next
# Cut-offs outside this band are an amplifier's, and change little that a decoder sees.
JUDGED_HZ = Band(0.2, 56)
# For a decoder that does not say how its recordings were filtered: most are at least this wide.
USUAL_HZ = Band(0.55, 45)


def about_sites(domain: Domain, sites: Sequence[str]) -> str | None:
    if any(covers(sites, cap, domain.min_coverage) for cap in domain.caps):
        return None
    cap = max(domain.caps, key=lambda each: len({*sites} & {*each}) / len(each))
    absent = [site for site in cap if site not in sites]
    return (
        f"too few electrodes: it has {len(cap) - len(absent)} of the decoder's {len(cap)} sites, "
        f"and needs {domain.min_coverage:.0%}. It lacks {abbreviate(absent, ' ', 8)}. Train a "
        "decoder on the electrodes that it has."
    )


def about_band(domain: Domain, metadata: ModelMetadata, band: Band) -> str | None:
    own, trained = metadata.preprocessing.filter, domain.bands or [[USUAL_HZ.low, USUAL_HZ.high]]
    low = max(JUDGED_HZ.low, own.low if own else 0, *(each[0] for each in trained))
    high = min(JUDGED_HZ.high, own.high if own else np.inf, *(each[1] for each in trained))
    lacks = []
    if band.low > low * SAME_HIGH_PASS:
        lacks.append(f"below {band.low:g} Hz")
    if band.high < high / SAME_LOW_PASS:
        lacks.append(f"above {band.high:g} Hz")
    if not lacks:
        return None
    had = "had" if domain.bands else "are taken to have had"
    return (
        f"another band: it has lost what lies {' and '.join(lacks)}, which the training data "
        f"{had}. Give it unfiltered and at its own rate, or train a decoder on this band."
    )


def about_margin(reach: float) -> str:
    return (
        f"too short for the filter: the decoder's filter reaches {reach:.2g} s to either side of a "
        "window, and these epochs do not, so it would answer otherwise than for the recording. "
        "Pass the Raw or the file."
    )


def about_events(events: Sequence[str]) -> str:
    return (
        f"no events: the decoder learnt from windows at {abbreviate(events)}, and this has none. "
        "Name its own cues as `events`, or give a `step` to slide the window."
    )


def about_signals(domain: Domain, windows: Iterable[tuple[Signals, Sequence[str]]]) -> str | None:
    """Judge a recording by the medians over some of its windows, each given with its sites."""
    each, largest = [], []
    for window, sites in windows:
        each.append(measures_of(window[None], sites))
        largest += _largest(each[-1], sites)
    if len(each) < FEWEST_FOR_A_MEDIAN:
        return None
    shared = [name for name in each[0] if all(name in own for own in each)]
    medians = {name: np.median([own[name] for own in each], axis=0) for name in shared}
    return _about_measures(domain, medians, [mode(largest)], "its", 0)[0]


def about_windows(domain: Domain, windows: Signals, sites: Sequence[str]) -> list[str | None]:
    measures = measures_of(windows, sites)
    steady = {name: each for name, each in measures.items() if name not in _ONLY_AS_MEDIANS}
    return _about_measures(domain, steady, _largest(measures, sites), "this window's", WINDOW_SLACK)


def _largest(measures: Measures, sites: Sequence[str]) -> list[str]:
    return [sites[int(row)] for row in measures[WHICH_LARGEST]]


def _about_measures(
    domain: Domain, measures: Measures, largest: Sequence[str], whose: str, slack: float
) -> list[str | None]:
    reasons: list[str | None] = [None] * len(largest)
    # A fault shows in several measures, so those that name its cause best come first.
    for name in dict.fromkeys([LARGEST, CORRELATION, COMMON, AMPLITUDE, *reversed(measures)]):
        if name in measures and (limits := domain.limits.get(name)):
            values = measures[name]
            low, high = (end + slack * (end - limits.usual) for end in (limits.low, limits.high))
            for row in np.flatnonzero((values < low) | (values > high)):
                words = _in_words(name, values[row], limits, whose, largest[int(row)])
                reasons[row] = reasons[row] or words
    return reasons


def _in_words(name: str, value: float, limits: Limits, whose: str, largest: str) -> str:
    is_more, ratio = value > limits.usual, 10 ** (abs(value - limits.usual) / 20)
    size = f"about {float(f'{ratio:.2g}'):g} times {'larger' if is_more else 'smaller'}"
    if name == LARGEST:
        return (
            f"a loose electrode: {whose} {largest} is far larger than the other sites. Mark it as "
            "bad, or leave it out."
        )
    if name == NEIGHBOURS:
        return (
            f"another order of channels: {whose} neighbouring electrodes are hardly more alike "
            "than distant ones. Check that the channels have the right names."
        )
    if name == AMPLITUDE:
        return (
            f"another amplitude: {whose} signal is {size} than in training. Check the electrodes "
            "and the unit, or correct it with `scale`."
        )
    if name in (CORRELATION, COMMON):
        return (
            f"noise or another reference: {whose} electrodes have far "
            f"{'more' if is_more else 'less'} in common than in training. Check that it is EEG, "
            "with the reference that the training data had."
        )
    part = "slow drift" if name == DRIFT else f"part from {name}"
    return (
        f"another spectrum: {whose} {part} is {size} than in training, beside the rest. Check "
        "for noise, and give it filtered as the training recordings were."
    )
