"""The error that is shown to users without a traceback."""

import errno
import os
from collections.abc import Iterable


class BrainProError(Exception):
    """An error that the user can put right. Its message says what is wrong, and how to mend it."""


class SetAsideError(BrainProError):
    """An error that makes one recording unusable, and leaves the others alone.

    `reason` is a heading of the ledger, and `detail` gives the cause and the fix. Both reach
    reports, so they never quote a header, where names and dates are.
    """

    def __init__(self, reason: str, detail: str, seconds: float | None = None) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail, self.seconds = reason, detail, seconds

    def __str__(self) -> str:
        return self.detail


class RunFailedError(SetAsideError):
    """The failure of one model on one fold. The table does without it, and says so."""

    def __init__(self, detail: str) -> None:
        super().__init__("failed", detail)
        self.args = (detail,)  # from which it is rebuilt after leaving a worker


class NoSpaceError(OSError):
    """A full disk, which stops the stage and sets no recording or model aside."""


def is_out_of_space(error: Exception) -> bool:
    """Tell a full disk by the message, since libraries in Rust raise errors of their own."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def abbreviate(items: Iterable[object], separator: str = ", ", most: int = 10) -> str:
    """Join the first `most` items for a message, and count the rest."""
    words = [str(item) for item in items]
    rest = [f"and {len(words) - most} more"] if len(words) > most else []
    return separator.join(words[:most] + rest)
