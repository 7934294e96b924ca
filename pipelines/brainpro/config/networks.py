"""Torch models that are trained as baselines: EEGNet, and any that a profile names."""

import sys
from contextlib import suppress
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue, field_serializer

from brainpro.artifacts import describe_file, fingerprint
from brainpro.config.base import Settings
from brainpro.config.recipes import Finetuning
from brainpro.errors import BrainProError

EEGNET = "eegnet"
# BrainPro's rates are far too low for a small network that starts from nothing.
LEARNING_RATE = 3e-3
EEGNET_EPOCHS = 4  # times BrainPro's, since its steps are cheap and it needs many


def _importable(text: str) -> str:
    path = text.strip().replace(":", ".")
    if "." not in path or not all(map(str.isidentifier, path.split("."))):
        raise ValueError(f"{text!r} is no module and class, such as braindecode.models.Deep4Net")
    return path


class Network(Settings):
    factory: Annotated[str, AfterValidator(_importable)] | None = None  # None: our EEGNet
    arguments: dict[str, JsonValue] = Field(default={})
    finetuning: Finetuning = Finetuning()

    @field_serializer("finetuning")
    def _only_what_is_set(self, finetuning: Finetuning) -> dict[str, Any]:
        """Or in a worker's copy of the plan, the defaults would override the benchmark's recipe."""
        return finetuning.model_dump(exclude_unset=True)

    def code_version(self, project: Path) -> str | None:
        """Changes when the factory's code does. Nothing is imported, as that takes seconds."""
        if self.factory is None:
            return None
        package = self.factory.split(".")[0]
        own, spec = PathFinder.find_spec(package, [str(project)]), find_spec(package)
        if own and (own.origin or not spec):  # a bare folder hides no installed package
            return _digest(_own_files(project, self.factory.rpartition(".")[0]))
        if not spec:
            raise BrainProError(
                f"{self.factory}: there is no {package}.py in {project}, and no such package is "
                f"installed for {sys.executable}."
            )
        folders = [Path(each) for each in spec.submodule_search_locations or []]
        files = [file for folder in folders for file in folder.rglob("*.py")]
        if "site-packages" in Path(spec.origin or "").parts:  # which no one edits
            with suppress(metadata.PackageNotFoundError):
                return metadata.version(package)
        return _digest(files or [Path(spec.origin or "")])


def _own_files(project: Path, module: str) -> list[Path]:
    """The module's, and those of the project that it imports."""
    finder = ModuleFinder([str(project)])
    try:
        finder.import_hook(module)
    except (ImportError, SyntaxError, AttributeError) as error:
        raise BrainProError(f"{module} cannot be read from {project}: {error}") from None
    return [Path(file) for each in finder.modules.values() if (file := vars(each)["__file__"])]


def _digest(files: list[Path]) -> str:
    return fingerprint(sorted(describe_file(file)["sha256"] for file in files if file.is_file()))
