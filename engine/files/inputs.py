"""From any file of values to a model's inputs."""

import math
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.file import File
from engine.files.fitting import described, fitted
from engine.files.kinds import kind_of
from engine.files.layout import FIRST, LAST, Layout, layout_of, looks_scrambled, opposite, picture_layout
from engine.files.npy import npy_array, npz_arrays
from engine.files.preprocessing import Preprocessing
from engine.files.raw import read_raw
from engine.files.values import parse_tensor
from engine.ir.graph import Key, Tensor
from engine.model.model import Model

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".heic")


class Loaded(NamedTuple):
    arrays: dict[int, np.ndarray]  # by the index of the input's tensor, as `Debugger.feed` and `engine.run` take them
    note: str
    preview: np.ndarray | None = None  # of a picture: the uint8 pixels that the model gets, before they are scaled
    preprocessing: Preprocessing | None = None  # how they were scaled


def read_input(
    file: File,
    model: Model,
    name: Key | None = None,
    *,
    channels_first: bool | None = None,
    dtype: str | None = None,
    preprocessing: Preprocessing | Mapping[str, Any] | None = None,
) -> Loaded:
    """An .npy, an .npz, a picture, sound, text, or the raw memory that `benchmark` takes, whose `dtype` may be given.

    Without a `name`, the file is for the only input or the one that it is named after; an .npz may fill several.
    With `channels_first=None` it is taken to have the input's layout, unless it plainly has the other.
    """
    kind = kind_of(file, PICTURE_SUFFIXES)
    layout = _layout(channels_first)
    if kind == "npz":
        return _from_npz(file, model, name, layout)
    tensor = _target(file.name, model, name)
    # Bytes can look like digits, but text could not hold as many values as it has bytes.
    bytes_fit = tensor.dtype.itemsize == 1 and file.size == math.prod(tensor.shape or ()) > 1
    if kind == "raw" or (kind == "unnamed text" and (dtype or bytes_fit)):
        array = read_raw(file.name, file.read(), tensor, dtype)
        return _loaded(file.name, array, tensor, layout, [f"read as raw {dtype or array.dtype}"])
    if kind == "npy":
        return _loaded(file.name, npy_array(file), tensor, layout, [])
    if kind == "picture":
        from engine.files.pictures import read_picture

        picture = read_picture(file, model, tensor.index, preprocessing)
        return Loaded({tensor.index: picture.array}, picture.note, picture.preview, picture.preprocessing)
    if kind == "sound":
        from engine.files.sound import read_sound

        array, done = read_sound(file.name, file.read(), tensor)
        return _loaded(file.name, array, tensor, None, done)
    text = file.text(limits.VALUES_BYTES)
    return read_typed(text, model, tensor.index, channels_first=channels_first, origin=file.name)


def read_typed(
    text: str, model: Model, name: Key | None = None, *, channels_first: bool | None = None, origin: str = "The text"
) -> Loaded:
    tensor = _target(origin, model, name)
    done: list[str] = []
    from_table = re.search(r"\.[ct]sv$", origin, re.IGNORECASE) is not None
    array = parse_tensor(text, () if channels_first else tensor.shape or (), done, from_table)
    return _loaded(origin, array, tensor, _layout(channels_first), done)


def _layout(channels_first: bool | None) -> Layout | None:
    return None if channels_first is None else FIRST if channels_first else LAST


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


def _loaded(origin: str, given: np.ndarray, tensor: Tensor, layout: Layout | None, done: list[str]) -> Loaded:
    array, fitting = fitted(origin, given, tensor, layout)
    done = done + fitting
    taken = layout_of(tensor)
    flat_picture = given.ndim == 1 and array.ndim == 4 and picture_layout(tensor) is not None
    if flat_picture and layout in (None, taken) and array.shape[1 if taken == FIRST else -1] > 1:
        if layout is None and looks_scrambled(array, taken):
            raise UsageError(
                f"{tensor.name} takes {taken} data, but the values in {origin} make a picture only if they are "
                f"{opposite(taken)}: say whether the file is {FIRST} or {LAST}."
            )
        done.append(f"read as {taken}" if layout else f"assumed to be {taken} like the input, not {opposite(taken)}")
    note = "; ".join([f"{origin} gives {tensor.name} {described(array.dtype, array.shape)}", *done])
    return Loaded({tensor.index: array}, f"{note}.")


def _from_npz(file: File, model: Model, name: Key | None, layout: Layout | None) -> Loaded:
    held = npz_arrays(file)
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
        tensor = _target(file.name, model, index)
        has_channels = len(keys) == 1 or len(tensor.shape or ()) > 2
        parts.append(_loaded(held[key].name, held[key].array(), tensor, layout if has_channels else None, []))
    return Loaded({i: x for part in parts for i, x in part.arrays.items()}, " ".join(part.note for part in parts))
