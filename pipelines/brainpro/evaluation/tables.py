"""The tables as a reader sees them, in plain text. Each format escapes them its own way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from brainpro.config.profile import BRAINPRO, COMPACT, SCRATCH
from brainpro.config.rows import MAIN, PARTS, network_of
from brainpro.errors import abbreviate
from brainpro.evaluation.comparisons import (
    Comparison,
    best_baseline,
    p_in_words,
    study_verdict,
    verdict,
)
from brainpro.evaluation.notes import CALIBRATION, DROPPED, PEOPLE, about_pretraining
from brainpro.evaluation.results import ProtocolResults, Results, quoted_name
from brainpro.evaluation.scores import MAIN_METRIC
from brainpro.metrics import TITLES
from brainpro.models.card import about_positive

# As in the paper. results.parquet has them all.
SHOWN_FOR_TWO_CLASSES = (MAIN_METRIC, "auroc", "auc_pr")
SHOWN_FOR_MORE = (MAIN_METRIC, "kappa", "f1_weighted")
STUDIES = {
    PARTS: "BrainPro's parts",
    "ablations": "ablations",
    "branches": "branches",
    "linear_probe": "linear probe",
    DROPPED: "dropped electrodes",
    CALIBRATION: "calibration",
    PEOPLE: "training people",
}
LEGEND = (
    "In brackets: the 95% interval from resampling test subjects, which is too narrow when they "
    "are few. After ±: the standard deviation over seeds, where there are several. Differences are "
    "in balanced accuracy, with p from a paired permutation test over subjects, Holm-corrected "
    "except in the main tables. Clear means p < 0.05."
)
SIMULATED = "Simulated data: this checks the wiring and is not a result."
_ABOUT = {
    PARTS: "The recipe joins the network with a linear head on spectra. This is each alone.",
    DROPPED: "Balanced accuracy when each test person loses this share of the electrodes at "
    "random. No model is trained again.",
    CALIBRATION: "Balanced accuracy after this many labelled trials of each class from the test "
    "person, on the later half of that person's trials. Above 0 it is within-subject, and trials "
    "of one recording may lie on both sides.",
    PEOPLE: "Balanced accuracy when every model is trained with the labels of only this many "
    "people. The same people are tested throughout.",
}


@dataclass(frozen=True)
class Table:
    """One table as text. Only `notes` and each row's first cell can hold what a user typed."""

    source: ProtocolResults
    study: str
    topic: str  # the study in words, or none for the main table
    verdict: str
    notes: list[str]
    header: list[str]
    rows: list[list[str]]

    @property
    def title(self) -> str:
        notes = self.source.notes
        within = " (within-subject)" if notes.within_subject else ""
        simulated = " (simulated)" if notes.simulated else ""
        title = f"{notes.benchmark}, {notes.protocol} protocol{within}{simulated}"
        return f"{title}: {self.topic}" if self.topic else title


def tables_of(results: Results) -> list[Table]:
    cells = {
        (row["benchmark"], row["protocol"], row["model"], row["metric"]): _cell(row)
        for row in results.scores.iter_rows(named=True)
    }
    tables = []
    for own in (each for each in results.protocols if each.notes.study == MAIN):
        studies = dict.fromkeys((each.study, each.versus) for each in own.notes.rows)
        tables += [_scores_table(own, study, versus, cells) for study, versus in studies]
        for study in (DROPPED, CALIBRATION, PEOPLE):
            if curve := curve_of(results, own, study):
                tables.append(_curve_table(own, study, curve, cells))
    return tables


def curve_of(results: Results, own: ProtocolResults, study: str) -> list[ProtocolResults]:
    """Return the protocols of a study that repeats `own`'s main table, by rising level."""
    wanted = own.notes.benchmark, own.notes.protocol, study
    found = [
        each
        for each in results.protocols
        if (each.notes.benchmark, each.notes.based_on, each.notes.study) == wanted
        and each is not own
    ]
    return [own, *found] if found and study == DROPPED else found


def level_in_words(study: str, level: float | None) -> str:
    return f"{100 * (level or 0):g}%" if study == DROPPED else f"{level:g}"


def _scores_table(
    own: ProtocolResults, study: str, versus: str | None, cells: Mapping[Any, str]
) -> Table:
    notes = own.notes
    shown = SHOWN_FOR_TWO_CLASSES if len(notes.classes) == 2 else SHOWN_FOR_MORE
    members = [each for each in notes.rows if (each.study, each.versus) == (study, versus)]
    versus = versus or best_baseline(own.rows)
    compared = {c.model: c for c in own.comparisons if (c.study, c.versus) == (study, versus)}
    models = [each.model for each in members]
    if study == MAIN:
        models += map(quoted_name, notes.quoted)
        sentence, remarks = verdict(own.rows, own.comparisons), [*_facts(own)]
    else:
        models.insert(0, versus or "")
        family = [each for each in own.comparisons if each.study == study]
        sentence, remarks = study_verdict(family, versus, len(members)), [_ABOUT.get(study, "")]
        remarks += [
            f"Pretraining gives the network {each.difference:+.3f} ({p_in_words(each.p)})."
            for each in family
            if each.versus == network_of(SCRATCH) and each.model in models
        ]
    header = ["Model", *(TITLES[metric] for metric in shown)]
    rows = [
        [model, *(cells.get((notes.benchmark, notes.protocol, model, m), "") for m in shown)]
        for model in models
    ]
    if compared:
        header.append(f"Against {versus}")
        rows = [[*row, _difference(compared.get(row[0]))] for row in rows]
    table = _table([own], own, study, sentence, remarks, header, rows)
    is_compact = (study, versus) == (PARTS, COMPACT)
    return replace(table, topic="the compact decoder's parts") if is_compact else table


