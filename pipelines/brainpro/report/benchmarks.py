"""The report's sections on the benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest

import polars as pl

from brainpro.artifacts import Workspace
from brainpro.config.rows import MAIN
from brainpro.evaluation.comparisons import best_baseline, ours_among
from brainpro.evaluation.results import ProtocolResults, Results
from brainpro.evaluation.tables import Table, curve_of, tables_of
from brainpro.report import scores
from brainpro.report.drawing import embedded
from brainpro.store.index import HISTORY, read_table

MOST_IN_A_MATRIX = 10  # classes, which fill a phone's width
COMMONEST_MISTAKES = 5


@dataclass(frozen=True)
class Section:
    table: Table
    figures: dict[str, str]  # by caption
    matrices: dict[str, list[list[float]]]  # confusion matrices, by model
    mistakes: list[list[str]]  # in place of the matrices, where the classes are many


def sections_of(
    workspace: Workspace, results: Results, predictions: pl.DataFrame
) -> Iterator[Section]:
    people = results.subjects()
    for table in tables_of(results):
        own, models = table.source, [row[0] for row in table.rows]
        if curve := curve_of(results, own, table.study):
            figures = {"Bands are 95% intervals.": scores.curve(table.study, curve, results.scores)}
        else:
            caption = "Scores with 95% intervals. Each faint dot is a person. Dashed: chance."
            figures = {caption: scores.intervals(own, models, results.scores, people)}
        if table.study == MAIN:
            paired = [
                model
                for model in (*ours_among(own.rows)[:1], best_baseline(own.rows))
                if model and own.rows[model].counts.actual.any()
            ]
            if paired:
                caption = f"Each test person under {' and '.join(paired)}."
                figures[caption] = scores.by_person(own, paired, people)
            if histories := _histories(workspace, own, models, predictions):
                caption = "Losses in fine-tuning, with a line for each fold and seed."
                figures[caption] = scores.training_losses(histories)
        images = {key: embedded(each, own.notes.simulated) for key, each in figures.items()}
        yield Section(table, images, *_confusion(own, models if table.study == MAIN else []))


def _histories(
    workspace: Workspace, own: ProtocolResults, models: list[str], predictions: pl.DataFrame
) -> dict[str, list[pl.DataFrame]]:
    runs = predictions.filter(benchmark=own.notes.benchmark, protocol=own.notes.protocol)
    found: dict[str, list[pl.DataFrame]] = {}
    for model, run in runs.select("model", "run").unique(maintain_order=True).iter_rows():
        if model in models and (file := workspace.home / run / HISTORY).exists():
            found.setdefault(model, []).append(read_table(file))
    return found


def _confusion(
    own: ProtocolResults, models: list[str]
) -> tuple[dict[str, list[list[float]]], list[list[str]]]:
    classes, matrices, mistakes = own.notes.classes, {}, []
    numbers = range(len(classes))
    for model in (each for each in models if each in own.rows and each != "chance"):
        shares = own.rows[model].confusion()
        if len(classes) > MOST_IN_A_MATRIX:
            wrong = (pair for pair in shares if pair[0] != pair[1])
            mistakes += [
                [model, f"{classes[true]} → {classes[called]}: {shares[true, called]:.0%}"]
                for true, called in nlargest(COMMONEST_MISTAKES, wrong, shares.__getitem__)
            ]
        elif shares:
            matrices[model] = [[shares.get((a, b), 0) for b in numbers] for a in numbers]
    return matrices, mistakes
