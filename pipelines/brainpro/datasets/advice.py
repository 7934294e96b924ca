"""A reader's advice, reworded for someone who has no dataset's YAML to edit."""

import re

from brainpro.config.reading import Reading

# The settings that the commands take as options.
OPTIONS = {"headset", "cap", "unit", "scale", "mains", "trigger", "channels", "sfreq", "key"}
OPTIONS |= {"stream", "events", "step"}
_ONLY_FOR_A_DATASET = re.compile(
    r"(\. List|, so list) (the file|it) under `exclude`|, or `exclude` it"
    r"|, under `overrides` if [^,.]*| In a dataset's YAML,[^.]*\.|,? in the dataset's YAML"
    r"|, or with `stream`|, as in \{[^}]*: Fp1\}"
)
_SETTING = re.compile(r"`(?:--)?(?P<name>\w+)(?::? (?P<value>[^`]+))?`")


def for_options(text: str) -> str:
    """Name each setting as an option of the command line, where it has one."""
    text = _without_yaml(text)
    named = dict.fromkeys(found["name"] for found in _SETTING.finditer(text))
    text = _SETTING.sub(
        lambda m: (
            f"`--{m['name']} {m['value'] or ''}".strip() + "`" if m["name"] in OPTIONS else m[0]
        ),
        text,
    )
    if others := [name for name in named if name in Reading.model_fields and name not in OPTIONS]:
        text += f" `{others[0]}` has no option: `brainpro add` makes a dataset that can set it."
    return text


def for_keywords(text: str) -> str:
    """Name each setting as a keyword argument."""

    def keyword(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if name not in Reading.model_fields:
            return found[0]
        if not value:
            return f"`{name}`"
        return f"`{name}=" + re.sub(r"(?<![\w.])[A-Za-z][\w-]*", r'"\g<0>"', value) + "`"

    return _SETTING.sub(keyword, _without_yaml(text))


def _without_yaml(text: str) -> str:
    return _ONLY_FOR_A_DATASET.sub("", text).replace("In the dataset's YAML, name", "Name")
