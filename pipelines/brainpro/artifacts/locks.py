"""Which runs are alive. Each holds a lock, which the system releases however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from brainpro.artifacts import Workspace
from brainpro.errors import BrainProError


def _runs(workspace: Workspace) -> Path:
    return workspace.home / "locks" / "runs"


def is_held(file: Path) -> bool:
    if not file.exists():
        return False
    try:
        with FileLock(file, blocking=False):
            return False
    except Timeout:
        return True


def is_running(workspace: Workspace, run: str) -> bool:
    return is_held(_runs(workspace) / run)


@contextmanager
def running(workspace: Workspace, run: str) -> Iterator[None]:
    lock = FileLock(file := _runs(workspace) / run)
    with workspace.lock("clean", "freeing space"):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        file.unlink(missing_ok=True)


@contextmanager
def alone(workspace: Workspace) -> Iterator[None]:
    """Raise if a run is alive, and make any run that starts meanwhile wait."""
    with workspace.lock("clean", "freeing space"):
        if any(map(is_held, _runs(workspace).glob("*"))):
            raise BrainProError(f"A run is at work in {workspace.home}. Try again when it ends.")
        yield
