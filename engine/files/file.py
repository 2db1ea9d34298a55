"""A user's file as a name and bytes, so that a reader cannot tell an upload from a path."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from engine.base.errors import UsageError
from engine.base.progress import stage
from engine.files import limits

_CHUNK_BYTES = 2**20
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
_INVISIBLE = re.compile(r"[\ufeff\u200b]|\x1a+\Z")
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = {
    "gb18030": "GBK",
    "big5hkscs": "Big5",
    "cp932": "Shift JIS",
    "cp949": "EUC-KR",
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
}
_TIE = 0.9  # of the best reading's confidence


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
        if not isinstance(self.source, Path):
            return memoryview(self.source)
        if self.size > _CHUNK_BYTES:
            with suppress(OSError):  # with no room on the disk, memory has to do
                return self._mapped_copy(self.source)
        return memoryview(self.read())

    def _mapped_copy(self, path: Path) -> memoryview:
        import mmap
        import tempfile

        with (
            path.open("rb") as stream,
            tempfile.TemporaryFile(prefix="sporescope-") as copy,
            stage("Reading the file", self.size) as advance,
        ):
            while chunk := stream.read(_CHUNK_BYTES):
                copy.write(chunk)
                advance(copy.tell())
            copy.flush()
            return memoryview(mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ))

    def text(self, limit: int, noisy: bool = False) -> str:
        """`noisy` text, such as a log, is Unicode with stray bytes, which are kept as escapes."""
        if not noisy:
            return self.decoded(limit)[0]
        content = self.read(limit)
        return content.decode(json.detect_encoding(content), "backslashreplace")

    def decoded(self, limit: int) -> tuple[str, str | None]:
        """The text, and the name of its code page if it is not Unicode."""
        import chardet

        content = self.read(limit)
        best, *others = chardet.detect_all(
            content,
            ignore_threshold=True,
            max_bytes=limit,
            compat_names=False,
            include_encodings=[*_UNICODE, *_CODE_PAGES],
            no_match_encoding=None,
        )
        encoding = best["encoding"] or "utf-8"
        unclear = UsageError(f"The encoding of {self.name} cannot be told: if it is text, save it again as UTF-8.")
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            raise unclear from None
        if _CONTROL_CHARACTER.search(text):
            raise UsageError(f"{self.name} holds binary data where text is needed.")
        rivals = (other["encoding"] for other in others if other["confidence"] > _TIE * best["confidence"])
        if encoding in _CODE_PAGES and any(rival and content.decode(rival, "replace") != text for rival in rivals):
            raise unclear
        return _INVISIBLE.sub("", text), _CODE_PAGES.get(encoding)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
