"""Building many independent artifacts side by side."""

from collections.abc import Callable, Mapping

from joblib import Parallel, cpu_count, delayed

from brainpro.artifacts import Artifact, NotBuiltError, Recipe, Workspace
from brainpro.errors import BrainProError, some

# Each worker holds a whole recording or model in memory.
MAX_WORKERS = 8


def default_workers() -> int:
    return min(cpu_count(), MAX_WORKERS)


def build_all(
    workspace: Workspace,
    recipes: Mapping[str, Recipe],
    on_built: Callable[[str, Artifact, int], None],
    workers: Callable[[], int] = default_workers,
) -> dict[str, Artifact]:
    """Build what is missing, calling `on_built(label, artifact, how many are left)` for each.

    A user's error in one recipe does not stop the others, and all are raised together.
    """
    found = {label: workspace.find(recipe.name) for label, recipe in recipes.items()}
    built = {label: artifact for label, artifact in found.items() if artifact}
    missing = [label for label in recipes if label not in built]
    if missing and workspace.reuse_only:
        raise NotBuiltError(missing[0])
    problems: list[str] = []
    if missing:
        pool = Parallel(workers() if len(missing) > 1 else 1, return_as="generator_unordered")
        for label, outcome in pool(delayed(_attempt)(workspace, m, recipes[m]) for m in missing):
            if isinstance(outcome, BrainProError):
                problems.append(f"{label}: {outcome}")
            else:
                built[label] = outcome
                on_built(label, outcome, len(recipes) - len(built) - len(problems))
    if problems:
        raise BrainProError(some(sorted(problems), separator="\n"))
    return {label: built[label] for label in recipes}


def _attempt(
    workspace: Workspace, label: str, recipe: Recipe
) -> tuple[str, Artifact | BrainProError]:
    try:
        return label, workspace.build(recipe)
    except BrainProError as error:
        return label, error
    except OSError:
        raise  # names its file, and is no fault of this recipe
    except Exception as error:
        raise RuntimeError(f"Failed on {label}") from error
