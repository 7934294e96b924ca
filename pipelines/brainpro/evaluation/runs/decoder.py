"""The run that trains a benchmark's decoder on all its people, for use on new ones."""

from functools import partial
from pathlib import Path
from statistics import median_low

import polars as pl

from brainpro.artifacts import Summary
from brainpro.evaluation.runs.cards import describe_decoder, score_lines
from brainpro.evaluation.runs.run import Run
from brainpro.progress import Callbacks
from brainpro.store.index import HISTORY, PREDICTIONS, read_table, write_table


def train_decoder(run: Run, callbacks: Callbacks, folder: Path) -> Summary:
    """Train on everyone. With nobody to validate on, take the median of what the folds chose."""
    from brainpro.training.finetune import initial_classifier
    from brainpro.training.refit import Choices, train_on_all

    assert run.start
    folds, context, share = run.needs, run.context, None
    networks = [each.needs[0] if each.needs else each for each in folds]
    if run.row.kind == "combined":
        share = median_low(each.built().summary["spectral_share"] for each in folds)
    choices = Choices(median_low(each.built().summary["epoch"] for each in networks), share)
    train, workspace = context.splits().train, context.workspace
    model, history = train_on_all(
        workspace.home,
        run.benchmark,
        context.launcher,
        partial(initial_classifier, run.start, run.benchmark, run.standardise),
        train,
        choices,
        workspace.checkpoints(run.name),
        callbacks,
    )
    model.save(folder)
    write_table(folder / HISTORY, history)
    describe_decoder(folder, f"A decoder for {run.key.benchmark}", run, train, _scores(run))
    return {"train": len(train), "choices": vars(choices)}


def _scores(run: Run) -> list[str]:
    predictions = pl.concat(
        read_table(each.built().path / PREDICTIONS).with_columns(
            seed=each.key.seed, fold=each.key.fold
        )
        for each in run.needs
    )
    return [
        "This model saw all the benchmark's people, so it has no test score of its own. "
        f"Under the {run.key.protocol} protocol, the folds' models scored:",
        *score_lines(run, predictions),
    ]
