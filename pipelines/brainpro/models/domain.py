"""Recording what a decoder's training data looked like."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import mode
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from brainpro.models import measures
from brainpro.models.measures import Values
from brainpro.models.metadata import MIN_COVERAGE, Domain, Limits
from brainpro.preprocess.band import Band
from brainpro_core.template import BAND_EDGES_HZ, MICROVOLTS_PER_UNIT, SFREQ

if TYPE_CHECKING:
    from brainpro_core.spectra import SpectralHead

WINDOWS_MEASURED, FEWEST_OF_A_CLASS = 1000, 20
RARE_CAP = 0.02  # of the training windows


class Tolerance(NamedTuple):
    """How far from a class's median a recording's measure may lie, in decibels."""

    below: float
    above: float
    tail: float = 0.5  # or as far as this percentile of the class's windows, from either end


_ANY = 100
TOLERANCES = {
    # People differ by up to a factor of 4, and a gain that is 10 times too high must stand out.
    measures.AMPLITUDE: Tolerance(13.5, 9, 2.5),
    measures.LARGEST: Tolerance(_ANY, 17),
    measures.DRIFT: Tolerance(17, _ANY, 5),
    measures.CORRELATION: Tolerance(2.5, _ANY),
    measures.COMMON: Tolerance(8, 8),
    measures.NEIGHBOURS: Tolerance(1.5, _ANY),
    **dict.fromkeys(measures.BANDS, Tolerance(18, 18)),
}
# So many people show how far amplitudes spread. The limits then shrink to twice that, or to 6 dB.
ENOUGH_PEOPLE, SPREADS, CLOSEST_AMPLITUDE = 15, 2, 6
LEAST_OF_NEIGHBOURS = 0.25  # of their usual likeness, which a denser cap has more of


def some_of_each_class(index: pl.DataFrame) -> pl.DataFrame:
    """Return the rows to measure, spread over each `target`'s."""
    most = max(WINDOWS_MEASURED // index["target"].n_unique(), FEWEST_OF_A_CLASS)
    stride = (pl.len() + most - 1) // most
    return index.filter((pl.int_range(pl.len()) % stride == 0).over("target"))


def domain_of(
    windows: Iterable[tuple[Values, Sequence[str], int]],
    bands: Sequence[Band],
    people: int = 0,
    dropped: float = 0,
) -> Domain:
    """Describe training windows, each given with its sites and its class.

    `people` is how many gave them, if that is known, and `dropped` the largest share of their
    electrodes that training took away. The limits hold every class, so that a rare one with its
    own look is not refused for it.
    """
    caps: Counter[tuple[str, ...]] = Counter()
    values: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for signal, sites, target in windows:
        caps[tuple(sites)] += 1
        found = measures.measures_of(signal[None], sites)
        for name in TOLERANCES.keys() & found.keys():
            values[name][target].append(found[name][0])
    return Domain(
        caps=_usual_caps(caps),
        bands=[[*each] for each in sorted({band[:2] for band in bands})],
        method=mode([band.method for band in bands] or ["fir"]),
        limits={
            name: _limits(name, [*values[name].values()], people)
            for name in TOLERANCES
            if name in values
        },
        min_coverage=min(MIN_COVERAGE, round(1 - dropped, 6)),
    )


def covers(sites: Sequence[str], cap: Sequence[str], least: float = MIN_COVERAGE) -> bool:
    return len({*sites} & {*cap}) / len(cap) >= least


def _usual_caps(counts: Counter[tuple[str, ...]]) -> list[list[str]]:
    """Return the common caps. One that only lacks some dead electrodes counts as the whole cap."""
    kinds: Counter[tuple[str, ...]] = Counter()
    for cap, count in counts.most_common():
        kinds[next((kind for kind in kinds if covers(cap, kind)), cap)] += count
    enough = min(RARE_CAP * kinds.total(), max(kinds.values()))
    return [list(cap) for cap, count in kinds.most_common() if count >= enough]


def _limits(name: str, classes: Sequence[Sequence[float]], people: int = 0) -> Limits:
    below: Values | float
    above: Values | float
    below, above, tail = TOLERANCES[name]
    low, median, high = np.array([np.percentile(e, (tail, 50, 100 - tail)) for e in classes]).T
    if name == measures.AMPLITUDE and people >= ENOUGH_PEOPLE:
        spread = np.maximum(SPREADS * (high - low) / 2, CLOSEST_AMPLITUDE)
        below, above = np.minimum(below, spread), np.minimum(above, spread)
    if name == measures.NEIGHBOURS:
        below = np.maximum(below, (1 - LEAST_OF_NEIGHBOURS) * median)
    return Limits(
        low=round(float(np.minimum(median - below, low).min()), 2),
        usual=round(float(median.mean()), 2),
        high=round(float(np.maximum(median + above, high).max()), 2),
    )


def inferred_domain(sites: list[str], head: "SpectralHead | None") -> Domain:
    """Return what a decoder without a record still tells: its sites, and its mean spectra."""
    usual = _measures_in(head) if head is not None and head.known.any() else {}
    return Domain(caps=[sites], bands=[], limits={k: _limits(k, [[*v]]) for k, v in usual.items()})


def _measures_in(head: "SpectralHead") -> measures.Measures:
    """Recover measures from a head's mean features, which are log power and log correlations."""
    from scipy.linalg import expm

    from brainpro_core.spectra import SHRINKAGE

    bands = [f"{low} to {high} Hz" for low, high in pairwise(BAND_EDGES_HZ)]
    centre = head.centre[head.known][:, head.known].double().cpu().numpy()
    # It sums a second under a Hann taper, and averages over real and imaginary parts.
    power = 2 * np.exp(centre.diagonal()) * MICROVOLTS_PER_UNIT**2 / (3 / 8 * SFREQ)
    levels = dict(zip(bands, np.median(measures.decibels(power), 1, keepdims=True), strict=True))
    found = measures.spectrum_measures({k: v for k, v in levels.items() if k in measures.BANDS})
    if len(centre) > 1:
        upper = np.triu(centre[..., bands.index("13 to 20 Hz")], 1)
        logarithm = upper + upper.T
        # Power took the diagonal's place. Only one diagonal gives correlations, and this finds it.
        for _ in range(20):
            logarithm -= np.diag(np.log(expm(logarithm).diagonal() / (1 + SHRINKAGE)))
        correlations = expm(logarithm) - SHRINKAGE * np.eye(len(centre))
        found[measures.CORRELATION] = measures.correlation_measure(correlations[None])
    return found
