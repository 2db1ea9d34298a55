"""Fits an array to a model's input, or says why it does not fit."""

import math

import numpy as np

from engine.base.errors import UsageError
from engine.files.layout import FIRST, LAST, Layout, array_to, layout_of, opposite, shape_to
from engine.ir.graph import Shape, Tensor, fits
from engine.model.parameters import as_numbers


def described(dtype: np.dtype, shape: Shape | None) -> str:
    return f"{dtype} {list(shape or ())}"


def without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def solved_shape(count: int, declared: Shape) -> Shape | None:
    """The shape that holds so many values. Beside another dynamic axis, a dynamic batch is 1."""
    if declared.count(-1) == 2 and declared[0] == -1:
        declared = (1, *declared[1:])
    known = math.prod(size for size in declared if size != -1)
    if declared.count(-1) == 1 and count and known and count % known == 0:
        return tuple(count // known if size == -1 else size for size in declared)
    return declared if -1 not in declared and count == known else None


def other_sizes(count: int, tensor: Tensor) -> list[str]:
    """Shapes near the input's that hold so many values."""
    causes = []
    declared = tensor.shape or ()
    if len(declared) > 1 and (shape := solved_shape(count, (-1, *declared[1:]))):
        causes.append(f"a batch of {shape[0]}")
    if len(declared) == 4:
        batch, height, width, channels = shape_to(LAST, declared) if layout_of(tensor) == FIRST else declared
        side = math.isqrt(count // max(abs(batch) * channels, 1))
        if side and side * side * abs(batch) * channels == count:
            causes.append(f"a picture of {side}x{side}")
        causes += [f"{n} channel(s)" for n in (1, 3, 4) if min(declared) > 0 and batch * height * width * n == count]
    return causes


def likely_cause(causes: list[str], declared: Shape) -> str:
    if causes:
        return f"that is the size of {' or of '.join(causes)}, so convert the data or resize the input"
    if declared.count(-1) > 1:
        return "several axes are dynamic, so give the input a shape first"
    return "it may be cut short, have a header, or be meant for another input"


def fitted(name: str, array: np.ndarray, tensor: Tensor, layout: Layout | None) -> tuple[np.ndarray, list[str]]:
    """An array that is in `layout`, in the input's rank, layout and dtype, and what was done to it."""
    declared = tensor.shape or ()
    taken = layout_of(tensor)
    done = []
    if layout == FIRST and len(declared) < 3:
        raise UsageError(f"{tensor.name} has the shape {list(declared)}, in which there are no channels to move.")
    layout = layout or taken
    wanted = declared if layout == taken else shape_to(layout, declared)
    array = _ranked(name, array, wanted, tensor)
    if _in_opposite_layout(array.shape, wanted, layout):
        raise UsageError(
            f"{name} has the shape {list(array.shape)}, and {tensor.name} is {list(declared)}: "
            f"say that the file is {opposite(layout)}."
        )
    if layout != taken and len(declared) > 2:
        done.append(f"transposed from {layout} {list(array.shape)}")
        array = array_to(taken, array)
    if array.dtype != tensor.dtype:
        done.append(f"converted from {array.dtype}")
    try:
        converted = as_numbers(tensor.name, array, tensor.dtype)
    except UsageError as error:
        raise UsageError(f"{name} holds {array.dtype} values that would be lost: {error}") from error
    if not fits(array.shape, tensor.shape):
        done.append(f"the input is resized from {list(declared)}")
    return converted, done


def _ranked(name: str, array: np.ndarray, wanted: Shape, tensor: Tensor) -> np.ndarray:
    """Flat values are folded, and axes of size 1 are added or dropped."""
    if array.ndim == len(wanted) or tensor.shape is None:
        return array
    solved = solved_shape(array.size, wanted)
    if solved is not None and (array.ndim <= 1 or without_ones(array.shape) == without_ones(solved)):
        return array.reshape(solved)
    if array.ndim == len(wanted) - 1 > 1 and wanted[0] in (1, -1):
        return array[..., None] if wanted[-1] == 1 and array.shape[0] == 1 != array.shape[-1] else array[None]
    cause = likely_cause(other_sizes(array.size, tensor), wanted) if solved is None else "reshape it first"
    raise UsageError(
        f"{name} has {array.size:,} value(s) in the shape {list(array.shape)}, "
        f"but {tensor.name} is {list(tensor.shape)}: {cause}."
    )


def _in_opposite_layout(shape: Shape, wanted: Shape, layout: Layout) -> bool:
    """Whether it fits once converted or, being of another size, has the wanted channel count at the other end."""
    if len(shape) < 3 or len(shape) != len(wanted) or fits(shape, wanted):
        return False
    converted = shape_to(layout, shape)
    channels = 1 if layout == FIRST else -1
    return fits(converted, wanted) or (len(shape) == 4 and converted[channels] == wanted[channels] != shape[channels])
