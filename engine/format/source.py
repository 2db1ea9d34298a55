"""Where a model's bytes come from.

A file is never mapped, and is open only while it is read: a converter may overwrite it at any time, which would crash a
process that has it mapped, or fail on Windows. Each read checks that the file is still the one that was opened.
"""

import itertools
import mmap
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.base.errors import ModelFileError
from engine.base.memory import Owner
from engine.format.stamp import Stamp

_serials = itertools.count()
_left_open: ContextVar["dict[Source, FileIO] | None"] = ContextVar("left_open", default=None)


class FileChanged(ModelFileError):
    """The file was overwritten, cut or removed after it was opened."""


def _open_at_once(path: str | os.PathLike[str], flags: int) -> int:
    """Opening a pipe would otherwise wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


@contextmanager
def reading_often() -> Iterator[None]:
    """Within this, the first file that is read stays open. Opening it takes longer than reading a bias."""
    files: dict[Source, FileIO] = {}
    token = _left_open.set(files)
    try:
        yield
    finally:
        _left_open.reset(token)
        for file in files.values():
            file.close()


class Source(Owner):
    def __init__(self, origin: Path | bytes | mmap.mmap, name: str | None = None) -> None:
        self.serial = next(_serials)
        self.content = None if isinstance(origin, Path) else origin
        self.path = origin.absolute() if isinstance(origin, Path) else None
        self.starts_read: set[int] = set()
        self.given = str(origin) if isinstance(origin, Path) else name  # what the user calls it
        if not isinstance(origin, Path):
            self.name = name or "The file"
            self.size = len(origin)
            return
        self.name = name or origin.name
        try:
            status = origin.stat()
            if not stat.S_ISREG(status.st_mode):
                what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
                raise ModelFileError(f"{origin} is {what}: give the path of a file.")
            with FileIO(origin, opener=_open_at_once) as file:
                self._stamp = Stamp.of(file)
        except OSError as error:
            raise ModelFileError(f"{origin} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise ModelFileError(f"{str(origin)!r} is not a possible path.") from error
        self.size = self._stamp.size

    def detach(self) -> None:
        """Go on from a private copy, since the file is about to be replaced."""
        import shutil
        import tempfile

        with self.opened() as file, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            self.content = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
        self.path = None

    def watch_every_byte(self) -> None:
        """For a model that stays open: reads the file once, so that only new contents ever count as a change."""
        if self.path is not None and not self._stamp.whole:
            with self.opened() as file:
                stamp = Stamp.of(file, whole=True)
            self._stamp = stamp

    @cached_property
    def checksum(self) -> int:
        """The CRC-32 of the whole file, as it was when it was opened."""
        if self.content is not None:
            return zlib.crc32(self.content)
        self.watch_every_byte()
        return self._stamp.checksum

    def changed(self) -> bool:
        if self.path is None:
            return False
        try:
            with self.opened():
                return False
        except FileChanged:
            return True

    @contextmanager
    def opened(self) -> Iterator[FileIO]:
        """The file, for reads that are refused afterwards if it has changed."""
        with self._open() as file:
            try:
                yield file
            finally:
                self._require_unchanged(file)

    def _open(self) -> FileIO:
        assert self.path
        try:
            return FileIO(self.path, opener=_open_at_once)
        except OSError as error:
            raise self._stale() from error

    def _require_unchanged(self, file: FileIO) -> None:
        stamp = self._stamp.renewed(file)
        if stamp is None:
            raise self._stale()
        self._stamp = stamp

    def _stale(self) -> FileChanged:
        return FileChanged(f"{self.name} has changed on disk since it was opened: open it again.")

    def read(self, start: int, size: int) -> np.ndarray:
        if self.content is not None:
            return np.frombuffer(self.content, np.uint8, size, start)
        self.starts_read.add(start)
        array = np.empty(size, np.uint8)
        files = _left_open.get()
        if files is None or self is not next(iter(files), self):
            with self.opened() as file:
                self.fill(file, start, array.data)
            return array
        file = files.get(self) or files.setdefault(self, self._open())
        try:
            self.fill(file, start, array.data)
        finally:
            self._require_unchanged(file)
        return array

    def fill(self, file: FileIO, start: int, target: memoryview) -> None:
        file.seek(start)
        while target and (count := file.readinto(target)):
            target = target[count:]


class Blob(NamedTuple):
    """A range of bytes that is read only when it is needed."""

    source: Source
    start: int
    size: int
    at_hand: bytes | None = None  # a short blob is read along with the table that holds it

    @classmethod
    def of(cls, content: bytes) -> "Blob":
        return cls(Source(content), 0, len(content), content)

    @property
    def key(self) -> tuple[int, int, int]:
        return self.source.serial, self.start, self.size

    @property
    def is_unread(self) -> bool:
        """Whether it lies in a file, and has not been read from there yet."""
        return self.source.content is None and self.start not in self.source.starts_read

    def read_rows(self, rows: Iterable[int], row_bytes: int) -> np.ndarray:
        """With zeros, which take no memory, in place of the other rows."""
        self.source.starts_read.add(self.start)
        content = memoryview(mmap.mmap(-1, self.size, access=mmap.ACCESS_COPY))
        with self.source.opened() as file:
            for row in rows:
                self.source.fill(file, self.start + row * row_bytes, content[row * row_bytes :][:row_bytes])
        return np.frombuffer(content, np.uint8)

    def read(self) -> np.ndarray:
        return self.source.read(self.start, self.size) if self.at_hand is None else np.frombuffer(self.at_hand, "u1")
