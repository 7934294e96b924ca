"""The folders that a project has registered, whether or not a profile names them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from brainpro.config.files import all_names, lineage, names, values_of
from brainpro.errors import BrainProError

_SOURCES = ("folder", "download", "simulate", "access")


def registered_folders(project: Path, for_training: bool) -> Iterator[str]:
    """Return the project's datasets that have a `folder`, or whose file is too broken to tell.

    Those that any benchmark is on are left out, since a model must not see them unasked.
    """
    own = sorted({name.lower() for name in names(project, "datasets")})
    sources: dict[str, set[str]] = {}
    for name in own:
        with suppress(BrainProError):
            values = values_of(project, "datasets", name)
            sources[name] = {key for key in _SOURCES if values.get(key)}
    # A file with no source is a mistake, unless it only holds settings that others extend.
    mistakes = {name for name in sources if not sources[name]}
    if mistakes:
        mistakes -= {each for name in sources for each in lineage(project, "datasets", name)[:-1]}
    found = [n for n in own if n not in sources or "folder" in sources[n] or n in mistakes]
    tested = set(_tested(project, for_training)) if found else set()
    return (name for name in found if name not in tested)


def _tested(project: Path, must_know: bool) -> Iterator[str]:
    for name in all_names(project, "benchmarks"):
        try:
            yield str(values_of(project, "benchmarks", name).get("dataset")).strip().lower()
        except BrainProError as error:
            if must_know:
                raise BrainProError(
                    f"grow_corpus must know which datasets are kept for testing, but {error}"
                ) from None
