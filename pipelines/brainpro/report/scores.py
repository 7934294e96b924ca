"""Figures of a benchmark's scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brainpro.evaluation.notes import CALIBRATION, DROPPED, PEOPLE
from brainpro.evaluation.results import ProtocolResults
from brainpro.evaluation.scores import MAIN_METRIC
from brainpro.evaluation.tables import level_in_words
from brainpro.metrics import TITLES
from brainpro.report.drawing import BLUE, FAINT, colour_of, new_figure, shortened

MOST_NAMED_PEOPLE = 45
LONGEST_PERSON, LONGEST_MODEL = 14, 40
LINE_INCHES = 0.14
_LEVELS = {
    DROPPED: "Electrodes dropped",
    CALIBRATION: "Labelled trials of each class",
    PEOPLE: "People with labels",
}


def _chance(own: ProtocolResults) -> float:
    return 1 / len(own.notes.classes)


def _of(table: pl.DataFrame, own: ProtocolResults) -> pl.DataFrame:
    place = {"benchmark": own.notes.benchmark, "protocol": own.notes.protocol}
    return table.filter(**place, metric=MAIN_METRIC).drop_nulls("value")


def intervals(
    own: ProtocolResults, models: Sequence[str], scores: pl.DataFrame, people: pl.DataFrame
) -> Figure:
    """Draw each model's score and interval, over a dot for each person."""
    scores, people = _of(scores, own), _of(people, own)
    models = [each for each in models if each in scores["model"] and each != "chance"]
    figure = new_figure(0.7 + 0.36 * len(models))
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for place, model in enumerate(models):
        row, colour = scores.filter(model=model).row(0, named=True), colour_of(model)
        values = people.filter(model=model)["value"]
        heights = place + rng.uniform(-0.15, 0.15, len(values))
        axes.scatter(values, heights, s=10, color=colour, alpha=0.3, linewidths=0)
        if row["ci_low"] is not None:
            axes.hlines(place, row["ci_low"], row["ci_high"], color=colour, linewidth=2.5)
        fill = "white" if row["quoted"] else colour
        axes.plot(row["value"], place, "o", color=colour, markerfacecolor=fill, markersize=6)
        name = shortened(model, LONGEST_MODEL)
        axes.text(0, place - 0.27, name, transform=axes.get_yaxis_transform())
    axes.axvline(_chance(own), color=FAINT, linestyle="--", linewidth=1)
    axes.set(xlabel=TITLES[MAIN_METRIC], yticks=[], ylim=(max(len(models), 1) - 0.6, -0.7))
    axes.spines["left"].set_visible(False)
    return figure


def by_person(own: ProtocolResults, models: Sequence[str], people: pl.DataFrame) -> Figure:
    """Draw each person's scores, in the order of the first model's."""
    people = _of(people, own).filter(pl.col("model").is_in(models))
    order = people.sort(pl.col("model") != models[0], "value", "subject")["subject"]
    names = order.unique(maintain_order=True).to_list()
    people = people.with_columns(place=pl.col("subject").cast(pl.Enum(names)).to_physical())
    figure = new_figure(0.9 + LINE_INCHES * min(len(names), MOST_NAMED_PEOPLE))
    axes = figure.subplots()
    spans = people.group_by("place").agg(low=pl.min("value"), high=pl.max("value")).sort("place")
    axes.hlines(spans["place"], spans["low"], spans["high"], color=FAINT, linewidth=0.8, zorder=0)
    for model, marker in zip(models, "oxs", strict=False):
        rows, label = people.filter(model=model), shortened(model, LONGEST_MODEL // 2)
        axes.scatter(rows["value"], rows["place"], 16, colour_of(model), marker=marker, label=label)
    axes.axvline(_chance(own), color=FAINT, linestyle="--", linewidth=1)
    labels = [shortened(name, LONGEST_PERSON) for name in names if len(names) <= MOST_NAMED_PEOPLE]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylabel="Test person", ylim=(-0.7, len(names) - 0.3))
    axes.set(xlabel=TITLES[MAIN_METRIC], xlim=(-0.03, 1.03))
    figure.legend(loc="outside upper left", ncols=2)
    return figure


def curve(study: str, protocols: Sequence[ProtocolResults], scores: pl.DataFrame) -> Figure:
    figure = new_figure(2.4 + LINE_INCHES * len(protocols[-1].rows) / 2)
    axes = figure.subplots()
    rows = pl.concat(_of(scores, each) for each in protocols).filter(~pl.col("quoted"))
    rows = rows.with_columns(pl.col("level").fill_null(0))
    for (model,), own in rows.group_by("model", maintain_order=True):
        if model in protocols[-1].rows:
            colour, label = colour_of(model), shortened(model, LONGEST_MODEL // 2)
            axes.plot(own["level"], own["value"], "o-", color=colour, label=label)
            limits = own["ci_low"].to_numpy(), own["ci_high"].to_numpy()
            axes.fill_between(own["level"], *limits, color=colour, alpha=0.08, linewidth=0)
    levels = [each.notes.level or 0 for each in protocols]
    axes.set_xticks(levels, [level_in_words(study, each) for each in levels])
    axes.set(xlabel=_LEVELS[study], ylabel=TITLES[MAIN_METRIC])
    figure.legend(loc="outside upper left", ncols=2)
    return figure


def training_losses(histories: Mapping[str, Sequence[pl.DataFrame]]) -> Figure:
    """Draw a panel for each model, with a line for each of its runs."""
    figure = new_figure(0.7 + 1.1 * len(histories))
    panels = figure.subplots(len(histories), squeeze=False, sharey=True)[:, 0]
    for axes, (model, runs) in zip(panels, histories.items(), strict=True):
        for run in runs:
            for column, colour in (("train_loss", FAINT), ("validation_loss", BLUE)):
                axes.plot(run["epoch"], run[column], ".-", color=colour, lw=0.9, markersize=2)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.set(title=shortened(model, LONGEST_MODEL), ylabel="Loss")
    panels[-1].set(xlabel="Epoch")
    validated = any(runs[0]["validation_loss"].count() for runs in histories.values())
    labels = ["Training", "Validation"][: 1 + validated]
    figure.legend(panels[0].lines[: len(labels)], labels, loc="outside upper left", ncols=2)
    return figure
