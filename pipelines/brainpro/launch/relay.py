"""A job's output on its way back: lines of text, some of which carry figures or an error."""

import json
import os
import sys

from brainpro.progress import Callbacks
from brainpro.text import printable

MARK = "brainpro-message "


def say(line: str) -> None:
    # One write, so that the lines of several ranks do not mix.
    os.write(sys.stdout.fileno(), f"{line}\n".encode(errors="replace"))


def message(**content: object) -> str:
    return MARK + json.dumps(content)


class Relay:
    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks
        self.error: str | None = None

    def take(self, raw: bytes) -> None:
        line = raw.decode(errors="replace").rstrip()
        if line.startswith(MARK) and line.endswith("}"):
            content = json.loads(line.removeprefix(MARK))
            self.error = self.error or content.get("error")
            if "figures" in content:
                self._callbacks.observe(content["figures"])
        elif line and not self.error:  # after an error, torchrun only repeats it
            self._callbacks.report(printable(line.expandtabs()))
