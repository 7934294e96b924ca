"""Finding and reading configuration. A project's `configs/` overrides the shipped one by name."""

import io
import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from brainpro.config.base import Settings, lower_keys, merged, problems_in, suggestion
from brainpro.config.preprocessing import WindowSelection
from brainpro.errors import BrainProError

_IN_WHEEL = Path(__file__).parents[1] / "configs"
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "configs"
_QUOTING = "Indent with spaces, and put a pattern that starts with { or * in quotes."
_YAML_SUFFIXES = (".yaml", ".yml")
_OPENNEURO_ID = re.compile(r"ds\d{6}", re.IGNORECASE)
_OPENNEURO_TEMPLATE = SHIPPED / "templates" / "openneuro.yaml"
_SOURCES = {"download", "folder", "simulate"}
_DECIDES_COUNTS = {"dataset", "select", "only", "leave_out", "windows", "classes", "keep_faults"}


def definitions(
    project: Path, kind: str, name: str, suffixes: tuple[str, ...] = _YAML_SUFFIXES
) -> list[Path]:
    """Return the files that define `name`, of which the first overrides the others."""
    found, known = [], set()
    for folder in dict.fromkeys((project / "configs" / kind, SHIPPED / kind)):
        files = [file for file in sorted(folder.glob("*")) if file.suffix.lower() in suffixes]
        matches = [file for file in files if file.stem.lower() == name.lower()]
        if len(matches) > 1:
            raise BrainProError(f"Both {matches[0]} and {matches[1]} define {name}. Keep one.")
        found += matches
        known |= {file.stem for file in files}
    if kind == "datasets" and _OPENNEURO_ID.fullmatch(name):
        found.append(_OPENNEURO_TEMPLATE)
    if not found:
        raise BrainProError(
            f"There is no configs/{kind}/{name}{suffixes[0]}. {suggestion(name, known)}"
        )
    return found


def find(project: Path, kind: str, name: str, suffixes: tuple[str, ...] = _YAML_SUFFIXES) -> Path:
    return definitions(project, kind, name, suffixes)[0]


def names(project: Path, kind: str) -> list[str]:
    """Return the names that the project itself defines."""
    files = (project / "configs" / kind).glob("*")
    own = (file for file in files if not file.name.startswith("."))  # not an editor's, or macOS's
    return sorted(file.stem for file in own if file.suffix.lower() in _YAML_SUFFIXES)


def all_names(project: Path, kind: str) -> list[str]:
    found = [*names(project, kind), *names(SHIPPED.parent, kind)]
    return sorted({name.lower() for name in found})


def is_public_dataset(name: str) -> bool:
    """Return whether the name means the same in every project."""
    return name in all_names(SHIPPED.parent, "datasets") or bool(_OPENNEURO_ID.fullmatch(name))


def load[S: Settings](
    schema: type[S], project: Path, kind: str, name: str, named_by: str = ""
) -> S:
    """Read and check a YAML file. `named_by` is the file and the key that ask for it."""
    try:
        chain = [find(project, kind, name)]
    except BrainProError as error:
        raise BrainProError(f"{named_by}: {error}".removeprefix(": ")) from None
    values = _read(project, kind, name, chain)
    return checked(schema, values, ", which extends ".join(map(str, chain)))


def values_of(project: Path, kind: str, name: str) -> dict[str, Any]:
    """Read a YAML file with those that it extends, without checking its settings."""
    return _read(project, kind, name, [find(project, kind, name)])


def lineage(project: Path, kind: str, name: str) -> list[str]:
    """Return the names that a file extends, and last its own."""
    chain = [find(project, kind, name)]
    _read(project, kind, name, chain)
    return [file.stem.lower() for file in reversed(chain)]


def checked[S: Settings](schema: type[S], values: dict[str, Any], origin: str) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise BrainProError("\n  ".join([f"{origin}:", *problems_in(error)])) from None


@lru_cache(256)  # parsing is slow, and a plan reads the same files many times
def _parse(file: Path, content: bytes) -> Any:
    stream = io.BytesIO(content)
    stream.name = str(file)  # for the parser's messages
    # YAML 1.2: `010` is ten, `1e-3` is a number, `no` is text, and a repeated key is an error.
    return YAML(typ="safe", pure=True).load(stream)


def _read(project: Path, kind: str, name: str, chain: list[Path]) -> dict[str, Any]:
    """Read the last file of `chain`, and add to the chain those that it extends."""
    file = chain[-1]
    try:
        content = file.read_bytes()
        if file == _OPENNEURO_TEMPLATE:
            content = content.replace(b"{id}", name.lower().encode())
        values = deepcopy(_parse(file, content))
        if not isinstance(values, dict):
            raise ValueError("expected settings of the form `key: value`")
        values = lower_keys(values)
    except (YAMLError, ValueError) as error:
        raise BrainProError(f"{file} cannot be read as YAML: {error}\n{_QUOTING}") from None
    except OSError as error:
        raise BrainProError(f"{file} cannot be opened: {error.strerror}.") from None
    if "extends" not in values:
        return values
    name = str(values.pop("extends"))
    try:
        parents = [each for each in definitions(project, kind, name) if each not in chain]
    except BrainProError as error:
        raise BrainProError(f"{file}: extends: {error}") from None
    if not parents:
        raise BrainProError(f"{file} extends itself. Give it another name than its parent's.")
    chain.append(parents[0])
    return merged(_inherited(_read(project, kind, name, chain), values), values)


def _inherited(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    """Return the parent's settings, without those that the child's make untrue."""
    if sources := {key for key in _SOURCES if child.get(key)}:
        parent = {key: value for key, value in parent.items() if key not in _SOURCES - sources}
        if "files" in child:
            parent.pop("expect", None)
            parent.pop("hours", None)
    untrue: dict[str, Any] = {"expect": None} if child.keys() & _DECIDES_COUNTS else {}
    if child.keys() & WindowSelection.model_fields.keys() or "dataset" in child:
        untrue["quoted"] = {}
    protocols = parent.get("protocols")
    if untrue and isinstance(protocols, dict):
        for name, protocol in protocols.items():
            if isinstance(protocol, dict):
                protocols[name] = lower_keys(protocol) | untrue
    return parent
