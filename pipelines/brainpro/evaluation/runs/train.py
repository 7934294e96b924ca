"""One run, from a fold's windows to a saved model and its test predictions.

Torch is imported only where it is used, so that a linear model's worker need not load it.
"""

import shutil
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import polars as pl

from brainpro.artifacts import Summary
from brainpro.evaluation.runs.cards import describe_fold
from brainpro.evaluation.runs.run import Run
from brainpro.metrics import probabilities_of
from brainpro.models.arrays import sites_of
from brainpro.models.baselines import Chance, Fitted, Predictor
from brainpro.models.baselines.linear import Linear
from brainpro.progress import Callbacks
from brainpro.store.index import HISTORY, PREDICTIONS, write_table

if TYPE_CHECKING:
    from brainpro.training.finetune import Finetuner


def train_and_test(run: Run, callbacks: Callbacks, folder: Path) -> Summary:
    """Train the run's model, test it, and save both the model and its predictions in `folder`."""
    workspace, classes = run.context.workspace, list(run.context.benchmark.classes)

    # 1. Split the fold's windows.
    splits = run.context.splits()
    train, validation, test = splits

    # 2. Build the model and fit it. Whatever there is to choose is chosen on validation.
    model: Fitted
    match run.row.kind:
        case "brainpro" | "network":
            model = finetuner = _untrained_network(run, train)
            history = finetuner.fit(train, validation, workspace.checkpoints(run.name), callbacks)
            write_table(folder / HISTORY, history)
            chosen = history.filter("chosen").drop("chosen").row(0, named=True)
            choices = {key: value for key, value in chosen.items() if value is not None}
        case "combined":  # a network and its spectral head, which two earlier runs have fitted
            model, choices = _joined_parts(run)
            shutil.copy(run.needs[0].built().path / HISTORY, folder)
        case "linear":
            features = resolve_name(run.row.baseline.factory)
            model = linear = Linear.fit(workspace.home, features, train, validation)
            choices = linear.choices()
        case "chance":
            model, choices = Chance(len(classes)), {}
    model.save(folder)

    # 3. Predict the test windows, which reach the model without their labels.
    predictions = predict(model, test, classes)
    write_table(folder / PREDICTIONS, predictions)

    # 4. Write the card and the metadata that let one of our models be used by itself.
    if run.start:
        describe_fold(folder, run, splits, predictions)
    return splits.counts() | choices


def predict(model: Predictor, test: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    """Predict the test windows. It is their only way to a model, and it withholds their labels."""
    chances = probabilities_of(model.logits(test.drop("label", "target")))
    return test.select("dataset", "recording", "subject", "onset", "label", "target").with_columns(
        predicted=pl.Series([classes[number] for number in chances.argmax(1)]),
        probabilities=pl.Series(chances).arr.to_list(),
    )


def load_model(run: Run) -> Predictor:
    """Load the model of a finished run."""
    match run.row.kind:
        case "brainpro" | "network":
            return _trained_network(run)
        case "combined":
            from brainpro.models.spectral_head import Ensemble

            network, head = map(load_model, run.needs)
            return Ensemble(network, head, run.built().summary["spectral_share"])
        case "linear":
            features = resolve_name(run.row.baseline.factory)
            return Linear.load(run.context.workspace.home, features, run.built().path)
        case "chance":
            return Chance(len(run.context.benchmark.classes))


def _untrained_network(run: Run, train: pl.DataFrame) -> "Finetuner":
    import torch

    from brainpro.models.baselines.network import FixedCap
    from brainpro.training.finetune import Finetuner, Trainable, initial_classifier

    home, benchmark = run.context.workspace.home, run.benchmark
    torch.manual_seed(run.key.seed)
    model: Trainable
    if run.code:
        model = FixedCap.for_windows(run.code, home, benchmark, train)
    else:
        assert run.start
        model = initial_classifier(
            run.start, benchmark, run.standardise, len(sites_of(home, train))
        )
    return Finetuner(model, home, benchmark, run.context.launcher, run.key.seed)


def _trained_network(run: Run) -> "Finetuner":
    from brainpro.models.baselines.network import FixedCap
    from brainpro.training.finetune import Finetuner
    from brainpro_core import Classifier

    folder, context, seed = run.built().path, run.context, run.key.seed
    model = FixedCap.load(folder, run.code, seed) if run.code else Classifier.load(folder)
    return Finetuner(model, context.workspace.home, run.benchmark, context.launcher, seed)


def _joined_parts(run: Run) -> tuple["Finetuner", Summary]:
    """Join the network and the spectral head into one classifier."""
    from brainpro.models.spectral_head import share_of, with_spectral_head
    from brainpro_core import Classifier

    network, head = _trained_network(run.needs[0]), load_model(run.needs[1])
    assert isinstance(network.model, Classifier)
    assert isinstance(head, Linear)
    network.model = with_spectral_head(network.model, head)
    return network, {"spectral_share": share_of(head)}
