"""A version for the code behind a user's model, found without importing it, which takes seconds."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path

from brainpro.artifacts import describe_file, fingerprint
from brainpro.errors import BrainProError


def code_version(project: Path, factory: str) -> str:
    if own := _own_files(project, factory):
        return _digest(own)
    package = factory.split(".")[0]
    if not ((spec := find_spec(package)) and (spec.origin or not (project / package).exists())):
        raise BrainProError(
            f"{factory}: there is no {factory.rpartition('.')[0].replace('.', '/')}.py in "
            f"{project}, and no package {package} is installed for {sys.executable}."
        )
    if "site-packages" in Path(spec.origin or "").parts:  # which no one edits
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(package)
    folders = map(Path, spec.submodule_search_locations or [])
    files = [file for each in folders for file in each.rglob("*.py")]
    return _digest(files or [Path(spec.origin or "")])


def _own_files(project: Path, name: str) -> set[Path]:
    """Find the project's files that importing `name` runs. modulefinder would need __init__.py."""
    found: set[Path] = set()
    waiting = [name]
    while waiting:
        parts = waiting.pop().split(".")
        for end in range(1, len(parts) + 1):
            place = project.joinpath(*parts[:end])
            for file in {place.with_suffix(".py"), place / "__init__.py"} - found:
                if file.is_file():
                    found.add(file)
                    waiting += _imports(file, ".".join(file.parent.relative_to(project).parts))
    return found


def _imports(file: Path, package: str) -> Iterator[str]:
    try:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
    except (SyntaxError, ImportError) as error:
        raise BrainProError(f"{file} cannot be imported: {error}") from None


def _digest(files: Iterable[Path]) -> str:
    return fingerprint(sorted(describe_file(file)["sha256"] for file in files if file.is_file()))
