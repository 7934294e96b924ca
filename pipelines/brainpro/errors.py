"""The error that is shown to users without a traceback."""

import errno
import os
from collections.abc import Iterable


class BrainProError(Exception):
    """Something that the user can put right. The message says what, and how."""


class SetAsideError(BrainProError):
    """One recording cannot be used, and the others can.

    `reason` is a heading of the ledger, and `detail` gives the cause and the fix. Both reach
    reports, so they never quote a header, where names and dates are.
    """

    def __init__(self, reason: str, detail: str, seconds: float | None = None) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail, self.seconds = reason, detail, seconds

    def __str__(self) -> str:
        return self.detail


class RunFailedError(SetAsideError):
    """One model could not be trained or tested on one fold. The table does without, and says so."""

    def __init__(self, detail: str) -> None:
        super().__init__("failed", detail)
        self.args = (detail,)  # from which it is rebuilt after leaving a worker


class NoSpaceError(OSError):
    """No fault of a recording or a model, so it stops the stage and sets nothing aside."""


def is_out_of_space(error: Exception) -> bool:
    """By its words, since the libraries that are written in Rust raise errors of their own."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def abbreviate(items: Iterable[object], separator: str = ", ", most: int = 10) -> str:
    """A list that is short enough for a message."""
    words = [str(item) for item in items]
    rest = [f"and {len(words) - most} more"] if len(words) > most else []
    return separator.join(words[:most] + rest)