def _curve_table(
    own: ProtocolResults, study: str, curve: list[ProtocolResults], cells: Mapping[Any, str]
) -> Table:
    notes, models = own.notes, list(curve[-1].rows)
    header = ["Model", *(level_in_words(study, each.notes.level) for each in curve)]
    rows = [
        [model, *(cells[notes.benchmark, p.notes.protocol, model, MAIN_METRIC] for p in curve)]
        for model in models
    ]
    remarks = [_ABOUT[study], _gains(curve) if study == PEOPLE else ""]
    return _table(curve, own, study, "", remarks, header, rows)


def _gains(curve: list[ProtocolResults]) -> str:
    """Say what pretraining gives the network, at each number of people."""
    model = network_of(BRAINPRO) if network_of(BRAINPRO) in curve[0].rows else BRAINPRO
    gains = [
        f"{each.difference:+.3f} with {protocol.notes.level:g} ({p_in_words(each.p)})"
        for protocol in curve
        for each in protocol.comparisons
        if each.model == model and each.versus in (SCRATCH, network_of(SCRATCH))
    ]
    return f"Pretraining gives the network {', '.join(gains)}." if gains else ""


def _table(
    shown: list[ProtocolResults],
    own: ProtocolResults,
    study: str,
    sentence: str,
    remarks: list[str],
    header: list[str],
    rows: list[list[str]],
) -> Table:
    """Make a table, adding the remarks that every table has."""
    notes, failures = own.notes, _failures(shown, [row[0] for row in rows])
    simulated = SIMULATED if notes.simulated else ""
    remarks = [*remarks, about_positive(notes.classes), *failures, simulated]
    return Table(
        own, study, STUDIES.get(study, ""), sentence, [*filter(None, remarks)], header, rows
    )


def _facts(own: ProtocolResults) -> Iterator[str]:
    notes = own.notes
    windows = max((each.counts.actual for each in own.rows.values()), key=lambda each: each.sum())
    folds = f" in {notes.folds} folds" if notes.folds > 1 else ""
    people = "people who were also trained on" if notes.within_subject else f"unseen people{folds}"
    if len(windows) == 1:
        people = "person who was also trained on" if notes.within_subject else "unseen person"
    control = " The labels are shuffled, as a control." if notes.shuffled_labels else ""
    tested = f"{windows.sum():.0f} test windows from {len(windows)} {people}"
    yield f"{tested}. Chance is {1 / len(notes.classes):.3f}.{control}"
    for row in (each for each in notes.rows if each.spectral_shares):
        low, high = min(row.spectral_shares), max(row.spectral_shares)
        share = f"{low:.0%} to {high:.0%}" if low < high else f"{low:.0%}"
        yield f"A linear head on spectra makes {share} of the output of {row.model}."
    if notes.subjects_lost:
        lost = abbreviate(notes.subjects_lost, most=100)
        yield f"Lost, for lack of any usable window: subject {lost}."
    if notes.recordings_lost:
        yield f"Recordings set aside: {notes.recordings_lost}. The dataset's ledger says why."
    if notes.caveat:
        yield " ".join(notes.caveat.split())
    if notes.quoted:
        yield "Quoted rows are published figures, with other pretraining, and were not run here."


def _failures(protocols: list[ProtocolResults], models: list[str]) -> Iterator[str]:
    for model in models:
        failures = [f for p in protocols if model in p.rows for f in p.rows[model].row.failures]
        if failures:
            places = dict.fromkeys(f"seed {each.seed}, fold {each.fold}" for each in failures)
            yield f"{model} failed in {abbreviate(places, '; ', most=5)}: {failures[0].reason}"


def interval_in_words(low: float | None, high: float | None, sign: str = "") -> str:
    return "" if low is None else f" [{low:{sign}.2f}, {high:{sign}.2f}]"


def _cell(row: Mapping[str, Any]) -> str:
    failed = f"{row['failed_runs']} of {row['runs']} runs failed" if row["failed_runs"] else ""
    if row["value"] is None:
        return failed
    text = f"{row['value']:.3f}"
    if row["seed_std"] is not None:
        text += f" ± {row['seed_std']:.3f}"
    text += interval_in_words(row["ci_low"], row["ci_high"])
    return f"{text} ({failed})" if failed else text


def _difference(each: Comparison | None) -> str:
    if each is None:
        return ""
    limits = interval_in_words(each.ci_low, each.ci_high, "+")
    return f"{each.difference:+.3f}{limits}, {p_in_words(each.p)}"


def introduction(results: Results) -> list[str]:
    lines = about_pretraining(results.notes.pretraining)
    if left_out := results.notes.benchmarks_left_out:
        lines.append(f"Benchmarks left out, for lack of their files: {', '.join(left_out)}.")
    return lines
