"""A line on standard error that says how far long work has got. Only a terminal gets it."""

import os
import time
from contextlib import AbstractContextManager, nullcontext
from typing import TextIO

QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20


def showing_progress(stream: TextIO) -> AbstractContextManager[None]:
    if not stream.isatty():
        return nullcontext()
    from engine.base.progress import watched

    line = _Line(stream)
    return watched(line.draw, line.wipe)


class _Line:
    """It uses only the carriage return, which every terminal knows."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._started = time.monotonic()
        self._due = self._started + QUIET_SECONDS
        self._width = 0

    def draw(self, done: int, total: int, words: str) -> None:
        now = time.monotonic()
        if now >= self._due:
            self._due = now + _REDRAW_SECONDS
            bar = "#" * (_BAR_WIDTH * done // max(total, 1))
            text = f"{words} [{bar:.<{_BAR_WIDTH}}] {now - self._started:.0f} s, Ctrl+C stops"
            columns = os.get_terminal_size(self._stream.fileno()).columns or 80
            self._write(text[: columns - 1])  # a line that wraps cannot be written over

    def wipe(self) -> None:
        if self._width:
            self._write("")

    def _write(self, text: str) -> None:
        self._stream.write(f"\r{text:<{self._width}}\r")
        self._stream.flush()
        self._width = len(text)
