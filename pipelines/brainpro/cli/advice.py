"""A dataset's settings as options, for those who have no YAML file yet."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from brainpro.datasets.advice import for_options
from brainpro.errors import BrainProError

_SETTING = re.compile(r"`(files|table|exclude|ids_per|compound_ids)(?:: ([^`]+))?`")


def as_options(settings: Mapping[str, Any]) -> str:
    """Ready for a shell."""
    words = []
    for key, value in settings.items():
        for each in value if isinstance(value, list) else [value]:
            words += [f"--{key.replace('_', '-')}", *([] if each is True else [each])]
    return shlex.join(words)


@contextmanager
def errors_name_options() -> Iterator[None]:
    def option(found: re.Match[str]) -> str:
        return as_options({found[1]: True if found[2] in (None, "true") else found[2]})

    try:
        yield
    except BrainProError as error:
        raise BrainProError(for_options(_SETTING.sub(option, str(error)))) from None
