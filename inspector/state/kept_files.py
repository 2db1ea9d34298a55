"""Keeps each visitor's small JSON files in the user's state folder, so that they outlive the server."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from engine.base.atomic import replacing
from engine.base.errors import UsageError


class _Quota(NamedTuple):
    files: int
    size: int


PER_VISITOR = _Quota(100, 2**26)
IN_ALL = _Quota(10_000, 2**29)


def _folder() -> Path:
    return Path(os.environ.get("SPORESCOPE_STATE") or user_state_path("sporescope", appauthor=False)) / "edits"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class KeptFiles:
    """One visitor's, by name. A file's path gives away neither the visitor's secret nor the name."""

    def __init__(self, secret: str) -> None:
        self._secret = secret
        self._pattern = f"{_digest(secret)}-*.json"

    def _path(self, name: str) -> Path:
        return _folder() / self._pattern.replace("*", _digest(f"{self._secret} {name}"))

    @property
    def empty(self) -> bool:
        return not any(_folder().glob(self._pattern))

    def find(self, name: str) -> Path | None:
        """The file, which then counts as recently used."""
        path = self._path(name)
        if not path.is_file():
            return None
        with suppress(OSError):
            path.touch()
        return path

    def write(self, name: str, content: bytes | None) -> None:
        """None deletes the file."""
        path = self._path(name)
        try:
            if content is None:
                path.unlink(missing_ok=True)
                return
            before = path.stat().st_size if path.exists() else 0
            path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.parent.mkdir(0o700, exist_ok=True)
            with replacing(path, mode=0o600) as file:
                file.write(content)
            if len(content).bit_length() > before.bit_length() or len(content) > 2**12:
                _trim(self._pattern, PER_VISITOR)
                _trim("*.json", IN_ALL)
        except OSError as error:
            raise UsageError(f"The state folder cannot be written: {error.strerror}.") from error


def _trim(pattern: str, quota: _Quota) -> None:
    """Delete the least recently used files that are over the quota."""
    found = []
    for path in _folder().glob(pattern):
        with suppress(FileNotFoundError):  # another server may be trimming too
            found.append((path.stat(), path))
    size = 0
    for place, (status, path) in enumerate(sorted(found, key=lambda entry: -entry[0].st_mtime_ns)):
        size += status.st_size
        if place >= quota.files or size > quota.size:
            path.unlink(missing_ok=True)
