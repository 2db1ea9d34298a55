"""How a command ends: its exit status, and what a signal or a failing stream does to it."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from types import FrameType, TracebackType

FINE = 0
FAULTY = 1  # the model has errors, or diverges
UNUSABLE = 2  # a file, an argument or a setting
CRASHED = 3
CLOSED_PIPE = 141  # what a shell reports of a program that SIGPIPE ended

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """A signal first unwinds the command, which removes its unfinished files, and then ends the process."""
    _prepare_streams()
    sys.excepthook = _crash
    # Only the main thread may set handlers, and a signal that is ignored, as under nohup, stays so.
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    before = {n: signal.signal(n, _unwind) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    except _Signalled as signalled:
        # Dying of the signal, unlike an exit status, also stops the shell script that runs us.
        signal.signal(signalled.number, signal.SIG_DFL)
        signal.raise_signal(signalled.number)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        with suppress(OSError):
            flush_streams()


def flush_streams() -> None:
    """Raises if output was lost. The rest is then discarded, or Python would fail on it again as it exits."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115, PTH123
        elif isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _unwind(number: int, frame: FrameType | None) -> None:
    for other in _SIGNALS:  # a second one must not cut the clean-up short
        signal.signal(other, signal.SIG_IGN)
    # Nor may a pipe that nobody reads hold it up.
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise _Signalled(number)


def _crash(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    """Python's own status for an uncaught exception is 1, which here would blame the model."""
    sys.__excepthook__(kind, error, traceback)
    sys.exit(CRASHED)
