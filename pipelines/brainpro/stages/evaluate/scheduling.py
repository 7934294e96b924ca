"""Doing the runs that are missing, here or on Slurm. One that fails stops no other."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from brainpro.artifacts import Artifact, BuildSpec, Log, Summary, Workspace
from brainpro.artifacts.parallel import build_all, default_workers
from brainpro.config.launcher import Launcher
from brainpro.errors import BrainProError, RunFailedError, abbreviate, is_out_of_space
from brainpro.evaluation.runs.run import Run
from brainpro.launch.slurm import UnfinishedError, run_on_slurm
from brainpro.launch.task import Task
from brainpro.progress import Callbacks, PausedError
from brainpro.software import software
from brainpro.text import printable

MOST_IN_AN_ARRAY = 1000  # Slurm's default MaxArraySize is 1,001


def build_runs(
    workspace: Workspace,
    launcher: Launcher,
    runs: Mapping[str, Run],
    task_for: Callable[[dict[str, str]], Task],
    report: Log,
) -> tuple[dict[str, Artifact], dict[str, str]]:
    """Build the missing runs. Return, by name, those that are built and why the others failed."""
    built: dict[str, Artifact] = {}
    failed: dict[str, str] = {}

    def on_built(label: str, made: Artifact, left: int) -> None:
        report(f"{label}: {outcome_of(made)} ({left} to go)")

    def workers() -> int:
        if launcher.kind == "slurm":
            return 1  # only linear models are left, and a login node is shared
        import torch

        return 1 if torch.cuda.is_available() and launcher.gpus != 0 else default_workers()

    waiting = {run.name: run for run in reversed(list(runs.values()))}  # the first label stands
    while waiting:
        ready = [run for run in reversed(waiting.values()) if not waiting.keys() & _names(run)]
        for run in ready:
            del waiting[run.name]
            if reasons := [failed[name] for name in _names(run) if name in failed]:
                failed[run.name] = reasons[0]
        if launcher.kind == "slurm":
            heavy = [run for run in ready if run.row.recipe and run.name not in failed]
            failed |= _on_slurm(workspace, heavy, task_for, report)
        specs = {str(run.key): spec_of(run) for run in ready if run.name not in failed}
        done, errors = build_all(workspace, specs, on_built, workers)
        built |= {artifact.name: artifact for artifact in done.values()}
        for label, error in errors.items():
            failed[specs[label].name] = printable(" ".join(str(error).split()))
            report(f"{label} failed: {failed[specs[label].name]}")
    if failed and all(run.name in failed or run.kind == "chance" for run in runs.values()):
        raise BrainProError(
            f"Every run of the benchmark failed. {abbreviate(sorted(set(failed.values())), ' ', 3)}"
        )
    return built, failed


def spec_of(run: Run, warned: Callable[[], bool] = bool) -> BuildSpec:
    # Runs are in worker processes, which share nothing with the caller but its stdout.
    callbacks = Callbacks(lambda line: print(f"  {run.key}: {line}", flush=True), warned=warned)
    return BuildSpec(run.folder, run.inputs(), partial(_make, run, callbacks))


def _make(run: Run, callbacks: Callbacks, folder: Path) -> Summary:
    """Do a run. An error in a user's model fails this run, and not the job."""
    from brainpro.evaluation.runs import decoder, studies, train

    try:
        if run.kind == "decoders":
            summary = decoder.train_decoder(run, callbacks, folder)
        elif run.level is not None:
            summary = studies.retest(run, run.level, folder)
        else:
            summary = train.train_and_test(run, callbacks, folder)
    except Exception as error:
        is_ours = isinstance(error, BrainProError | PausedError) or is_out_of_space(error)
        if is_ours or not (run.code and run.code.settings.factory):
            raise
        raise RunFailedError(f"{run.code.factory}: {type(error).__name__}: {error}") from None
    return summary | {"classes": list(run.context.benchmark.classes), "software": software()}


def outcome_of(made: Artifact) -> str:
    facts = made.summary
    if "spectral_share" in facts:
        return f"spectral share {facts['spectral_share']:.2g}"
    if "validation_score" in facts:
        return f"chose epoch {facts['epoch']}, validation {facts['validation_score']:.3f}"
    return "done"


def _names(run: Run) -> list[str]:
    return [each.name for each in run.needs]


def _on_slurm(
    workspace: Workspace,
    runs: list[Run],
    task_for: Callable[[dict[str, str]], Task],
    report: Log,
) -> dict[str, str]:
    failed: dict[str, str] = {}
    for start in range(0, len(runs), MOST_IN_AN_ARRAY):
        outputs = {str(run.key): run.name for run in runs[start : start + MOST_IN_AN_ARRAY]}
        if all(map(workspace.reusable, outputs.values())):
            continue
        try:
            run_on_slurm(task_for(outputs), Callbacks(report))
        except UnfinishedError as error:
            missing = [name for name in outputs.values() if not workspace.find(name)]
            if len(missing) == len(outputs):  # which points at the set-up, and not at a model
                raise
            report(str(error))
            failed |= dict.fromkeys(missing, "Its Slurm job ended without a result. See its log.")
    return failed
