"""How a training loop talks to whoever started it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from brainpro.artifacts import Log

Observe = Callable[[Mapping[str, float]], None]  # receives each epoch's figures


def ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Callbacks:
    report: Log = ignore
    observe: Observe = ignore
    warned: Callable[[], bool] = bool  # that the job's time is nearly up; by default never


class PausedError(Exception):
    """The run has saved itself after a warning, and goes on when it is started again."""
