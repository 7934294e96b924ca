"""Ending a command quietly on Ctrl-C.

A terminal sends SIGINT to every process of a command, and each Python among them would print a
traceback. So the signal is blocked, which children inherit, and one thread waits for it.
"""

import atexit
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from types import FrameType

_interrupted = threading.Event()
_handled = threading.Lock()  # taken once the main thread has been interrupted


def end_quietly_on_ctrl_c(grace_seconds: float) -> None:
    """Interrupt the main thread as usual, but end this process and its children within the grace.

    Call it before any thread starts. A second Ctrl-C ends them at once.
    """
    if sys.platform == "win32" or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    signal.signal(signal.SIGUSR1, _call_sigint_handler)
    terminal = os.dup(2)

    def wait() -> None:
        signal.sigwait({signal.SIGINT})
        begin_stopping(grace_seconds)
        with suppress(OSError):
            os.write(terminal, b"\nInterrupted.\n")
        threading.Thread(target=_interrupt_main_thread, daemon=True).start()
        signal.sigwait({signal.SIGINT})
        _abort()

    atexit.register(_exit_by_sigint)
    threading.Thread(target=wait, daemon=True).start()


def begin_stopping(grace_seconds: float) -> None:
    """Silence stderr and set a deadline, as interrupted libraries print errors or carry on."""
    _interrupted.set()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    deadline = threading.Timer(grace_seconds, _abort)
    deadline.daemon = True
    deadline.start()


def raise_if_interrupted() -> None:
    """Raise KeyboardInterrupt after Ctrl-C, in case a library has swallowed or replaced it."""
    if _interrupted.is_set():
        raise KeyboardInterrupt from None


def start_resource_tracker() -> None:
    """Start the tracker before joblib does, which would unblock SIGINT for its workers."""
    from multiprocessing import resource_tracker

    if sys.platform != "win32":
        before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _interrupt_main_thread() -> None:
    """Signal until it is handled, since a signal just before a blocking call does not end it."""
    while not _handled.locked():
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
        time.sleep(0.2)


def _call_sigint_handler(_number: int, frame: FrameType | None) -> None:
    """Call the SIGINT handler once, which is Python's or, during a run, Dagster's."""
    if _handled.acquire(blocking=False) and callable(handler := signal.getsignal(signal.SIGINT)):
        handler(signal.SIGINT, frame)


def _signal_children(number: int) -> None:
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.send_signal(number)


def _abort() -> None:
    try:
        _signal_children(signal.SIGKILL)
    finally:
        os._exit(128 + signal.SIGINT)


def _exit_by_sigint() -> None:
    """End by SIGINT after Ctrl-C, since after a mere status a shell goes on with its loop."""
    if not _interrupted.is_set():
        return
    _signal_children(signal.SIGTERM)  # which joblib's resource trackers outlive, to tidy up
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    signal.raise_signal(signal.SIGINT)
