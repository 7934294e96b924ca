"""Advice that names a dataset's settings, reworded for someone who has no YAML file to edit."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from brainpro.config.reading import Reading
from brainpro.errors import BrainProError

# The settings that the commands take as options. Only `add` and `train` take those of a folder.
OPTIONS = {"headset", "cap", "unit", "scale", "mains", "trigger", "channels", "sfreq", "key"}
OPTIONS |= {"stream", "events", "step"}
FOLDER_OPTIONS = {"files", "table", "exclude", "ids_per", "compound_ids"}
_ONLY_FOR_A_DATASET = re.compile(
    r"(\. List|, so list) (the file|it) under `exclude`|, or `exclude` it"
    r"|, under `overrides` if [^,.]*| In a dataset's YAML,[^.]*\.|,? in the dataset's YAML"
    r"|, or with `stream`|, as in \{[^}]*: Fp1\}"
)
_SETTING = re.compile(r"`(?:--)?(?P<name>\w+)(?::? (?P<value>[^`]+))?`")


def as_options(settings: Mapping[str, Any]) -> str:
    """Return settings as options of the command line, quoted for a shell."""
    words = []
    for key, value in settings.items():
        for each in value if isinstance(value, list) else [value]:
            words += [f"--{key.replace('_', '-')}", *([] if each is True else [each])]
    return shlex.join(words)


def for_options(text: str) -> str:
    """Name each setting as an option of the command line, where it has one."""
    text = _without_yaml(text)
    named = (found["name"] for found in _SETTING.finditer(text))
    if others := [name for name in named if name in Reading.model_fields and name not in OPTIONS]:
        text += f" `{others[0]}` has no option: `brainpro add` makes a dataset that can set it."
    return _SETTING.sub(_as_option, text)


def for_keywords(text: str) -> str:
    """Name each setting as a keyword argument."""
    return _SETTING.sub(_as_keyword, _without_yaml(text))


@contextmanager
def errors_name_options() -> Iterator[None]:
    """Reword errors for `add` and `train`, which take a folder's settings as options too."""
    try:
        yield
    except BrainProError as error:
        # The folder's come first, since `for_options` drops the advice to `exclude` a file.
        raise BrainProError(for_options(_SETTING.sub(_as_folder_option, str(error)))) from None


def _as_option(found: re.Match[str]) -> str:
    name, value = found.groups()
    return f"`--{name} {value or ''}".strip() + "`" if name in OPTIONS else found[0]


def _as_folder_option(found: re.Match[str]) -> str:
    name, value = found.groups()
    if name not in FOLDER_OPTIONS:
        return found[0]
    return as_options({name: True if value in (None, "true") else value})


def _as_keyword(found: re.Match[str]) -> str:
    name, value = found.groups()
    if name not in Reading.model_fields:
        return found[0]
    if not value:
        return f"`{name}`"
    return f"`{name}=" + re.sub(r"(?<![\w.])[A-Za-z][\w-]*", r'"\g<0>"', value) + "`"


def _without_yaml(text: str) -> str:
    return _ONLY_FOR_A_DATASET.sub("", text).replace("In the dataset's YAML, name", "Name")
