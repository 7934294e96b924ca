"""Finding and reading configuration. A project's `configs/` overrides the shipped one by name."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from brainpro.config.base import Settings, lower_keys, suggestion
from brainpro.errors import BrainProError

S = TypeVar("S", bound=Settings)

_IN_WHEEL = Path(__file__).parents[1] / "configs"
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "configs"
_QUOTING = "Indent with spaces, and put a pattern that starts with { or * in quotes."
_YAML_SUFFIXES = (".yaml", ".yml")
# A list of datasets, or of classes, that extends another one should not keep the old entries.
_REPLACED_WHOLE = {"corpus", "benchmarks", "classes", "select", "processes", "protocols"}
_REPLACED_WHOLE |= {"channels", "columns"}


def find(project: Path, kind: str, name: str, suffixes: tuple[str, ...] = _YAML_SUFFIXES) -> Path:
    known: dict[str, Path] = {}
    for folder in (project / "configs" / kind, SHIPPED / kind):
        files = [file for file in sorted(folder.glob("*")) if file.suffix.lower() in suffixes]
        matches = [file for file in files if file.stem.lower() == name.lower()]
        if len(matches) > 1:
            raise BrainProError(f"Both {matches[0]} and {matches[1]} define {name}. Keep one.")
        if matches:
            return matches[0]
        known |= {file.stem: file for file in files}
    raise BrainProError(
        f"There is no configs/{kind}/{name}{suffixes[0]}. {suggestion(name, known)}"
    )


def names(project: Path, kind: str) -> list[str]:
    """What the project itself defines."""
    files = (project / "configs" / kind).glob("*")
    return sorted(file.stem for file in files if file.suffix.lower() in _YAML_SUFFIXES)


def load(schema: type[S], project: Path, kind: str, name: str, named_by: str = "") -> S:
    """`named_by` is the file and the key that ask for it."""
    try:
        chain = [find(project, kind, name)]
    except BrainProError as error:
        raise BrainProError(f"{named_by}: {error}".removeprefix(": ")) from None
    values = _read(project, kind, chain)
    return checked(schema, values, ", which extends ".join(map(str, chain)))


def checked(schema: type[S], values: dict[str, Any], origin: str) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc']))}: {_describe(problem)}".removeprefix(": ")
            for problem in error.errors()
        ]
        raise BrainProError("\n  ".join([f"{origin}:", *problems])) from None


def _describe(problem: Any) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "missing":
        return "this setting is required"
    return f"{problem['msg']} (found {problem['input']!r})"


def _read(project: Path, kind: str, chain: list[Path]) -> dict[str, Any]:
    """Read the last file of `chain`, and add to the chain those that it extends."""
    file = chain[-1]
    try:
        # YAML 1.2: `010` is ten, `1e-3` is a number, `no` is text, and a repeated key is an error.
        values = YAML(typ="safe", pure=True).load(file)
        if not isinstance(values, dict):
            raise ValueError("expected settings of the form `key: value`")
        values = lower_keys(values)
    except (YAMLError, ValueError) as error:
        raise BrainProError(f"{file} cannot be read as YAML: {error}\n{_QUOTING}") from None
    if "extends" not in values:
        return values
    parent = find(project, kind, str(values.pop("extends")))
    if parent in chain:
        raise BrainProError(f"{file} extends itself. Give it another name than its parent's.")
    chain.append(parent)
    return _merged(_read(project, kind, chain), values)


def _merged(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    merged = lower_keys(parent)
    for key, value in lower_keys(child).items():
        both_nest = isinstance(value, dict) and isinstance(merged.get(key), dict)
        nests = both_nest and key not in _REPLACED_WHOLE
        merged[key] = _merged(merged[key], value) if nests else value
    return merged
