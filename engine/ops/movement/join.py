import numpy as np

from engine.definition import Operator
from engine.fields import attribute
from engine.graph import Shape
from engine.primitives.axes import axis_of, same_shapes
from engine.samples import cells
from engine.spec import Spec


class Concat(Operator):
    """Joins its inputs end to end along one axis."""

    axis: int = attribute("The axis that grows.", "axis")

    shape_rule = "Sizes add up along `axis`. On every other axis they must agree."
    numpy = "y = np.concatenate(xs, axis)"
    aliases = "ONNX Concat, PyTorch cat, TensorFlow concat"
    example = {"xs": [cells(2, 3), cells(2, 2, first=6)], "axis": 1}
    same_dtype = moves = ("xs",)

    def populate(self, *xs: Spec) -> None:
        self.axis = axis_of(self.axis, xs[0])

    def infer(self, *xs: Spec) -> Shape:
        same_shapes(xs, f"joins along {xs[0].axis_name(self.axis)}", but=[self.axis])
        shape = xs[0].shape
        total = sum((x.shape[self.axis] for x in xs[1:]), shape[self.axis])
        return (*shape[: self.axis], total, *shape[self.axis + 1 :])

    def compute(self, *xs: np.ndarray) -> np.ndarray:
        return np.concatenate(xs, self.axis)
