"""The error that is shown to users without a traceback."""

from collections.abc import Iterable


class BrainProError(Exception):
    """Something that the user can put right. The message says what, and how."""


def some(items: Iterable[object], separator: str = ", ", most: int = 10) -> str:
    """A list that is short enough for a message."""
    words = [str(item) for item in items]
    rest = [f"and {len(words) - most} more"] if len(words) > most else []
    return separator.join(words[:most] + rest)
