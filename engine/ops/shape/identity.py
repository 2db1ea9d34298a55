"""Operators that hand their input on unchanged."""

import numpy as np

from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells


class Depend(Operator):
    """Hands `x` on, but only once its other inputs are ready.

    Training graphs use it to put steps in order that share no data, such as reading a weight and updating it.
    """

    shape_rule = "The output is `x`. The other inputs may have any shape."
    numpy = "y = x"
    aliases = "TensorFlow control_dependencies"
    example = {"x": cells(2, 3), "after": [cells(2)]}
    accepts = "fiubO"
    moves = ("x",)
    shape_only = ("after",)

    def compute(self, x: np.ndarray, *after: np.ndarray) -> np.ndarray:
        return x


class Dropout(Operator):
    """In training, zeroes cells at random so that a network cannot lean on any one of them.

    At inference, which is what is computed here, it keeps every cell. The optional second output marks the cells that
    were kept, and so is all ones.
    """

    keep_prob: float = attribute("The chance that a cell is kept in training. It has no effect at inference.")

    shape_rule = "Both outputs have the input's shape."
    numpy = "y = x"
    aliases = "ONNX Dropout, PyTorch nn.Dropout, TensorFlow nn.dropout"
    example = {"x": cells(2, 3), "keep_prob": 0.5}
    output_counts = (1, 2)
    moves = ("x",)

    def infer(self, x: Spec) -> list[Shape]:
        return [x.shape, x.shape]

    def compute(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return x, np.broadcast_to(np.ones((), x.dtype), x.shape)
