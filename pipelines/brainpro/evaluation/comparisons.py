"""Paired tests between models, with people as the unit, and what they allow one to say."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from brainpro.config.profile import BRAINPRO, COMPACT, OURS, SCRATCH
from brainpro.config.rows import MAIN, network_of
from brainpro.evaluation.scores import MAIN_METRIC, Scored
from brainpro.metrics import Floats

LEVEL = 0.05
PERMUTATIONS = 10_000
_TITLES = {BRAINPRO: "BrainPro", SCRATCH: "BrainPro from scratch", COMPACT: "The compact decoder"}


@dataclass(frozen=True)
class Comparison:
    """The difference between two models, in balanced accuracy."""

    study: str
    model: str
    versus: str
    difference: float
    ci_low: float | None
    ci_high: float | None
    subjects: int
    p_value: float | None
    p_holm: float | None = None  # the main table has none: each test there is a question of its own

    @property
    def p(self) -> float | None:
        return self.p_holm or self.p_value

    @property
    def is_clear(self) -> bool:
        return self.p is not None and self.p < LEVEL


def paired_p_value(differences: Floats) -> float | None:
    """Return the two-sided p-value for swapping the two models' predictions within each person."""
    if len(differences) < 2:
        return None
    if is_exact := 2 ** len(differences) <= PERMUTATIONS:
        signs = np.array([*product((1, -1), repeat=len(differences))])
    else:
        signs = np.random.default_rng(0).choice((1, -1), (PERMUTATIONS, len(differences)))
    # Ties are common, and SciPy's test would let rounding break those near zero.
    as_large = np.abs(signs @ differences) >= abs(differences.sum()) - 1e-12
    return float(np.mean(as_large if is_exact else [True, *as_large]))


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    raised = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return raised.clip(max=1)[np.argsort(order)].tolist()


def ours_among(rows: Mapping[str, Scored]) -> list[str]:
    """Name a table's rows of our own models. The verdict is about the first."""
    return [name for name in OURS if name in rows and not rows[name].row.is_baseline]


def best_baseline(rows: Mapping[str, Scored]) -> str | None:
    """Name the best baseline by its test score, which can only favour the baselines."""
    baselines = [name for name, each in rows.items() if each.row.is_baseline and each.is_complete]
    return max(baselines, key=lambda name: rows[name].value, default=None)


def comparisons_of(rows: Mapping[str, Scored]) -> list[Comparison]:
    """Compare the pairs of rows that a table reports, if both were tested on everyone."""
    best, ours = best_baseline(rows), ours_among(rows)
    pairs = [*((name, best) for name in ours), *((ours[0], name) for name in ours[1:])]
    pairs += [(name, each.row.versus) for name, each in rows.items()]
    pairs.append((network_of(BRAINPRO), network_of(SCRATCH)))
    complete = {name for name, each in rows.items() if each.is_complete}
    found = [compared(rows[a], rows[b]) for a, b in pairs if b and {a, b} <= complete]
    corrected = []
    for study in dict.fromkeys(each.study for each in found):
        family = [each for each in found if each.study == study]
        p_values = [each.p_value for each in family if each.p_value is not None]
        if p_values and rows[family[0].model].row.study != MAIN:
            family = [replace(c, p_holm=p) for c, p in zip(family, holm(p_values), strict=True)]
        corrected += family
    return corrected


def compared(model: Scored, versus: Scored) -> Comparison:
    resampled = model.resampled[MAIN_METRIC] - versus.resampled[MAIN_METRIC]
    return Comparison(
        model.keys["study"],
        model.row.model,
        versus.row.model,
        model.value - versus.value,
        *model.interval(resampled),
        subjects=len(model.subjects),
        p_value=paired_p_value(model.contributions - versus.contributions),
    )


def p_in_words(p: float | None) -> str:
    return "no test" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def verdict(rows: Mapping[str, Scored], comparisons: list[Comparison]) -> str:
    """Return one sentence on our model against the best baseline, and on pretraining."""
    if not (own := ours_among(rows)):
        return ""
    ours, title = own[0], _TITLES[own[0]]
    if not rows[ours].is_complete:
        return f"No verdict, since runs of {title.replace('The', 'the')} failed."
    found = {each.versus: each for each in comparisons if each.model == ours}
    text = f"{title} scores {rows[ours].value:.3f}"
    if (best := best_baseline(rows)) and (each := found.get(best)):
        failed = any(row.row.is_baseline and not row.is_complete for row in rows.values())
        finished = " that finished" if failed else ""
        rival = f"the best baseline{finished}, {best}"
        if best == "chance":
            rival = f"chance, which no baseline{finished} beats"
        text += f", {_standing(each)} {rival} ({_figures(each)})"
    if COMPACT in own and (each := found.get(COMPACT)):
        text += f", {_standing(each)} the compact decoder ({_figures(each)})"
    if gain := found.get(SCRATCH):
        effect = "helps" if gain.difference > 0 else "does harm"
        text += (
            f", and pretraining {effect if gain.is_clear else 'makes no clear difference'} "
            f"({_figures(gain)})"
        )
    if found:
        text += _too_few(len(rows[ours].subjects), tests=1)
    if rows[ours].may_be_chance:
        text += "; its score is not clearly above chance"
    failures = sum(len(each.row.failures) for each in rows.values() if each.row.study == MAIN)
    if failures:
        text += f"; {failures} of this table's runs failed"
    return f"{text}."


def _standing(comparison: Comparison) -> str:
    if not comparison.is_clear:
        return "not clearly different from"
    return "clearly above" if comparison.difference > 0 else "clearly below"


def _too_few(people: int, tests: int) -> str:
    smallest_p = tests * 2 / 2**people
    return f"; with {people} tested, no difference could be clear" if smallest_p >= LEVEL else ""


def _figures(comparison: Comparison) -> str:
    return f"{comparison.difference:+.3f}, {p_in_words(comparison.p_value)}"


def study_verdict(comparisons: list[Comparison], versus: str | None, rows: int) -> str:
    """Return one sentence on a study of this many `rows`, from all its `comparisons`."""
    own = [each for each in comparisons if each.versus == versus]
    if not own:
        return "No verdict, since runs failed."
    if clear := [f"{each.model} ({each.difference:+.3f})" for each in own if each.is_clear]:
        text = f"Clearly different from {versus}: {', '.join(clear)}"
    else:
        text = f"No row differs clearly from {versus}{_too_few(own[0].subjects, len(comparisons))}"
    return f"{text}; {rows - len(own)} could not be compared." if rows > len(own) else f"{text}."
