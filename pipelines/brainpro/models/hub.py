"""Finding a model's folder from a path, or from an id on the Hugging Face hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from brainpro.errors import BrainProError, abbreviate
from brainpro.models.metadata import DESCRIPTION, WEIGHTS

_HUB_ID = re.compile(r"(hf://)?(?P<id>(?P<owner>\w[\w.-]*)/[\w.-]+)(@(?P<revision>[\w./-]+))?")
# Nothing that could hold code or a pickle.
_FETCHED = [WEIGHTS, DESCRIPTION, "manifest.json", "README.md", "*.parquet", "loss.png"]


def is_on_the_hub(given: str, places: Sequence[Path]) -> bool:
    """Tell a hub id from a path. A mistyped path in an existing folder must fetch nothing."""
    found = _HUB_ID.fullmatch(given)
    return bool(found and (found[1] or not any((p / found["owner"]).exists() for p in places)))


def hub_place(given: str) -> tuple[str, str | None]:
    """Split a hub id into its repository and its revision."""
    found = _HUB_ID.fullmatch(given)
    assert found
    return found["id"], found["revision"]


def find_model(given: str | Path, places: Sequence[Path]) -> Path:
    """Return a model's folder. A relative path is looked for in each of `places`."""
    if isinstance(given, str) and is_on_the_hub(given, places):
        return _from_hub(given)
    for place in places:
        if (folder := place / Path(given).expanduser()).is_dir():
            return folder.resolve()
        if folder.is_file():
            raise BrainProError(
                f"{given} is a file, and a model is a folder. `brainpro import-checkpoint` makes "
                "one from the authors' checkpoint."
            )
    raise BrainProError(f"There is no folder {given} in {abbreviate(places, ' or ')}.")


def _from_hub(given: str) -> Path:
    """Fetch a model, or reuse what was fetched, so that a run's model never changes unseen."""
    from huggingface_hub import snapshot_download

    repository, revision = hub_place(given)

    def snapshot(offline: bool) -> Path:
        folder = snapshot_download(
            repository, revision=revision, allow_patterns=_FETCHED, local_files_only=offline
        )
        return Path(folder)

    with suppress(OSError, ValueError):
        folder = snapshot(offline=True)
        if (folder / WEIGHTS).exists() and (folder / DESCRIPTION).exists():
            return folder
    with hub_errors(given):
        return snapshot(offline=False)


@contextmanager
def hub_errors(given: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # those of its HTTP library too
        said = " ".join(str(error).split())[:300]
        raise BrainProError(
            f"{given} is not on this machine, and the Hugging Face hub did not give it: {said}"
        ) from None
