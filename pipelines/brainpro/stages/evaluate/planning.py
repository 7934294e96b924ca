"""The runs behind a benchmark's tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from brainpro.artifacts import Artifact, Workspace
from brainpro.artifacts.upstream import for_use
from brainpro.config import Plan
from brainpro.config.baselines import Network, NetworkCode
from brainpro.config.rows import FULL, MAIN, PARTS, SPECTRAL_HEAD, Row, network_of
from brainpro.errors import BrainProError, abbreviate
from brainpro.evaluation.notes import CALIBRATION, DROPPED, PEOPLE
from brainpro.evaluation.protocols import Fold, with_few_people
from brainpro.evaluation.runs.run import DECODER, FoldContext, Run, RunKey
from brainpro.stages.checks.folds import checked_folds
from brainpro.store.index import SEEN, read_index, read_table
from brainpro_core import Compact


class Variation(NamedTuple):
    """A protocol that repeats another's main table, with another test or fewer training people."""

    protocol: str
    study: str
    level: float

    def rows_among(self, rows: list[Row]) -> list[Row]:
        """Return the rows that it repeats. Training again makes their parts too."""
        studies = (MAIN, PARTS) if self.study == PEOPLE else (MAIN,)
        return [row for row in rows if row.study in studies]


def variations_of(plan: Plan, name: str, protocol: str) -> Iterator[Variation]:
    studies = plan.studies(name)
    for fraction in studies.dropped_electrodes:
        yield Variation(f"{protocol}-dropped-{100 * fraction:g}", DROPPED, fraction)
    if plan.benchmarks[name].protocols[protocol].within_subject:
        return
    for trials in sorted({0, *studies.calibration}) if studies.calibration else []:
        yield Variation(f"{protocol}-calibrated-{trials}", CALIBRATION, trials)
    for count in studies.training_people:
        yield Variation(f"{protocol}-people-{count}", PEOPLE, count)


def runs_of(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    pretrained: Artifact,
    ablated: Mapping[str, Artifact] | None = None,
) -> dict[str, Run]:
    """Plan a run for every protocol, model, seed and fold of benchmark `name`, by label."""
    models = {FULL: pretrained, **(ablated or {})}
    if absent := [each for each in plan.studies(name).pretrained if each not in models]:
        raise BrainProError(f"Benchmark {name} needs the ablated models {abbreviate(absent)}.")
    plan.require_trained_branches(pretrained.summary["trained_branches"])
    seen = pl.concat(read_table(each.path / SEEN) for each in models.values())
    folds = checked_folds(workspace, plan, name, windows, seen.unique(maintain_order=True))
    versions, runs = plan.network_versions(), list[Run]()

    def planned(rows: list[Row], protocol: str, contexts: list[FoldContext]) -> list[Run]:
        return [
            _run(plan, models, versions, row, RunKey(name, protocol, row.model, seed, n), context)
            for row in rows
            for seed in row.seeds
            for n, context in enumerate(contexts)
        ]

    for protocol, use in plan.uses(name).items():
        benchmark = plan.benchmarks[name].under(protocol)
        dataset = plan.datasets[benchmark.dataset]
        shared = (
            workspace,
            plan.profile.launcher,
            benchmark,
            dataset,
            protocol,
            for_use(windows, use),
        )
        contexts = [FoldContext(*shared, fold, folds[protocol]) for fold in folds[protocol]]
        runs += (fitted := planned(plan.rows(name), protocol, contexts))
        if protocol == plan.decoder_protocol(name):
            runs.append(
                _decoder_run([r for r in fitted if r.row.model == plan.profile.decoder_row])
            )
        for each in variations_of(plan, name, protocol):
            rows = each.rows_among(plan.rows(name))
            if each.study == PEOPLE:
                size = (
                    read_index(contexts[0].windows),
                    int(each.level),
                    plan.validates(name, protocol),
                )
                few = [replace(c, fold=with_few_people(c.fold, *size)) for c in contexts]
                runs += planned(rows, each.protocol, few)
            else:
                runs += [_study_run(run, each) for run in fitted if run.row in rows]
    return {str(run.key): run for run in runs}


def _run(
    plan: Plan,
    models: Mapping[str, Artifact],
    code_versions: Mapping[str, str],
    row: Row,
    key: RunKey,
    given: FoldContext,
) -> Run:
    fold = given.fold if row.validates(given.protocol) else given.fold.without_validation()
    context = replace(given, fold=fold)
    if row.recipe is None:
        return Run(key, context, row, row.baseline.stored_as)
    if row.kind == "network":
        settings = plan.profile.networks.get(row.model, Network())
        # Ours are told apart by their names. EEGNet's stored fingerprints have none.
        version = code_versions.get(row.model, None if row.model == "eegnet" else row.model)
        factory = settings.factory or row.baseline.factory
        code = NetworkCode(settings, factory, plan.project, version)
        return Run(key, context, row, "networks", code=code)
    if row.is_compact:
        run = Run(key, context, row, "finetuned", start=Compact())
    else:
        start = models[row.pretrained].path if row.pretrained else plan.model.core_architecture()
        # From scratch it takes the input that the pretrained model does.
        standardise = models[FULL].summary.get("standardise", plan.profile.pretraining.standardise)
        run = Run(key, context, row, "finetuned", start=start, standardise=standardise)
    if row.kind == "brainpro":
        return run
    parts = replace(row, model=network_of(row.model), kind="brainpro"), Row(SPECTRAL_HEAD, "linear")
    needs = (
        _run(plan, models, code_versions, each, replace(key, model=each.model), given)
        for each in parts
    )
    return replace(run, needs=tuple(needs))


def _decoder_run(folds: list[Run]) -> Run:
    """Plan the decoder, from the runs of the row that it is."""
    key, context = replace(folds[0].key, model=DECODER), folds[0].context
    everyone = Fold(read_index(context.windows)["subject"].unique().sort().to_list(), [], [])
    context = replace(context, fold=everyone)
    return replace(folds[0], key=key, context=context, kind="decoders", needs=tuple(folds))


def _study_run(run: Run, variation: Variation) -> Run:
    key = replace(run.key, protocol=variation.protocol)
    kind = "dropped" if variation.study == DROPPED else "calibrated"
    return replace(run, key=key, kind=kind, needs=(run,), level=variation.level)
