"""The run that trains a benchmark's decoder on all its people, for use on new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low

import polars as pl

from brainpro.artifacts import Summary
from brainpro.config.profile import BRAINPRO, SCRATCH
from brainpro.config.rows import Row
from brainpro.evaluation.protocols import Fold
from brainpro.evaluation.runs.base import DECODER, FittedRun, Run
from brainpro.evaluation.runs.cards import describe_decoder, score_lines
from brainpro.evaluation.runs.linear import CombinedRun
from brainpro.evaluation.runs.networks import BrainProRun
from brainpro.progress import Callbacks
from brainpro.software import software
from brainpro.store.index import HISTORY, PREDICTIONS, read_index, read_table, write_table


def _network_of(run: FittedRun) -> BrainProRun:
    network = run.network if isinstance(run, CombinedRun) else run
    assert isinstance(network, BrainProRun)
    return network


@dataclass(frozen=True)
class FinalRun(Run):
    """With nobody left to validate on, it takes the median of what the folds' validation chose."""

    folds: tuple[FittedRun, ...]
    kind = "decoders"

    @property
    def needs(self) -> tuple[Run, ...]:
        return self.folds

    def _make(self, callbacks: Callbacks, folder: Path) -> Summary:
        from brainpro.training.refit import Choices, train_on_all

        def chosen(key: str, runs: Sequence[Run]) -> float | None:
            return median_low(each.built().summary[key] for each in runs) if runs else None

        combined = [each for each in self.folds if isinstance(each, CombinedRun)]
        choices = Choices(
            epochs=int(chosen("epoch", [*map(_network_of, self.folds)]) or 1),
            spectral_share=chosen("spectral_share", combined),
        )
        network, context = _network_of(self.folds[0]), self.context
        train, workspace = context.splits().train, context.workspace
        model, history = train_on_all(
            workspace.home,
            network.benchmark,
            context.launcher,
            lambda: network.initial(train),
            train,
            choices,
            workspace.checkpoints(self.name),
            callbacks,
        )
        model.save(folder)
        write_table(folder / HISTORY, history)
        title = f"A decoder for {self.key.benchmark}"
        describe_decoder(folder, title, context, network.start, train, [*self._scores()])
        facts = {"train": len(train), "classes": list(context.benchmark.classes)}
        return facts | {"choices": vars(choices), "software": software()}

    def _scores(self) -> Iterator[str]:
        predictions = pl.concat(
            read_table(each.built().path / PREDICTIONS).with_columns(
                seed=each.key.seed, fold=each.key.fold
            )
            for each in self.folds
        )
        yield (
            "This model saw all the benchmark's people, so it has no test score of its own. "
            f"Under the {self.key.protocol} protocol, the folds' models scored:"
        )
        yield from score_lines(self.key, self.context, predictions)


def final_run(fitted: Sequence[tuple[Row, FittedRun]]) -> FinalRun:
    """Of BrainPro, or else of BrainPro from scratch."""
    model = BRAINPRO if any(row.model == BRAINPRO for row, _ in fitted) else SCRATCH
    folds = tuple(run for row, run in fitted if row.model == model)
    key, context = folds[0].key, folds[0].context
    everyone = Fold(read_index(context.windows)["subject"].unique().sort().to_list(), [], [])
    return FinalRun(replace(key, model=DECODER), replace(context, fold=everyone), folds)
