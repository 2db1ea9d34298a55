"""A tensor's raw memory, as `benchmark --inDataFile` takes it. Nothing in such a file says its type or shape."""

import math

import numpy as np

from engine.base.errors import UsageError
from engine.files.fitting import described, likely_cause, other_sizes, solved_shape
from engine.ir.graph import Tensor

RAW_TYPES = ("float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64")
_TYPES_BY_WIDTH = {8: "float64 or int64", 4: "float32 or int32", 2: "float16", 1: "uint8 or int8"}
_TELLING_VALUES = 3  # so many values with a 0 after each are no accident
_SAMPLE = 4096


def read_raw(name: str, content: bytes, tensor: Tensor, dtype: str | None = None) -> np.ndarray:
    """The values, flat. Without a `dtype` they have the input's, unless they plainly have another."""
    stored, declared = np.dtype(dtype) if dtype else _stored_dtype(name, content, tensor), tensor.shape or ()
    if not _fits(content, stored, tensor):
        needed = f"{abs(math.prod(declared)) * stored.itemsize:,}"
        needed = f"a multiple of {needed}" if -1 in declared else needed
        raise UsageError(
            f"{name} has {len(content):,} bytes, but {tensor.name} ({described(stored, declared)}) takes {needed}: "
            f"{_size_cause(len(content), stored, tensor)}."
        )
    return np.frombuffer(content, "u1") != 0 if stored.kind == "b" else np.frombuffer(content, stored)


def _fits(content: bytes, dtype: np.dtype, tensor: Tensor) -> bool:
    count, spare = divmod(len(content), dtype.itemsize)
    return not spare and solved_shape(count, tensor.shape or ()) is not None


def _stored_dtype(name: str, content: bytes, tensor: Tensor) -> np.dtype:
    """A dynamic input takes almost any number of bytes, so there only the values can show a wrong type."""
    int64 = np.dtype("int64")
    if tensor.dtype == np.int32 and _fits(content, int64, tensor):  # the converter narrows ONNX's int64 inputs
        wide = np.frombuffer(content, int64)
        if wide.any() and (wide == wide.astype(np.int32)).all():
            if np.count_nonzero(wide) >= _TELLING_VALUES or not _fits(content, tensor.dtype, tensor):
                return int64
            raise UsageError(
                f"{name} could hold {wide.size:,} int64 or {2 * wide.size:,} int32 values: give its dtype."
            )
    if _fits(content, tensor.dtype, tensor) and (sign := _sign_of_another_type(content[: 4 * _SAMPLE], tensor)):
        raise UsageError(f"As {tensor.dtype}, the values in {name} {sign}: give its dtype.")
    return tensor.dtype


def _sign_of_another_type(head: bytes, tensor: Tensor) -> str | None:
    is_dynamic = -1 in (tensor.shape or ())
    if tensor.dtype == np.float32:
        sizes = np.abs(np.frombuffer(head, np.float32))
        huge, tiny = np.count_nonzero(~(sizes < 1e15)), np.count_nonzero((sizes > 0) & (sizes < 1e-15))
        if (is_dynamic and huge and tiny and huge + tiny > sizes.size / 10) or (sizes.any() and sizes.max() < 1e-38):
            return "are absurdly large or small, so it may hold float64, float16 or integers"
        if is_dynamic and _is_spaced(sizes, 1, 2):
            return "have a 0 before each, so it may hold float64"
    if tensor.dtype == np.int32:
        floats = np.frombuffer(head, np.float32)
        if (np.abs(floats) < 2**24).all() and floats.any() and (floats == np.trunc(floats)).all():
            return "are 0 or beyond a billion, so it may hold whole numbers as float32"
    if tensor.dtype == bool and is_dynamic and _is_spaced(np.frombuffer(head, np.uint8), 0, 4):
        return "have zeros after each, so it may hold int32 or int64"
    return None


def _is_spaced(values: np.ndarray, start: int, step: int) -> bool:
    """Whether all are 0 but those at this step, as when wider numbers are read in pieces."""
    on_step = np.count_nonzero(values[start::step])
    return values.size % step == 0 and bool(np.count_nonzero(values) == on_step >= _TELLING_VALUES)


def _size_cause(size: int, dtype: np.dtype, tensor: Tensor) -> str:
    if not size:
        return "the file is empty"
    declared = tensor.shape or ()
    cells = 0 if -1 in declared else math.prod(declared)
    causes = [
        f"{kinds} values (if so, give its dtype)" for width, kinds in _TYPES_BY_WIDTH.items() if width * cells == size
    ]
    if size % dtype.itemsize == 0:
        causes += other_sizes(size // dtype.itemsize, tensor)
    return likely_cause(causes, declared)
