"""Running a parser written in C where its crash ends nothing else."""

import errno
import faulthandler
import mmap
import os
import pickle
import signal
import tempfile
import warnings
from collections.abc import Callable
from typing import IO, Any

from brainpro.errors import SetAsideError


def isolated[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call a function in a forked copy of this process, and return or raise what it does.

    A copy starts in milliseconds. It has none of our threads, so it must not use polars or torch.
    """
    if not hasattr(os, "fork"):
        return function(*arguments)
    with tempfile.TemporaryFile() as outcome, tempfile.TemporaryFile() as arrays:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            _answer(lambda: function(*arguments), outcome, arrays)
        try:
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        except BaseException:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            raise
        outcome.seek(0)
        if code in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(code, os.strerror(code))
        if code:
            raise SetAsideError(
                "unreadable",
                f"its parser crashed ({signal.strsignal(-code) if code < 0 else 'gave up'}), so it "
                "is damaged or too large for this machine. Copy or export it again.",
            )
        content, sizes = pickle.load(outcome)
        # Mapped, as a recording may have gigabytes.
        rest = memoryview(
            mmap.mmap(arrays.fileno(), 0, access=mmap.ACCESS_COPY) if any(sizes) else bytearray()
        )
    buffers = []
    for size in sizes:
        buffers.append(rest[:size])
        rest = rest[size + -size % 64 :]
    result, error, cause = pickle.loads(content, buffers=buffers)
    if error:
        raise error from cause
    return result


def _answer(call: Callable[[], Any], outcome: IO[bytes], arrays: IO[bytes]) -> None:
    """Make the call, write its outcome, and end this process."""
    code = 1
    try:
        import resource

        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the recording
        buffers: list[pickle.PickleBuffer] = []
        try:
            content = pickle.dumps((call(), None, None), 5, buffer_callback=buffers.append)
            for each in buffers:
                arrays.write(each.raw())
                arrays.write(bytes(-arrays.tell() % 64))
            arrays.flush()
        except Exception as error:
            content, buffers = pickle.dumps((None, error, error.__cause__)), []
        pickle.dump((content, [each.raw().nbytes for each in buffers]), outcome)
        outcome.flush()
        code = 0
    except OSError as error:
        code = error.errno or 1
    finally:
        os._exit(code)
