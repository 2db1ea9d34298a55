import numpy as np

from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels import fixed_point
from engine.kernels.axes import axis_of, same_shapes
from engine.kernels.fixed_point import Quantised
from engine.kernels.slicing import replaced
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells


class Concat(Operator):
    """Joins its inputs end to end along one axis.

    Networks use it to put the channels of two branches side by side. It is where branches that were sized differently
    meet, so an error here usually has its cause further up.
    """

    axis: int = attribute("The axis that grows.", "axis")

    shape_rule = "Sizes add up along `axis`. On every other axis they must agree."
    numpy = "y = np.concatenate(xs, axis)"
    aliases = "ONNX Concat, PyTorch cat concat concatenate hstack, TensorFlow concat"
    example = {"xs": [cells(2, 3), cells(2, 2, first=6)], "axis": 1}
    same_dtype = moves = ("xs",)

    def populate(self, *xs: Spec) -> None:
        self.axis = axis_of(self.axis, xs[0])

    def infer(self, *xs: Spec) -> Shape:
        same_shapes(xs, f"joins along {xs[0].axis_name(self.axis)}", but=[self.axis])
        first, *others = (x.shape[self.axis] for x in xs)
        return replaced(xs[0].shape, self.axis, sum(others, first))

    def compute(self, *xs: np.ndarray) -> np.ndarray:
        return np.concatenate(xs, self.axis)

    def compute_int8(self, scale: np.ndarray, *xs: Quantised) -> np.ndarray:
        return self.compute(*(fixed_point.requantise(x, scale) for x in xs))


class Stack(Operator):
    """Piles up inputs of one shape along a new axis, as pictures make a batch or single sizes make a shape."""

    axis: int = attribute("Where the new axis stands in the output.", "axis")

    shape_rule = "All inputs have one shape. The output gains an axis at `axis`, whose size is the number of inputs."
    numpy = "y = np.stack(xs, axis)"
    aliases = "PyTorch stack, TensorFlow stack pack"
    example = {"xs": [cells(4), cells(4, first=4), cells(4, first=8)], "axis": 0}
    same_dtype = moves = ("xs",)
    keeps_axes = False

    def populate(self, *xs: Spec) -> None:
        self.axis = axis_of(self.axis, xs[0], added=1)

    def infer(self, *xs: Spec) -> Shape:
        same_shapes(xs, "stacks its inputs")
        return (*xs[0].shape[: self.axis], len(xs), *xs[0].shape[self.axis :])

    def compute(self, *xs: np.ndarray) -> np.ndarray:
        return np.stack(xs, self.axis)
