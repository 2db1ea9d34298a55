"""The values of constants, decoded when they are first needed."""

import math

import numpy as np

from engine import limits, memory
from engine.errors import require
from engine.graph import Tensor


def check_storage(tensor: Tensor) -> None:
    """Require, without reading them, that a constant's bytes can be what its shape and type say."""
    assert tensor.data is not None and tensor.shape is not None
    facts = {"name": tensor.name, "shape": tensor.shape, "dtype": tensor.dtype}
    template = "{node} reads the constant {name}, whose shape {shape} has a negative size"
    require(min(tensor.shape, default=0) >= 0, "constant-data", template, **facts)
    limits.reserve(tensor.shape, tensor.dtype.itemsize, "a constant")
    needed = math.prod(tensor.shape) * tensor.dtype.itemsize
    template = "{node} reads the constant {name}, which has {size} bytes where {dtype} {shape} takes {needed}"
    require(
        tensor.dtype.kind == "O" or tensor.data.size == needed,
        "constant-data",
        template,
        size=tensor.data.size,
        needed=needed,
        **facts,
    )


def stored_values(tensor: Tensor) -> np.ndarray:
    """The read-only array of a constant, decompressed but still in its stored dtype."""
    assert tensor.data is not None
    if tensor.data.at_hand is not None:
        return _decode(tensor)
    return memory.remember((tensor.data.key, tensor.dtype, tensor.shape), lambda: _decode(tensor))


def _decode(tensor: Tensor) -> np.ndarray:
    assert tensor.data is not None and tensor.shape is not None
    check_storage(tensor)
    if tensor.dtype.kind == "O":
        return np.empty(0, object)
    return tensor.data.read().view(tensor.dtype).reshape(tensor.shape)
