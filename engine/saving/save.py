"""Writes a model's file. It holds what the model uses, and nothing that an edit has removed or replaced."""

import filecmp
import os
from pathlib import Path
from typing import IO

from engine.base import limits
from engine.base.atomic import replacing
from engine.base.errors import UsageError
from engine.base.progress import stage
from engine.format.source import Blob, Source
from engine.format.write import Content, encode
from engine.model.model import Model
from engine.saving.tables import root_table, used_tensors
from engine.sizing.assumed import linked_shapes


def to_bytes(model: Model) -> bytes:
    """The content of the model's file. External weights stay in their own files, which belong beside it."""
    return b"".join(_content(model).chunks())


def write_model(model: Model, out: IO[bytes]) -> None:
    """As `to_bytes`, without holding the file in memory."""
    _write(_content(model), out)


def _write(content: Content, out: IO[bytes]) -> None:
    written = 0
    with stage("Writing the model", content.size) as advance:
        for chunk in content.chunks():
            out.write(chunk)
            advance(written := written + len(chunk))


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model's file whole or not at all. It may be the one that the model was loaded from."""
    content = _content(model)
    source = model.source
    target = Path(path).absolute()
    with replacing(path) as file:
        _require_external_weights(model, target)
        if source and source.path and source.path.resolve() == target.resolve():
            source.detach()
        _write(content, file)


def external_files(model: Model) -> set[Source]:
    """The files of weights that belong beside the saved model."""
    return set() if _embeds_weights(model) else {blob.source for blob in _external_weights(model)}


def _external_weights(model: Model) -> set[Blob]:
    blobs = (model.tensors[index].data for index in used_tensors(model))
    return {blob for blob in blobs if blob and blob.source is not model.source and blob.source.path}


def _embeds_weights(model: Model) -> bool:
    """An external file would still hold what edits have taken out, so the rest moves into the model, if it fits."""
    stored = _external_weights(model.original)
    if not stored or not model.source:
        return False
    kept = _external_weights(model)
    return kept != stored and model.source.size + sum(blob.size for blob in kept) < limits.FILE_BYTES


def _require_external_weights(model: Model, target: Path) -> None:
    """The saved file names them as the old one did, relative to its own folder."""
    needed = external_files(model)
    for source in {blob.source for blob in _external_weights(model.original)}:
        assert source.path
        beside = target.parent / source.name
        source.read(0, 0)  # refuses one that has changed
        if target.exists() and target.samefile(source.path):
            raise UsageError(f"{target} holds the model's weights: save under another name.")
        present = beside.is_file() and (beside.samefile(source.path) or filecmp.cmp(beside, source.path, False))
        if source in needed and not present:
            raise UsageError(
                f"The model keeps weights in {source.name}, which {target.parent} does not have:"
                " copy that file there first, or save beside the original."
            )


def _content(model: Model) -> Content:
    if model.source and not model.edits:
        return Content([Blob(model.source, 0, model.source.size)])
    model = model.assume(model.declared)  # sizes that were only assumed are not saved
    if any(edit.on == "input" for edit in model.edits):
        model = model.assume(linked_shapes(model))
    content = encode(root_table(model, _embeds_weights(model)))
    if content.size > limits.FILE_BYTES:
        raise UsageError(f"The model would take {limits.in_units(content.size)}, and a .ms file holds at most 2 GiB.")
    return content
