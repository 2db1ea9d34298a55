"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from engine.base.errors import UsageError


@contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block ends well. `mode` is for a path that is new."""
    if "\0" in os.fspath(path):
        raise UsageError(f"{os.fspath(path)!r} is not a possible path.")
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise UsageError(f"{path} is a folder, a pipe or a device: give the path of a file.")
        temporary = target.with_name(f".{os.urandom(8).hex()}.saving")
        try:
            with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if target.exists():
                    target.open("r+b").close()  # replacing would pass over a file's write protection
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from error
