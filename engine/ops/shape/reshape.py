import math

import numpy as np

from engine.definition import Operator
from engine.errors import require
from engine.fields import operand
from engine.graph import Shape
from engine.samples import cells
from engine.spec import Spec


class Reshaping(Operator):
    """Keeps the cells in order, under the `output_shape` that a subclass populates."""

    output_shape: Shape
    moves = ("x",)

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
    aliases = "ONNX Reshape, PyTorch reshape view, TensorFlow reshape"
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
