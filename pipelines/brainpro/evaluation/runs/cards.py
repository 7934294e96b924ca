"""Completing a fine-tuned model's folder with its preprocessing, its data and its scores."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from brainpro.artifacts import Workspace
from brainpro.config.rows import MAIN
from brainpro.config.training import Finetuning
from brainpro.evaluation.notes import RowNotes, TableNotes, about_pretraining
from brainpro.evaluation.runs.run import Run, Splits
from brainpro.evaluation.scores import Scored
from brainpro.evaluation.tables import interval_in_words
from brainpro.metrics import TITLES
from brainpro.models.arrays import windows_of
from brainpro.models.card import credit_of, describe
from brainpro.models.metadata import Domain, ModelMetadata, read_description
from brainpro.store.integrity import bands_in, sites_in
from brainpro_core import SITES


def describe_fold(folder: Path, run: Run, splits: Splits, predictions: pl.DataFrame) -> None:
    key, domain = run.key, None
    if run.needs:  # its network had the same windows, and has measured them unless it is old
        recorded = read_description(run.needs[0].built().path).get("usage", {}).get("domain")
        domain = recorded and Domain(**recorded)
    title = f"Fold {key.fold} of {key.benchmark}, {key.protocol} protocol, seed {key.seed}"
    tested = f"On this fold's test windows, {_extent(splits.test)}:"
    own = predictions.with_columns(seed=key.seed, fold=key.fold)
    describe_decoder(folder, title, run, splits.train, [tested, *score_lines(run, own)], domain)


def describe_decoder(
    folder: Path,
    title: str,
    run: Run,
    train: pl.DataFrame,
    scores: list[str],
    domain: Domain | None = None,
) -> None:
    context, start, before, summary = run.context, run.start, {}, {}
    benchmark, dataset = context.benchmark, context.dataset
    if isinstance(start, Path):
        before = read_description(start).get("usage", {})
        summary = Workspace(start.parent).open(start.name).summary
    metadata = ModelMetadata(
        sites=sites_in(context.workspace, context.windows),
        preprocessing=benchmark.signal_settings,
        mains=dataset.mains,
        events=list(dict.fromkeys(benchmark.events)),
        classes=list(benchmark.classes),
        simulated=bool(dataset.simulate) or summary.get("simulated", False),
        licence=before.get("licence", ""),
        domain=domain or _domain(context.workspace, train, run.benchmark.finetuning),
    )
    verb = "Fine-tuned" if isinstance(start, Path) else "Trained from scratch"
    data = [
        f"{verb} on {_extent(train)}. {benchmark.description} {benchmark.caveat}",
        "Its labels were shuffled, as a control." if benchmark.shuffle_labels else "",
        credit_of(benchmark.dataset, dataset),
        *about_pretraining(summary),
    ]
    describe(folder, metadata, title, data, scores)


def _domain(workspace: Workspace, train: pl.DataFrame, recipe: Finetuning) -> Domain:
    from brainpro.models.domain import domain_of, some_of_each_class
    from brainpro.preprocess.band import Band

    bands = [Band(*each) for each in bands_in(workspace, train).values()]
    chosen = some_of_each_class(train)
    pairs = zip(windows_of(workspace.home, chosen), chosen["target"], strict=True)
    windows = ((signal, [SITES[n] for n in cap], target) for (signal, cap), target in pairs)
    return domain_of(windows, bands, train["subject"].n_unique(), recipe.drop_electrodes)


def _extent(windows: pl.DataFrame) -> str:
    people = windows["subject"].n_unique()
    return f"{len(windows):,} windows of {people} {'person' if people == 1 else 'people'}"


def score_lines(run: Run, predictions: pl.DataFrame) -> Iterator[str]:
    """Put a model's scores in words, computed as in the tables."""
    key, context = run.key, run.context
    classes, subjects = list(context.benchmark.classes), predictions["subject"].unique().sort()
    table = TableNotes.model_construct(**vars(key), classes=classes, folds=1)
    row = RowNotes(model=key.model, study=MAIN, is_baseline=False, versus=None, seeds=[])
    scored = Scored(table, row, predictions, subjects.to_list())
    for each in scored.scores():
        if each["value"] is not None:  # as where a fold's test people lack a class
            interval = interval_in_words(each["ci_low"], each["ci_high"])
            yield f"{TITLES[each['metric']]}: {each['value']:.3f}{interval}"
    yield f"Chance is {1 / len(classes):.3f} in balanced accuracy."
    if scored.may_be_chance:
        yield "The score is not clearly above it, so the model may only be guessing."
    if context.benchmark.protocols[context.protocol].within_subject:
        yield "The people tested were also trained on, so this says nothing about new ones."
