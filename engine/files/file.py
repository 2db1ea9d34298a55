"""A user's file as a name and bytes, so that a reader cannot tell an upload from a path."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.base.memory import set_aside
from engine.files import limits

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
_INVISIBLE = re.compile(r"[\ufeff\u200b]|\x1a+\Z")
_WIDE_UTF8 = re.compile(rb"[\xe0-\xef][\x80-\xbf]{2}")


class File(NamedTuple):
    name: str
    source: bytes | memoryview | Path  # a path is read only after its size has passed the reader's limit

    def __repr__(self) -> str:
        return f"<File {self.name}>"

    @staticmethod
    def at(path: str | os.PathLike[str]) -> "File":
        path = Path(path)
        with _reading(path):
            limits.require_within(path.name, path.stat().st_size, limits.FILE_BYTES)
            if not path.is_file():
                raise UsageError(f"{path} is a folder." if path.is_dir() else f"{path} is not a plain file.")
        return File(path.name, path)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def size(self) -> int:
        if not isinstance(self.source, Path):
            return len(self.source)
        with _reading(self.source):
            return self.source.stat().st_size

    def head(self, count: int) -> bytes:
        """The first `count` bytes."""
        if not isinstance(self.source, Path):
            return bytes(self.source[:count])
        with _reading(self.source), self.source.open("rb") as stream:
            return stream.read(count)

    def read(self, limit: int = limits.FILE_BYTES) -> bytes:
        size = self.size
        limits.require_within(self.name, size, limit)
        return self.head(size)

    def view(self) -> memoryview:
        """All of it, to be kept. That of an upload stays in its nameless file, and another is moved to one."""
        limits.require_within(self.name, self.size, limits.FILE_BYTES)
        if isinstance(self.source, Path):
            return set_aside({self.name: np.frombuffer(self.read(), np.uint8)})[self.name].data
        return memoryview(self.source)

    def text(self, limit: int, noisy: bool = False) -> str:
        """UTF-8, UTF-16 or GB18030, which includes GBK. `noisy` text, such as a log, may also hold stray bytes."""
        from charset_normalizer import from_bytes

        content = self.read(limit)
        unicode = json.detect_encoding(content).removesuffix("-sig")
        if noisy and unicode == "utf-8" and _is_mostly_utf8(content):
            return content.decode("utf-8-sig", "backslashreplace")
        # Tables of numbers look like noise to the library, so whatever decodes counts, and Unicode comes first.
        readings = from_bytes(content, cp_isolation=[unicode, "gb18030"], threshold=float("inf"))
        reading = min(readings, key=lambda reading: reading.encoding == "gb18030", default=None)
        if noisy:
            likeliest = "gb18030" if unicode == "utf-8" else unicode
            return content.decode(likeliest, "backslashreplace") if reading is None else str(reading)
        if reading is None:
            raise UsageError(f"{self.name} is not UTF-8, UTF-16 or GBK text: if it is text, save it again as UTF-8.")
        if _CONTROL_CHARACTER.search(str(reading)):
            raise UsageError(f"{self.name} holds binary data where text is needed.")
        return _INVISIBLE.sub("", str(reading))


def _is_mostly_utf8(content: bytes) -> bool:
    """GB18030 decodes almost any bytes, so a character that logcat has cut must not decide for it."""
    stray = len(content) - len(content.decode("utf-8", "ignore").encode())
    return len(content) - len(_WIDE_UTF8.sub(b"", content)) > stray


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
