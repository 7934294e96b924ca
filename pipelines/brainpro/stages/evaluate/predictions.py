"""The stage that trains every row of a benchmark's tables and saves its test predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import polars as pl

from brainpro.artifacts import Artifact, BuildSpec, Log, Summary, Workspace
from brainpro.artifacts.kinds import KINDS
from brainpro.artifacts.upstream import for_use
from brainpro.config import Plan
from brainpro.config.rows import Row
from brainpro.errors import abbreviate
from brainpro.evaluation.counts import compare_counts
from brainpro.evaluation.notes import CALIBRATION, Failure, RowNotes, TableNotes
from brainpro.evaluation.runs.run import RunKey
from brainpro.launch.task import Task
from brainpro.stages.checks.windows import require_passed
from brainpro.stages.evaluate.planning import runs_of, variations_of
from brainpro.stages.evaluate.scheduling import build_runs
from brainpro.store.index import PREDICTIONS, read_table, write_table
from brainpro.store.integrity import require_whole_shards


def predictions(
    workspace: Workspace,
    plan: Plan,
    name: str,
    windows: Mapping[str, Artifact],
    pretrained: Artifact,
    report: Log = print,
    ablated: Mapping[str, Artifact] | None = None,
) -> Artifact:
    """Do the runs of benchmark `name` that have not been done, with the profile's launcher.

    `ablated` has a pretrained model for each of the benchmark's ablations.
    """
    used = [for_use(windows, use) for use in dict.fromkeys(plan.uses(name).values())]
    for each in used:
        require_whole_shards(workspace, each)
    require_passed(workspace, plan, plan.benchmarks[name].dataset, windows)
    runs = runs_of(workspace, plan, name, windows, pretrained, ablated)

    def task_for(outputs: dict[str, str]) -> Task:
        return Task(
            home=workspace.home,
            plan=plan,
            outputs=outputs,
            upstream=pretrained.name,
            benchmark=name,
            windows={use: artifact.name for use, artifact in windows.items()},
            ablated={key: artifact.name for key, artifact in (ablated or {}).items()},
        )

    built, failed = build_runs(workspace, plan.profile.launcher, runs, task_for, report)
    failures = {run.key: failed[run.name] for run in runs.values() if run.name in failed}
    shares = {
        run.key: built[run.name].summary["spectral_share"]
        for run in runs.values()
        if run.name in built and "spectral_share" in built[run.name].summary
    }
    notes = [
        table.model_dump()
        for protocol, use in plan.uses(name).items()
        for table in _notes(plan, name, protocol, for_use(windows, use), failures, shares)
    ]
    flags = {key: notes[0][key] for key in ("simulated", "shuffled_labels")}
    done = [run for run in runs.values() if run.name in built]
    places = [asdict(r.key) | flags | {"run": r.name} for r in done if r.kind != "decoders"]

    def make(folder: Path) -> Summary:
        tables = [
            pl.DataFrame(each).join(read_table(built[each["run"]].path / PREDICTIONS), how="cross")
            for each in places
        ]
        write_table(folder / PREDICTIONS, pl.concat(tables))
        return {
            "benchmark": name,
            "runs": len(runs),
            "failed_runs": [f"{key}: {why}" for key, why in failures.items()],
            "predictions": sum(map(len, tables)),
            "tables": notes,
        }

    inputs = {
        "version": KINDS["predictions"].version,
        "pretrained": pretrained.name,
        "windows": [each.identity for each in used],
        "runs": places,
        "decoder": next((run.name for run in done if run.kind == "decoders"), None),
        "notes": notes,
    }
    return workspace.build(BuildSpec(f"predictions/{name}", inputs, make))


def _notes(
    plan: Plan,
    name: str,
    protocol: str,
    windows: Artifact,
    failures: Mapping[RunKey, str],
    spectral_shares: Mapping[RunKey, float],
) -> Iterator[TableNotes]:
    """Yield what a reader must know of the protocol's table, and of its variations' tables."""
    benchmark = plan.benchmarks[name]
    own = benchmark.protocols[protocol]
    caveats = [benchmark.caveat, own.caveat]
    if missing := windows.summary.get("missing"):
        caveats.append(f"Missing from the publisher's release: {abbreviate(missing, '; ')}.")
    if differences := compare_counts(benchmark, protocol, windows):
        caveats.append(f"Not the expected counts: {abbreviate(differences, '; ')}.")

    def rows_under(tested: str, rows: list[Row]) -> list[RowNotes]:
        return [
            RowNotes(
                model=row.model,
                study=row.study,
                is_baseline=row.is_baseline,
                versus=row.versus,
                seeds=row.seeds,
                failures=[
                    Failure(seed=key.seed, fold=key.fold, reason=why)
                    for key, why in failures.items()
                    if (key.protocol, key.model) == (tested, row.model)
                ],
                spectral_shares=[
                    share
                    for key, share in spectral_shares.items()
                    if (key.protocol, key.model) == (tested, row.model)
                ],
            )
            for row in rows
        ]

    table = TableNotes(
        benchmark=name,
        protocol=protocol,
        based_on=protocol,
        classes=list(benchmark.classes),
        folds=own.folds or 1,
        simulated=plan.datasets[benchmark.dataset].simulate is not None,
        shuffled_labels=benchmark.shuffle_labels,
        within_subject=own.within_subject,
        subjects_lost=windows.summary.get("subjects_lost"),
        recordings_lost=windows.summary.get("recordings_lost"),
        caveat=" ".join(filter(None, caveats)) or None,
        quoted={} if benchmark.shuffle_labels else own.quoted,
        rows=rows_under(protocol, plan.rows(name)),
    )
    yield table
    for each in variations_of(plan, name, protocol):
        trained_on = own.within_subject or (each.study == CALIBRATION and each.level > 0)
        rows = rows_under(each.protocol, each.rows_among(plan.rows(name)))
        changes = {"within_subject": trained_on, "quoted": {}, "rows": rows}
        yield table.model_copy(update=each._asdict() | changes | {"level": float(each.level)})
