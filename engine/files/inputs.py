"""From any file of values to a model's inputs."""

from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.file import File
from engine.files.fitting import described, fitted, from_bytes
from engine.files.npy import MAGIC, read_npy
from engine.files.preprocessing import Preprocessing
from engine.files.values import parse_tensor
from engine.ir.graph import Key, Tensor
from engine.model.model import Model

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".heic")
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle")


class Loaded(NamedTuple):
    arrays: dict[int, np.ndarray]  # by the index of the input's tensor, as `Debugger.feed` and `engine.run` take them
    note: str
    preview: np.ndarray | None = None  # of a picture: the uint8 pixels that the model gets, before they are scaled


def read_input(
    file: File,
    model: Model,
    name: Key | None = None,
    *,
    channels_first: bool = False,
    preprocessing: Preprocessing | None = None,
) -> Loaded:
    """An .npy, an .npz, a picture, text, or under any other suffix the raw memory that `benchmark` takes.

    Without a `name`, the file is for the only input or the one that it is named after; an .npz may fill several.
    """
    limits.require_within(file.name, len(file.content), limits.FILE_BYTES)
    if file.suffix in _PICKLE_SUFFIXES:
        raise UsageError(f"{file.name} is a pickle, which is never loaded: save the array with numpy.save.")
    if file.suffix == ".npz" and not file.content.startswith(MAGIC):
        return _from_npz(file, model, name, channels_first)
    tensor = _target(file.name, model, name)
    if file.suffix == ".npy" or file.content.startswith(MAGIC):
        array = read_npy(file.name, len(file.content), lambda size: file.content[:size])
    elif file.suffix in PICTURE_SUFFIXES:
        from engine.files.pictures import read_picture

        picture = read_picture(file, model, tensor.index, preprocessing)
        return Loaded({tensor.index: picture.array}, picture.note, picture.preview)
    elif file.suffix in TEXT_SUFFIXES:
        return read_typed(
            file.text(limits.VALUES_BYTES), model, tensor.index, channels_first=channels_first, origin=file.name
        )
    else:
        array = from_bytes(file.name, file.content, tensor)
    return _loaded(file.name, array, tensor, channels_first)


def read_typed(
    text: str, model: Model, name: Key | None = None, *, channels_first: bool = False, origin: str = "The text"
) -> Loaded:
    tensor = _target(origin, model, name)
    return _loaded(origin, parse_tensor(text, () if channels_first else tensor.shape or ()), tensor, channels_first)


def _target(origin: str, model: Model, name: Key | None) -> Tensor:
    if name is not None:
        found = [model.input(name)]
    else:
        found = [t for t in model.inputs if len(model.inputs) == 1 or t.name == PurePosixPath(origin).stem]
    if len(found) != 1:
        raise UsageError(f"{origin} could be for any of {len(model.inputs)} inputs ({_listed(model)}): say which.")
    if found[0].dtype.kind == "O":
        raise UsageError(f"{found[0].name} takes strings or a list of tensors, which cannot be read from a file.")
    return found[0]


def _listed(model: Model) -> str:
    return ", ".join(tensor.name for tensor in model.inputs[:8])


def _loaded(origin: str, array: np.ndarray, tensor: Tensor, channels_first: bool) -> Loaded:
    array, done = fitted(origin, array, tensor, channels_first)
    note = "; ".join([f"{origin} gives {tensor.name} {described(array.dtype, array.shape)}", *done])
    return Loaded({tensor.index: array}, f"{note}.")


def _from_npz(file: File, model: Model, name: Key | None, channels_first: bool) -> Loaded:
    from engine.files.archive import members

    held = {member.path.removesuffix(".npy"): member for member in members(file)}
    names = [tensor.name for tensor in model.inputs]
    keys = {}
    for place, tensor in enumerate(model.inputs):
        own = [tensor.name] if names.count(tensor.name) == 1 else []
        in_order = [f"arr_{place}"] if len(held) == len(names) else []
        if key := next((key for key in (*own, f"in{place}", *in_order) if key in held), None):
            keys[tensor.index] = key
    if name is not None:
        keys = {index: key for index, key in keys.items() if index == model.input(name).index}
    if not keys and len(held) == 1:
        keys = {_target(file.name, model, name).index: next(iter(held))}
    if not keys:
        raise UsageError(
            f"{file.name} holds {len(held)} arrays ({', '.join(list(held)[:8])}), "
            f"but none is named after the input ({_listed(model) if name is None else name}) or in0, in1 and so on."
        )
    limits.require_within(file.name, sum(held[key].size for key in keys.values()), limits.UNPACKED_BYTES)
    parts = []
    for index, key in keys.items():
        origin, tensor = f"{key} in {file.name}", _target(file.name, model, index)
        moving = channels_first and (len(keys) == 1 or len(tensor.shape or ()) > 2)
        parts.append(_loaded(origin, read_npy(origin, held[key].size, held[key].read), tensor, moving))
    return Loaded({i: x for part in parts for i, x in part.arrays.items()}, " ".join(part.note for part in parts))
