import math

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import axes_of, axis_of
from engine.opdef.held import Held
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells


class Reshaping(Operator):
    """Keeps the cells in order, under the `output_shape` that a subclass populates."""

    output_shape: Shape
    moves = ("x",)
    keeps_axes = False

    def infer(self, x: Spec) -> Shape:
        return self.output_shape

    def compute(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(self.output_shape)


class Reshape(Reshaping):
    """Reads the cells in order, last axis fastest, and pours them into a new shape.

    No cell is added, dropped or reordered, so the number of cells has to stay the same. A target with the sizes of one
    input written into it is the commonest reason why a model fails at another input size.
    """

    shape: Shape = operand(
        1, "The target. 0 copies the input's size on that axis; one -1 takes what is left.", "shape", least=-1
    )

    shape_rule = "The output has the target shape, whose sizes must multiply to the input's number of cells."
    numpy = "y = x.reshape(output_shape)"
    aliases = "ONNX Reshape, PyTorch reshape view unflatten, TensorFlow reshape"
    example = {"x": cells(2, 6), "shape": (3, -1)}

    def populate(self, x: Spec) -> None:
        target = self.shape
        facts = {"target": target, "x": x, "shape": x.shape, "cells": x.size}
        require(target.count(-1) <= 1, "reshape-ambiguous", "{node} has more than one -1 in {target}", **facts)
        if x.size:  # with no cells, 0 can only mean an empty axis
            template = "{node} has a 0 in {target} on an axis that {shape} from {x} does not have"
            require(0 not in target[x.rank :], "reshape-copy", template, **facts)
            target = tuple(size or x.shape[axis] for axis, size in enumerate(target))
        stated = math.prod(size for size in target if size != -1)
        if -1 in target:
            template = "{node} cannot make {target} of {shape} from {x}: {cells} cells are not a multiple of {stated}"
            require(not x.size or x.size % stated == 0, "reshape-size", template, stated=stated, **facts)
            target = tuple(x.size // (stated or 1) if size == -1 else size for size in target)
        else:
            template = "{node} asks for {target}, which is {stated} cells, but {x} gives {shape}, which is {cells}"
            require(stated == x.size, "reshape-size", template, stated=stated, **facts)
        self.output_shape = target

    def held_sizes(self) -> list[Held]:
        return [Held("shape", "regrouping")]


class Flatten(Reshaping):
    """Makes a matrix: the axes before `axis` become its rows, and the others its columns.

    It stands between the last feature map and a dense layer, whose weights then fit only one size of picture.
    """

    axis: int = attribute("The first axis that goes into the columns.", "axis")

    shape_rule = "The output is [the product of the sizes before `axis`, the product of the rest]."
    numpy = "y = x.reshape(np.prod(x.shape[:axis], dtype=int), -1)"
    aliases = "ONNX Flatten, PyTorch flatten, TensorFlow keras.layers.Flatten"
    example = {"x": cells(2, 2, 3), "axis": 1}

    def populate(self, x: Spec) -> None:
        self.axis = self.axis if self.axis == x.rank else axis_of(self.axis, x)
        self.output_shape = math.prod(x.shape[: self.axis]), math.prod(x.shape[self.axis :])


class Squeeze(Reshaping):
    """Removes axes of size 1, such as the height and width that a global pooling leaves."""

    axis: Shape = operand(1, "The axes to remove. Without any, every axis of size 1 goes.", "axes", default=())

    shape_rule = "The named axes disappear. Each of them must have size 1."
    numpy = "y = np.squeeze(x, axis)"
    aliases = "ONNX Squeeze, PyTorch squeeze, TensorFlow squeeze"
    example = {"x": cells(2, 1, 3), "axis": (1,)}

    def populate(self, x: Spec) -> None:
        self.axis = axes_of(self.axis or (axis for axis, size in enumerate(x.shape) if size == 1), x)
        template = "{node} removes {along}, which must have size 1, but has {size} in {shape} from {x}"
        for axis in self.axis:
            size = x.shape[axis]
            require(size == 1, "squeeze-size", template, along=x.axis_name(axis), size=size, shape=x.shape, x=x)
        self.output_shape = tuple(size for axis, size in enumerate(x.shape) if axis not in self.axis)


class Unsqueeze(Reshaping):
    """Adds axes of size 1, so that a tensor lines up with another for broadcasting or joining."""

    axis: Shape = attribute("Where the new axes stand in the output.", "axes")

    shape_rule = "The output has a 1 at each named position, and the input's sizes, in order, at the others."
    numpy = "y = np.expand_dims(x, axis)"
    aliases = "ONNX Unsqueeze, PyTorch unsqueeze"
    example = {"x": cells(2, 3), "axis": (1,)}

    def populate(self, x: Spec) -> None:
        self.axis = axes_of(self.axis, x, added=len(self.axis))
        self.output_shape = _with_ones(x.shape, self.axis)


class ExpandDims(Reshaping):
    """Adds one axis of size 1, as when a single picture becomes a batch of one."""

    axis: int = operand(1, "Where the new axis stands in the output.", "axis", scalar=True)

    shape_rule = "The output has a 1 at `axis`, and the input's sizes, in order, around it."
    numpy = "y = np.expand_dims(x, axis)"
    aliases = "PyTorch unsqueeze, TensorFlow expand_dims"
    example = {"x": cells(2, 3), "axis": -1}

    def populate(self, x: Spec) -> None:
        self.axis = axis_of(self.axis, x, added=1)
        self.output_shape = _with_ones(x.shape, (self.axis,))


def _with_ones(shape: Shape, axes: Shape) -> Shape:
    sizes = iter(shape)
    new = set(axes)
    return tuple(1 if axis in new else next(sizes) for axis in range(len(shape) + len(new)))
