"""The report's comparison of the pretrained model with the one before it."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from brainpro.artifacts import Artifact, Workspace
from brainpro.artifacts.history import Evaluated
from brainpro.config.diff import NEW_START, differences
from brainpro.config.profile import BRAINPRO
from brainpro.config.rows import MAIN, network_of
from brainpro.evaluation.comparisons import compared, p_in_words
from brainpro.evaluation.notes import TableNotes, read_predictions
from brainpro.evaluation.results import Results
from brainpro.evaluation.scores import scored_rows
from brainpro.evaluation.tables import interval_in_words
from brainpro.models.card import about_positive
from brainpro.store.index import PREDICTIONS, SEEN, read_table

_FROM_PRETRAINING = (BRAINPRO, network_of(BRAINPRO))
_A_TEST_WINDOW = ("recording", "subject", "onset", "label")


def compare_models(
    workspace: Workspace,
    before: Evaluated,
    model: Artifact,
    results: Results,
    predictions: pl.DataFrame,
) -> dict[str, Any]:
    earlier = workspace.open(before.model)
    then, now = _facts(earlier), _facts(model)
    facts = [[key, then.get(key, "none"), now.get(key, "none")] for key in now | then]
    reasons = "; ".join(differences(workspace, before.model, model.name))
    notes = [f"What changed in pretraining: {reasons}."]
    if _held_out(earlier) != _held_out(model):
        notes.append("The held-out recordings differ, so the two errors on them do not compare.")
    scores = []
    for row, table, changes in _scores(workspace, before, results, predictions):
        scores.append(row)
        if changes:
            notes.append(f"{row[0]} also differs in this: {'; '.join(changes)}.")
        if positive := about_positive(table.classes):
            notes.append(f"{table.benchmark}: {positive}")
    return {
        "facts": sorted(facts, key=lambda row: " of " in row[0]),
        "scores": scores,
        "notes": list(dict.fromkeys(notes)),
    }


def _facts(model: Artifact) -> dict[str, str]:
    summary, seen = model.summary, read_table(model.path / SEEN)
    if "steps" not in summary:
        return {"Model": f"{model.name} (imported)"}
    error = summary["held_out_masked_error"]
    counts = seen["dataset"].value_counts().sort("dataset").rows()
    return {
        "Model": model.name,
        "Training windows": f"{summary['windows']:,}",
        "Steps": f"{summary['steps']:,}",
        "Held-out masked error": "none held out" if error is None else f"{error:.4f}",
        **{f"Recordings of {dataset}": f"{count:,}" for dataset, count in counts},
    }


def _held_out(model: Artifact) -> set[str]:
    return set(read_table(model.path / SEEN).filter("held_out")["samples_digest"])


def _scores(
    workspace: Workspace, before: Evaluated, results: Results, predictions: pl.DataFrame
) -> Iterator[tuple[list[str], TableNotes, list[str]]]:
    """Yield each row that both models have, its present table, and what else differs in it."""
    try:
        saved, notes = read_predictions(workspace.home / before.tables / PREDICTIONS)
    except FileNotFoundError:  # tables from before 0.5.0
        return
    tables = {(each.benchmark, each.protocol): each for each in notes.tables}
    for own in results.protocols:
        place = {"benchmark": own.notes.benchmark, "protocol": own.notes.protocol}
        table = tables.get((own.notes.benchmark, own.notes.protocol))
        if own.notes.study != MAIN or not table:
            continue
        mark = " (simulated)" if own.notes.simulated else ""
        rows = scored_rows(table, saved)
        for name in (each for each in _FROM_PRETRAINING if each in rows and each in own.rows):
            label = f"{own.notes.benchmark}, {own.notes.protocol}, {name}{mark}"
            old, new = rows[name], own.rows[name]
            values = [
                f"{each.value:.3f}" if each.is_complete else "runs failed" for each in (old, new)
            ]
            if not (old.is_complete and new.is_complete):
                yield [label, *values, ""], own.notes, []
                continue
            tested = [each.filter(**place, model=name) for each in (saved, predictions)]
            changes = differences(workspace, *(each["run"][0] for each in tested))
            if old.row.seeds != new.row.seeds:
                changes.append(f"finetuning.seeds: {old.row.seeds} → {new.row.seeds}")
            verdict = "other test windows, so no test"
            if len({frozenset(each.select(_A_TEST_WINDOW).rows()) for each in tested}) == 1:
                found = compared(new, old)
                interval = interval_in_words(found.ci_low, found.ci_high, "+")
                verdict = f"{found.difference:+.3f}{interval}, {p_in_words(found.p_value)}"
            yield [label, *values, verdict], own.notes, [c for c in changes if c != NEW_START]
