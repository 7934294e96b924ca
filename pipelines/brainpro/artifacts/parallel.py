"""Building many independent artifacts side by side."""

import multiprocessing
from collections.abc import Callable, Mapping

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky import get_reusable_executor

from brainpro.artifacts import Artifact, BuildSpec, Workspace
from brainpro.errors import BrainProError, SetAsideError, abbreviate
from brainpro.interrupts import start_resource_tracker

# Each worker holds its own libraries, and some hold a model.
MAX_WORKERS = 8


def default_workers() -> int:
    return min(cpu_count(), MAX_WORKERS)


def build_all(
    workspace: Workspace,
    specs: Mapping[str, BuildSpec],
    on_built: Callable[[str, Artifact, int], None],
    workers: Callable[[], int] = default_workers,
) -> tuple[dict[str, Artifact], dict[str, SetAsideError]]:
    """Build what is missing, calling `on_built(label, artifact, how many are left)` for each.

    Returns what was built and what was set aside. Any other error of the user's does not stop
    the rest either, and all those are raised together.
    """
    found = {label: workspace.reusable(spec.name) for label, spec in specs.items()}
    built = {label: artifact for label, artifact in found.items() if artifact}
    missing = [label for label in specs if label not in built]
    set_aside: dict[str, SetAsideError] = {}
    problems: list[str] = []
    if missing:
        pool = _pool(workers() if len(missing) > 1 else 1)
        outcomes = pool(delayed(_attempt)(workspace, each, specs[each]) for each in missing)
        for done, (label, outcome) in enumerate(outcomes, start=1):
            if isinstance(outcome, SetAsideError):
                set_aside[label] = outcome
            elif isinstance(outcome, BrainProError):
                problems.append(f"{label}: {outcome}")
            else:
                built[label] = outcome
                on_built(label, outcome, len(missing) - done)
    if problems:
        raise BrainProError(abbreviate(sorted(problems), separator="\n"))
    return {label: built[label] for label in specs if label in built}, set_aside


def _pool(workers: int) -> Parallel:
    if workers > 1:
        start_resource_tracker()
    return Parallel(workers, return_as="generator_unordered")


def dismiss_workers() -> None:
    """End joblib's idle workers, for which a process of Dagster's would wait five minutes."""
    if multiprocessing.active_children():
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)  # busy if interrupted


def _attempt(
    workspace: Workspace, label: str, spec: BuildSpec
) -> tuple[str, Artifact | BrainProError]:
    try:
        return label, workspace.build(spec)
    except BrainProError as error:
        error.__cause__ = error.__context__ = None  # their frames hold the recording's data
        return label, error.with_traceback(None)
    except OSError:
        raise  # names its file, and is no fault of this spec
    except Exception as error:
        raise RuntimeError(f"Failed on {label}") from error
