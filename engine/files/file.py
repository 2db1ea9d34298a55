"""A user's file as a name and bytes, so that a reader cannot tell an upload from a path."""

import json
import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from engine.base.errors import UsageError
from engine.files import limits

_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19]")


class File(NamedTuple):
    name: str
    content: bytes

    def __repr__(self) -> str:
        return f"<File {self.name}: {len(self.content):,} bytes>"

    @staticmethod
    def at(path: str | os.PathLike[str]) -> "File":
        path = Path(path)
        try:
            if path.exists() and not path.is_file():
                raise UsageError(f"{path} is {'a folder, ' * path.is_dir()}not a plain file.")
            limits.require_within(path.name, path.stat().st_size, limits.FILE_BYTES)
            return File(path.name, path.read_bytes())
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from error

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def text(self, limit: int, noisy: bool = False) -> str:
        """`noisy` text, such as a log from a serial line, may hold control characters."""
        limits.require_within(self.name, len(self.content), limit)
        try:
            text = self.content.decode(json.detect_encoding(self.content))
        except UnicodeDecodeError as error:
            raise UsageError(
                f"{self.name} is not UTF-8 or UTF-16 text at byte {error.start:,}: "
                "if it is text in another encoding, such as GBK or Windows-1252, save it again as UTF-8."
            ) from error
        if not noisy and _NOT_TEXT.search(text):
            raise UsageError(f"{self.name} holds binary data where text is needed.")
        return text
