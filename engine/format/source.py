"""Where a model's bytes come from.

A file is neither mapped nor held open: a converter may overwrite it at any time, which would crash a process that has
it mapped, or fail on Windows. Each read checks that the file is still the one that was opened.
"""

import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.base.errors import ModelFileError

_serials = itertools.count()


class FileChanged(ModelFileError):
    """The file was overwritten, cut or removed after it was opened."""


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    # A copy can keep the time of modification, but not that of change, which Windows does not have.
    return status.st_size, status.st_mtime_ns, status.st_ino, 0 if os.name == "nt" else status.st_ctime_ns


def _open_at_once(path: str | os.PathLike[str], flags: int) -> int:
    """Opening a pipe would otherwise wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


class Source:
    def __init__(self, origin: Path | bytes, name: str | None = None) -> None:
        self.serial = next(_serials)
        self.content = origin if isinstance(origin, bytes) else None
        self.path = None if isinstance(origin, bytes) else origin.absolute()
        self.given = name if isinstance(origin, bytes) else str(origin)  # what the user calls it
        self._shift, self._displaced = 0, list[tuple[int, bytes]]()
        if isinstance(origin, bytes):
            self.name, self.size = name or "The file", len(origin)
            return
        self.name = name or origin.name
        try:
            status = origin.stat()
            if not stat.S_ISREG(status.st_mode):
                what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
                raise ModelFileError(f"{origin} is {what}: give the path of a file.")
            FileIO(origin, opener=_open_at_once).close()
        except OSError as error:
            raise ModelFileError(f"{origin} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise ModelFileError(f"{str(origin)!r} is not a possible path.") from error
        self._stamp, self.size = _stamp(status), status.st_size

    def follow_save(self, status: os.stat_result, shift: int, displaced: list[tuple[int, bytes]]) -> None:
        """Go on giving the old bytes from the file that a save has put in their place, where they lie `shift` later."""
        self._stamp, self._shift, self._displaced = _stamp(status), shift, displaced

    def changed(self) -> bool:
        try:
            return self.path is not None and _stamp(self.path.stat()) != self._stamp
        except OSError:
            return True

    @contextmanager
    def opened(self) -> Iterator[FileIO]:
        """The file, for reads that are refused afterwards if it has changed."""
        assert self.path
        stale = FileChanged(f"{self.name} has changed on disk since it was opened: open it again.")
        try:
            file = FileIO(self.path, opener=_open_at_once)
        except OSError as error:
            raise stale from error
        with file:
            try:
                yield file
            finally:
                if _stamp(os.fstat(file.fileno())) != self._stamp:
                    raise stale

    def read(self, start: int, size: int) -> np.ndarray:
        if self.content is not None:
            return np.frombuffer(self.content, np.uint8, size, start)
        array = np.empty(size, np.uint8)
        with self.opened() as file:
            self.fill(file, start, array.data)
        return array

    def fill(self, file: FileIO, start: int, target: memoryview) -> None:
        rest = target[max(-self._shift - start, 0) :]
        file.seek(max(start + self._shift, 0))
        while rest and (count := file.readinto(rest)):
            rest = rest[count:]
        overlay(target, start, self._displaced)


def overlay(target: memoryview, start: int, runs: Iterable[tuple[int, bytes]]) -> None:
    """Write runs of a file's bytes, each with its position, over the part of the file that begins at `start`."""
    for at, content in runs:
        first, last = max(at, start), min(at + len(content), start + len(target))
        if first < last:
            target[first - start : last - start] = content[first - at : last - at]


class Blob(NamedTuple):
    """A run of bytes that is read only when it is needed."""

    source: Source
    start: int
    size: int
    at_hand: bytes | None = None  # short runs are taken while the tables around them are read

    @classmethod
    def of(cls, content: bytes) -> "Blob":
        return cls(Source(content), 0, len(content), content)

    @property
    def key(self) -> tuple[int, int, int]:
        return self.source.serial, self.start, self.size

    def read(self) -> np.ndarray:
        return self.source.read(self.start, self.size) if self.at_hand is None else np.frombuffer(self.at_hand, "u1")
