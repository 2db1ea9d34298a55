"""Files on their way to and from the browser.

They lie in temporary files that have no name, so the system takes them back however the server ends.
"""

import mmap
import secrets
import tempfile
import threading
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import IO, Any, NamedTuple

from cachetools import TTLCache

from engine.base.errors import UsageError
from engine.files.file import File

_MOST_WAITING, _WAITING_SECONDS = 64, 600


class Download(NamedTuple):
    """What an action returns to hand the user a file. It is written whole before any of it is sent."""

    name: str
    write: Callable[[IO[bytes]], Any]
    remark: str = ""  # what the file lacks, if anything

    @classmethod
    def of(cls, name: str, content: bytes, remark: str = "") -> "Download":
        return cls(name, lambda out: out.write(content), remark)


class Upload(NamedTuple):
    """One of the files that were sent together, and lie one after another in `batch`."""

    name: str
    batch: mmap.mmap | bytes
    start: int
    size: int

    def read(self) -> File:
        """It takes no memory until its parts are used."""
        return File(self.name, memoryview(self.batch)[self.start : self.start + self.size])


class Waiting(NamedTuple):
    file: IO[bytes]
    name: str = ""


def nameless_file() -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="sporescope-")


class Transfers:
    """One tab's files by their tokens, until they are collected. The server's routes use it from another thread."""

    def __init__(self) -> None:
        self._waiting: TTLCache[str, Waiting] = TTLCache(_MOST_WAITING, _WAITING_SECONDS)
        self._lock = threading.Lock()

    def __contains__(self, token: str) -> bool:
        with self._lock:
            self._waiting.expire()  # which gives back the disk space of files that nobody collected
            return token in self._waiting

    def put(self, file: IO[bytes], name: str = "") -> str:
        file.flush()
        token = secrets.token_hex(16)
        with self._lock:
            self._waiting[token] = Waiting(file, name)
        return token

    def take(self, token: str) -> Waiting | None:
        with self._lock:
            return self._waiting.pop(token, None)

    def offer(self, download: Download) -> str:
        file = nameless_file()
        try:
            download.write(file)
            return self.put(file, download.name)
        except BaseException:
            file.close()
            raise

    def uploaded(self, token: str, files: Sequence[tuple[str, int]]) -> list[Upload]:
        """The files of one upload, given their names and sizes."""
        waiting, sizes = self.take(token), [size for _, size in files]
        if waiting is None:
            raise UsageError("The upload is no longer on the server: choose the file again.")
        with waiting.file as file:
            if file.tell() != sum(sizes):
                raise UsageError("The file changed while it was being uploaded: choose it again.")
            batch = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""
        return [Upload(name, batch, start, size) for (name, size), start in zip(files, accumulate(sizes, initial=0))]
