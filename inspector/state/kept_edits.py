"""Keeps each visitor's lists of edits in the user's state folder, so that they outlive the server."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from engine.base.atomic import replacing
from engine.base.errors import UsageError
from engine.model.model import Model


class _Quota(NamedTuple):
    lists: int
    size: int


PER_VISITOR = _Quota(100, 2**26)
IN_ALL = _Quota(10_000, 2**29)


def _folder() -> Path:
    return Path(os.environ.get("SPORESCOPE_STATE") or user_state_path("sporescope", appauthor=False)) / "edits"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class KeptEdits:
    """One visitor's. A file's name gives away neither the visitor's secret nor the model."""

    def __init__(self, secret: str) -> None:
        self._secret = secret

    def _path(self, model: Model) -> Path | None:
        source = model.source
        if source is None:
            return None
        return _folder() / f"{_digest(self._secret)}-{_digest(f'{self._secret} {source.size} {source.checksum}')}.json"

    def restored(self, model: Model) -> Model:
        """With the edits that were kept for this very file."""
        if not any(_folder().glob(f"{_digest(self._secret)}-*.json")):  # an upload is then not read for its checksum
            return model
        path = self._path(model)
        if path is None or not path.is_file():
            return model
        from engine.files.edits.listing import load_edits

        with suppress(OSError):
            path.touch()
        return model.apply(load_edits(path))

    def keep(self, model: Model) -> None:
        from engine.files.edits.listing import edits_json

        path = self._path(model)
        if path is None:
            return
        try:
            if not model.edits:
                path.unlink(missing_ok=True)
                return
            content, before = edits_json(model.edits), path.stat().st_size if path.exists() else 0
            path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.parent.mkdir(0o700, exist_ok=True)
            with replacing(path, mode=0o600) as file:
                file.write(content)
            if len(content).bit_length() > before.bit_length() or len(content) > 2**12:
                _trim(f"{_digest(self._secret)}-*.json", PER_VISITOR)
                _trim("*.json", IN_ALL)
        except OSError as error:
            raise UsageError(f"The state folder cannot be written: {error.strerror}.") from error


def _trim(pattern: str, quota: _Quota) -> None:
    """Delete the least recently used lists that are over the quota."""
    found = []
    for path in _folder().glob(pattern):
        with suppress(FileNotFoundError):  # another server may be trimming too
            found.append((path.stat(), path))
    size = 0
    for place, (status, path) in enumerate(sorted(found, key=lambda entry: -entry[0].st_mtime_ns)):
        size += status.st_size
        if place >= quota.lists or size > quota.size:
            path.unlink(missing_ok=True)
