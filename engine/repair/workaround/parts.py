"""Short ways to write the steps that many rewrites need."""

from typing import Any

import numpy as np

from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.quirks.site import AnySite
from engine.repair.workaround.steps import Step, Value, step


def add(a: Value, b: Value) -> Step:
    return step("AddFusion", a, b)


def multiply(a: Value, b: Value) -> Step:
    return step("MulFusion", a, b)


def activate(x: Value, name: str, **settings: Any) -> Step:
    return step("Activation", x, activation_type=name, **settings)


def softplus(x: Value) -> Step:
    """The runtime's own takes exp(x) first, which stops growing at 88, and in float16 overflows at 11."""
    return add(activate(x, "RELU"), activate(step("Neg", step("Abs", x)), "SOFTPLUS"))


def reduce(x: Value, mode: str, axes: Shape, keep_dims: bool = True) -> Step:
    return step("ReduceFusion", x, axes=axes, mode=mode, keep_dims=keep_dims)


def cast(x: Value, dtype: Any) -> Step:
    return step("Cast", x, dst_type=np.dtype(dtype))


def converted(s: AnySite, spec: Spec, dtype: str) -> Value:
    """An input in another dtype. A constant is stored so."""
    return stored_values(s.tensors[spec.tensor]).astype(dtype) if spec.constant else cast(spec, dtype)


def reshape(x: Value, shape: Shape) -> Step:
    """The runtime hangs on an empty constant, so a scalar goes by way of one cell."""
    return step("Reshape", x, list(shape)) if shape else step("Squeeze", reshape(x, (1,)), axis=(0,))


def reshape_like(x: Value, like: Spec) -> Step:
    return step("Reshape", x, step("Shape", like))


def unchanged(x: Value) -> Step:
    """Nodes that hand a tensor on, at any size and without a copy."""
    return step("Squeeze", step("Unsqueeze", x, axis=(0,)), axis=(0,))


def along(weights: Spec, axis: int, rank: int) -> Step:
    """One value per position on an axis, shaped to broadcast."""
    return reshape(weights, (-1, *(1,) * (rank - 1 - axis)))


def cut(x: Value, rank: int, axis: int, start: int, size: int) -> Step:
    begin = [start if other == axis else 0 for other in range(rank)]
    return step("SliceFusion", x, begin, [size if other == axis else -1 for other in range(rank)])
