"""Operators that turn a shape into numbers."""

import math

import numpy as np

from engine.base.errors import require
from engine.ir import graph
from engine.ir.spec import Spec
from engine.opdef.outlines import Measuring
from engine.opdef.samples import cells


class _Measure(Measuring):
    example = {"x": cells(2, 3, 4)}
    shape_only = ("x",)
    keeps_axes = False
    gives_indices = True

    def infer(self, x: Spec) -> graph.Shape:
        return ()

    def dtypes(self, x: Spec) -> str:
        return "int32"

    def compute(self, x: np.ndarray) -> np.ndarray:
        sizes = self.measure(x.shape)
        array = np.array(sizes, np.int64)
        require((array < 2**31).all(), "too-large", "{node} would give {sizes}, more than int32 holds", sizes=sizes)
        return array.astype(np.int32)


class Shape(_Measure):
    """Gives the input's sizes as a vector, and ignores its values.

    A model that works at any input size starts its shape arithmetic here, and feeds the result to a Reshape or a Fill.
    """

    shape_rule = "The output is an int32 vector with an entry for each axis of the input."
    numpy = "y = np.array(x.shape)"
    aliases = "ONNX Shape, PyTorch size, TensorFlow shape"

    def infer(self, x: Spec) -> graph.Shape:
        return (x.rank,)

    def measure(self, shape: graph.Shape) -> graph.Shape:
        return shape


class Size(_Measure):
    """Counts the input's cells, which is the product of its sizes. A sum divided by it is a mean."""

    shape_rule = "The output is one int32, with no axes."
    numpy = "y = np.prod(x.shape)"
    aliases = "ONNX Size, PyTorch numel, TensorFlow size"

    def measure(self, shape: graph.Shape) -> int:
        return math.prod(shape)


class Rank(_Measure):
    """Counts the input's axes: 0 for a single number, 1 for a vector, 2 for a matrix."""

    shape_rule = "The output is one int32, with no axes."
    numpy = "y = len(x.shape)"
    aliases = "PyTorch dim, TensorFlow rank"

    def measure(self, shape: graph.Shape) -> int:
        return len(shape)
