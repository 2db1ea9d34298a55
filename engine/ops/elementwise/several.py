from functools import reduce
from typing import NamedTuple

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import broadcast_shapes
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells, digits
from engine.ops.elementwise.binary import Broadcasting


class _Mode(NamedTuple):
    function: np.ufunc
    separator: str  # between the terms of its formula


_MODES = {"SUM": _Mode(np.add, " + "), "PROD": _Mode(np.multiply, " * "), "MAXIMUM": _Mode(np.maximum, ", ")}


class Combining(Broadcasting):
    """Folds two or more inputs into one by its `mode`."""

    mode: str
    same_dtype = ("xs",)

    @property
    def formula(self) -> str:
        terms = _MODES[self.mode].separator.join(["{}"] * len(self.inputs))
        return f"max({terms})" if self.mode == "MAXIMUM" else terms

    def populate(self, *xs: Spec) -> None:
        require(len(xs) > 1, "input-count", "{node} has {count} input, but combines two or more", count=len(xs))
        template = "{node} has mode {value}, which is none of {names}"
        require(self.mode in _MODES, "unknown-enum", template, value=self.mode, names=[*_MODES])

    def infer(self, *xs: Spec) -> Shape:
        return broadcast_shapes(xs)

    def compute(self, *xs: np.ndarray) -> np.ndarray:
        return reduce(_MODES[self.mode].function, xs)


class AddN(Combining):
    """Adds any number of tensors cell by cell. Training gathers the gradients of a shared tensor with it."""

    mode = "SUM"
    numpy = "y = sum(xs)"
    aliases = "ONNX Sum, TensorFlow add_n math.accumulate_n"
    example = {"xs": [cells(2, 3), cells(2, 3, first=10), cells(2, 3, first=100)]}


class Eltwise(Combining):
    """Combines tensors cell by cell into their sum, product or maximum. Caffe writes skip connections with it."""

    mode: str = attribute("How the cells are combined: SUM, PROD or MAXIMUM.")

    numpy = 'y = {"SUM": np.sum, "PROD": np.prod, "MAXIMUM": np.max}[mode](np.broadcast_arrays(*xs), axis=0)'
    aliases = "Caffe Eltwise, ONNX Max"
    modes = {
        "ONNX Sum": {"mode": "SUM"},
    }
    example = {"xs": [digits(2, 3), digits(2, 3)], "mode": "MAXIMUM"}
