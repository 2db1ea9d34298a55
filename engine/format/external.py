"""Weights that a model keeps in other files. A model must not be able to make us read outside its own folder."""

import os
from pathlib import Path, PureWindowsPath

from engine.base.errors import ModelFileError
from engine.format.read import Table
from engine.format.source import Blob, Source


class ExternalFiles:
    def __init__(self, model: Source) -> None:
        self._model = model
        self._sources: dict[str, Source] = {}

    def blob(self, rows: list[Table]) -> Blob:
        location = rows[0].get("location", "")
        start = rows[0].get("offset", 0)
        size = rows[0].get("length", -1)
        if location not in self._sources:
            self._sources[location] = self._source(location)
        source = self._sources[location]
        size = source.size - start if size == -1 else size
        if len(rows) > 1 or min(start, size) < 0 or start + size > source.size:
            raise ModelFileError(
                f"{self._model.name} expects weights that {location} ({source.size:,} bytes) does not hold:"
                " copy both files from one conversion."
            )
        return Blob(source, start, size)

    def _source(self, location: str) -> Source:
        keeps = f"{self._model.name} keeps weights in {location[:200]!r}"
        if self._model.path is None:
            raise ModelFileError(f"{keeps}, which did not come with it: open the model from its folder, by its path.")
        folder = Path(os.path.realpath(self._model.path.parent))
        written = PureWindowsPath(location)  # which knows both kinds of separator
        plain = "\0" not in location and not written.anchor and ".." not in written.parts
        if not (plain and (path := Path(os.path.realpath(folder / location))).is_relative_to(folder)):
            raise ModelFileError(f"{keeps}, which is outside its folder: keep the weights beside the model.")
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            raise ModelFileError(f"{keeps}, which is missing: copy that file into the model's folder.")
        return Source(path, location)
