"""A tensor's raw memory, as `benchmark --inDataFile` takes it. Nothing in such a file says its type or shape."""

import math

import numpy as np

from engine.base.errors import UsageError
from engine.files.fitting import described, likely_cause, other_sizes, solved_shape
from engine.files.raw_types import BIG_ENDIAN, TELLING_VALUES, sign_of_another_type
from engine.ir.graph import Tensor

_TYPES = ("float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64")
RAW_TYPES = (*_TYPES, *(name + BIG_ENDIAN for name in _TYPES if np.dtype(name).itemsize > 1))
_TYPES_BY_WIDTH = {8: "float64 or int64", 4: "float32 or int32", 2: "float16", 1: "uint8 or int8"}


def read_raw(name: str, content: bytes, tensor: Tensor, dtype: str | None = None) -> np.ndarray:
    """The values, flat. Without a `dtype` they have the input's, unless they plainly have another."""
    stored = np.dtype(dtype.removesuffix(BIG_ENDIAN)) if dtype else _stored_dtype(name, content, tensor)
    declared = tensor.shape or ()
    if not _fits(content, stored, tensor):
        needed = f"{abs(math.prod(declared)) * stored.itemsize:,}"
        needed = f"a multiple of {needed}" if -1 in declared else needed
        raise UsageError(
            f"{name} has {len(content):,} bytes, but {tensor.name} ({described(stored, declared)}) takes {needed}: "
            f"{_size_cause(len(content), stored, tensor)}."
        )
    values = np.frombuffer(content, "u1") != 0 if stored.kind == "b" else np.frombuffer(content, stored)
    return values.byteswap() if dtype and dtype.endswith(BIG_ENDIAN) else values


def _fits(content: bytes, dtype: np.dtype, tensor: Tensor) -> bool:
    count, spare = divmod(len(content), dtype.itemsize)
    return not spare and solved_shape(count, tensor.shape or ()) is not None


def _stored_dtype(name: str, content: bytes, tensor: Tensor) -> np.dtype:
    """A dynamic input takes almost any number of bytes, so there only the values can show a wrong type."""
    int64 = np.dtype("int64")
    if tensor.dtype == np.int32 and _fits(content, int64, tensor):  # the converter narrows ONNX's int64 inputs
        wide = np.frombuffer(content, int64)
        if wide.any() and (wide == wide.astype(np.int32)).all():
            if np.count_nonzero(wide) >= TELLING_VALUES or not _fits(content, tensor.dtype, tensor):
                return int64
            raise UsageError(
                f"{name} could hold {wide.size:,} int64 or {2 * wide.size:,} int32 values: give its dtype."
            )
    is_dynamic = -1 in (tensor.shape or ())
    if _fits(content, tensor.dtype, tensor) and (sign := sign_of_another_type(content, tensor.dtype, is_dynamic)):
        raise UsageError(f"As {tensor.dtype}, the values in {name} {sign}: give its dtype.")
    return tensor.dtype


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
