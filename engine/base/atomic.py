"""Writes a file whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from engine.base.errors import UsageError

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block ends well. `mode` is for a path that is new.

    On Linux it has no name until it is whole, so a killed process leaves nothing. Elsewhere its name says what it is.
    """
    if "\0" in os.fspath(path):
        raise UsageError(f"{os.fspath(path)!r} is not a possible path.")
    try:
        target = Path(os.path.realpath(path))
        if replaces := target.exists():
            if not target.is_file():
                raise UsageError(f"{path} is a folder, a pipe or a device: give the path of a file.")
            target.open("r+b").close()  # replacing would pass over a file's write protection
            mode = stat.S_IMODE(target.stat().st_mode)
        partial = target.with_name(f"{target.name[:50]}.{os.urandom(4).hex()}.partial")
        try:
            nameless = _nameless_file(target.parent, mode)
            with nameless or open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
                if nameless:  # the descriptor makes Python use linkat, which follows the link; its value is unused
                    os.link(_OPEN_FILES / str(file.fileno()), partial, src_dir_fd=file.fileno())
            if replaces:
                partial.chmod(mode)  # whatever the umask
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from error


def _nameless_file(folder: Path, mode: int) -> BinaryIO | None:
    """None where the system or the file system has none."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode), "wb")
    return None
