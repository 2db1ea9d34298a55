"""Where a model's bytes come from.

A file is neither mapped nor held open: a converter may overwrite it at any time, which would crash a process that has
it mapped, or fail on Windows. Each read checks that the file is still the one that was opened.
"""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.errors import ModelFileError

_serials = itertools.count()


class FileChanged(ModelFileError):
    """The file was overwritten, cut or removed after it was opened."""


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ino


class Source:
    def __init__(self, origin: Path | bytes) -> None:
        self.serial = next(_serials)
        self.content = origin if isinstance(origin, bytes) else None
        self.path = None if isinstance(origin, bytes) else origin.absolute()
        if isinstance(origin, bytes):
            self.name, self.size = "The file", len(origin)
            return
        self.name = origin.name
        try:
            with origin.open("rb") as file:
                self._stamp = _stamp(os.fstat(file.fileno()))
        except OSError as error:
            raise ModelFileError(f"{origin} cannot be read: {error.strerror}.") from error
        self.size = self._stamp[0]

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
            file = FileIO(self.path)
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
            read_into(file, start, array.data)
        return array


def read_into(file: FileIO, start: int, target: memoryview) -> None:
    file.seek(start)
    while target and (count := file.readinto(target)):
        target = target[count:]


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
