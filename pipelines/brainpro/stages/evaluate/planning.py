"""The runs behind a benchmark's tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from brainpro.artifacts import Artifact, Workspace
from brainpro.artifacts.upstream import for_use
from brainpro.config import Plan
from brainpro.config.networks import Network
from brainpro.config.rows import FULL, MAIN, SPECTRA, Row, network_of
from brainpro.errors import BrainProError, abbreviate
from brainpro.evaluation.notes import CALIBRATION, DROPPED
from brainpro.evaluation.runs.base import FittedRun, FoldContext, Run, RunKey
from brainpro.evaluation.runs.final import final_run
from brainpro.evaluation.runs.linear import ChanceRun, CombinedRun, LinearRun
from brainpro.evaluation.runs.networks import BaselineRun, BrainProRun
from brainpro.evaluation.runs.retests import CalibratedRun, DroppedRun
from brainpro.stages.checks.folds import checked_folds
from brainpro.store.index import SEEN, read_table


class Variation(NamedTuple):
    """A protocol that tests another's models again."""

    protocol: str
    study: str
    level: float


def variations_of(plan: Plan, name: str, protocol: str) -> Iterator[Variation]:
    studies = plan.studies(name)
    for share in studies.dropped_electrodes:
        yield Variation(f"{protocol}-dropped-{100 * share:g}", DROPPED, share)
    if studies.calibration and not plan.benchmarks[name].protocols[protocol].within_subject:
        for trials in sorted({0, *studies.calibration}):
            yield Variation(f"{protocol}-calibrated-{trials}", CALIBRATION, trials)


def runs_of(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    pretrained: Artifact,
    ablated: Mapping[str, Artifact] | None = None,
) -> dict[str, Run]:
    """Every protocol, model, seed and fold of benchmark `name`, by label."""
    models = {FULL: pretrained, **(ablated or {})}
    if absent := [each for each in plan.studies(name).pretrained if each not in models]:
        raise BrainProError(f"Benchmark {name} needs the ablated models {abbreviate(absent)}.")
    plan.require_trained_branches(pretrained.summary["trained_branches"])
    seen = pl.concat(read_table(each.path / SEEN) for each in models.values())
    folds = checked_folds(workspace, plan, name, windows, seen.unique(maintain_order=True))
    maker, runs = _Maker(plan, models), list[Run]()
    for protocol, use in plan.uses(name).items():
        benchmark = plan.benchmarks[name].under(protocol)
        dataset = plan.datasets[benchmark.dataset]
        shared = workspace, plan.profile.launcher, benchmark, dataset, for_use(windows, use)
        settings = [FoldContext(*shared, fold, folds[protocol]) for fold in folds[protocol]]
        fitted = [
            (row, maker.run(row, RunKey(name, protocol, row.model, seed, n), context))
            for row in plan.rows(name)
            for seed in row.seeds
            for n, context in enumerate(settings)
        ]
        runs += [run for _, run in fitted]
        if protocol == plan.decoder_protocol(name):
            runs.append(final_run(fitted))
        for each in variations_of(plan, name, protocol):
            retest = DroppedRun if each.study == DROPPED else CalibratedRun
            runs += [
                retest(replace(run.key, protocol=each.protocol), run.context, run, each.level)
                for row, run in fitted
                if row.study == MAIN
            ]
    return {str(run.key): run for run in runs}


class _Maker:
    def __init__(self, plan: Plan, models: Mapping[str, Artifact]) -> None:
        self._plan, self._models = plan, models
        self._code_versions = plan.network_versions()

    def run(self, row: Row, key: RunKey, context: FoldContext) -> FittedRun:
        plan = self._plan
        if row.recipe is None:
            return (ChanceRun if row.kind == "chance" else LinearRun)(key, context)
        if row.kind == "network":
            network = plan.profile.networks.get(row.model, Network())
            code = self._code_versions.get(row.model)
            return BaselineRun(key, context, row.recipe, network, plan.project, code)
        start = (
            self._models[row.pretrained].path if row.pretrained else plan.model.core_architecture()
        )
        # From scratch it takes the input that the pretrained model does.
        standardise = self._models[FULL].summary.get(
            "standardise", plan.profile.pretraining.standardise
        )
        run = BrainProRun(key, context, row.recipe, start, standardise)
        if row.kind == "brainpro":
            return run
        alone = replace(run, key=replace(key, model=network_of(row.model)))
        spectra = LinearRun(replace(key, model=SPECTRA, seed=0), context)
        return CombinedRun(key, context, alone, spectra)
