"""Fits bytes or an array to a model's input, or says why they do not fit."""

import math

import numpy as np

from engine.base.errors import UsageError
from engine.ir.graph import Shape, Tensor, fits
from engine.model.parameters import as_numbers

_USUAL_TYPES = {8: "float64 or int64", 4: "float32 or int32", 2: "float16", 1: "uint8 or int8"}


def described(dtype: np.dtype, shape: Shape | None) -> str:
    return f"{dtype} {list(shape or ())}"


def channels_last(shape: Shape) -> Shape:
    return (*shape[:1], *shape[2:], *shape[1:2])


def channels_ahead(shape: Shape) -> Shape:
    return (shape[0], shape[-1], *shape[1:-1]) if len(shape) > 2 else shape


def _solved(count: int, declared: Shape) -> Shape | None:
    """The shape that holds so many values. Beside another dynamic axis, a dynamic batch is 1."""
    if declared.count(-1) == 2 and declared[0] == -1:
        declared = (1, *declared[1:])
    known = math.prod(size for size in declared if size != -1)
    if declared.count(-1) == 1 and count and known and count % known == 0:
        return tuple(count // known if size == -1 else size for size in declared)
    return declared if -1 not in declared and count == known else None


def from_bytes(name: str, content: bytes, tensor: Tensor) -> np.ndarray:
    """The values in a tensor's raw memory, flat."""
    count, spare = divmod(len(content), tensor.dtype.itemsize)
    declared = tensor.shape or ()
    if spare or _solved(count, declared) is None:
        needed = f"{abs(math.prod(declared)) * tensor.dtype.itemsize:,}"
        raise UsageError(
            f"{name} has {len(content):,} bytes, but {tensor.name} ({described(tensor.dtype, declared)}) takes "
            f"{'a multiple of ' * (-1 in declared)}{needed}: {_raw_cause(content, tensor)}."
        )
    return np.frombuffer(content, "u1") != 0 if tensor.dtype.kind == "b" else np.frombuffer(content, tensor.dtype)


def _raw_cause(content: bytes, tensor: Tensor) -> str:
    if not content:
        return "the file is empty"
    if content.startswith((b"\xff\xd8\xff", b"\x89PNG", b"PK\x03\x04")):
        return "it looks like a picture or an archive, so give it its usual suffix (.jpg, .png or .npz)"
    if not content[:200].translate(None, b"0123456789+-.,;eE[] \t\r\n"):
        return "it looks like text, so name it .txt"
    declared, width = tensor.shape or (), tensor.dtype.itemsize
    cells = math.prod(declared) if -1 not in declared else 0
    causes = [f"{kind} values" for size, kind in _USUAL_TYPES.items() if size * cells == len(content)]
    if len(content) % width == 0:
        causes += _other_sizes(len(content) // width, declared)
    return _likely(causes, declared)


def _other_sizes(count: int, declared: Shape) -> list[str]:
    """Shapes near the declared one that hold so many values."""
    causes = []
    if len(declared) > 1 and (shape := _solved(count, (-1, *declared[1:]))):
        causes.append(f"a batch of {shape[0]}")
    if len(declared) == 4:
        first = declared[1] in (1, 3) and declared[3] not in (1, 3)
        batch, height, width, channels = channels_last(declared) if first else declared
        side = math.isqrt(count // max(abs(batch) * channels, 1))
        if side and side * side * abs(batch) * channels == count:
            causes.append(f"a picture of {side}x{side}")
        causes += [f"{n} channel(s)" for n in (1, 3, 4) if min(declared) > 0 and batch * height * width * n == count]
    return causes


def _likely(causes: list[str], declared: Shape) -> str:
    if causes:
        return f"that is the size of {' or of '.join(causes)}, so convert the data or resize the input"
    if declared.count(-1) > 1:
        return "several axes are dynamic, so give the input a shape first"
    return "it may be cut short, have a header, or be meant for another input"


def fitted(name: str, array: np.ndarray, tensor: Tensor, channels_first: bool) -> tuple[np.ndarray, list[str]]:
    """The array in the input's rank, layout and dtype, and what was done to it."""
    declared, done = tensor.shape or (), []
    if channels_first and len(declared) < 3:
        raise UsageError(f"{tensor.name} has the shape {list(declared)}, in which there are no channels to move.")
    moving = channels_first and tensor.format != "NCHW"
    array = _ranked(name, array, channels_ahead(declared) if moving else declared, tensor)
    _require_layout(name, array.shape, tensor, moving)
    if moving:
        done.append(f"transposed from channels-first {list(array.shape)}")
        array = np.moveaxis(array, 1, -1)
    if array.dtype != tensor.dtype:
        done.append(f"converted from {array.dtype}")
    try:
        converted = as_numbers(tensor.name, array, tensor.dtype)
    except UsageError as error:
        raise UsageError(f"{name} holds {array.dtype} values that would be lost: {error}") from error
    if not fits(array.shape, declared):
        done.append(f"the input is resized from {list(declared)}")
    return converted, done


def _ranked(name: str, array: np.ndarray, wanted: Shape, tensor: Tensor) -> np.ndarray:
    """Flat values are folded, and axes of size 1 are added or dropped."""
    if array.ndim == len(wanted):
        return array
    solved = _solved(array.size, wanted)
    if solved is not None and (array.ndim <= 1 or array.squeeze().shape == tuple(n for n in solved if n != 1)):
        return array.reshape(solved)
    if array.ndim == len(wanted) - 1 > 1 and wanted[0] in (1, -1):
        return array[..., None] if wanted[-1] == 1 and array.shape[0] == 1 != array.shape[-1] else array[None]
    cause = _likely(_other_sizes(array.size, tensor.shape or ()), wanted) if solved is None else "reshape it first"
    raise UsageError(
        f"{name} has {array.size:,} value(s) in the shape {list(array.shape)}, "
        f"but {tensor.name} is {list(tensor.shape or ())}: {cause}."
    )


def _require_layout(name: str, shape: Shape, tensor: Tensor, moving: bool) -> None:
    declared = tensor.shape or ()
    wanted = channels_ahead(declared) if moving else declared
    if len(shape) < 3 or fits(shape, wanted):
        return
    first = moving or tensor.format == "NCHW"
    here, there = (1, -1) if first else (-1, 1)
    swapped = channels_ahead(shape) if first else channels_last(shape)
    if fits(swapped, wanted) or (len(shape) == 4 and shape[there] == wanted[here] != shape[here]):
        way_out = "say that the file is channels-first"
        if first:
            way_out = "do not read it as channels-first" if moving else "save it with its channels on axis 1"
        raise UsageError(
            f"{name} has the shape {list(shape)}, which is channels-{'last' if first else 'first'}, "
            f"and {tensor.name} is {list(declared)}: {way_out}."
        )
