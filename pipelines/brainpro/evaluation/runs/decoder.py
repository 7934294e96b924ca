"""The run that trains a benchmark's decoder on all its people, for use on new ones."""

from pathlib import Path
from statistics import median_low

import polars as pl

from brainpro.artifacts import Summary
from brainpro.evaluation.runs.cards import describe_decoder, score_lines
from brainpro.evaluation.runs.run import Run
from brainpro.progress import Callbacks
from brainpro.store.index import HISTORY, PREDICTIONS, read_table, write_table


def train_decoder(run: Run, callbacks: Callbacks, folder: Path) -> Summary:
    """Train on everyone. With nobody to validate on, stop at the median of the folds' epochs."""
    from brainpro.training.refit import train_on_all

    assert run.start
    context, benchmark = run.context, run.benchmark
    if not benchmark.finetuning.keep_last:
        networks = [each.needs[0] if each.needs else each for each in run.needs]
        epoch = median_low(each.built().summary["epoch"] for each in networks)
        recipe = benchmark.finetuning.model_copy(update={"stop_after": epoch})
        benchmark = benchmark.model_copy(update={"finetuning": recipe})
    train, workspace = context.splits().train, context.workspace
    model, history = train_on_all(
        workspace.home,
        benchmark,
        context.launcher,
        run.start,
        run.standardise,
        train,
        workspace.checkpoints(run.name),
        callbacks,
    )
    model.save(folder)
    write_table(folder / HISTORY, history)
    describe_decoder(folder, f"A decoder for {run.key.benchmark}", run, train, _scores(run))
    share = model.spectral and model.spectral.share.item()
    return {"train": len(train), "choices": {"epochs": len(history), "spectral_share": share}}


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
