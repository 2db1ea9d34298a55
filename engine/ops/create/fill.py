"""Tensors that hold one value, or two."""

from typing import Any

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.kernels.axes import axis_of, dtype_numbered
from engine.kernels.slicing import require_entries
from engine.opdef.held import Held
from engine.opdef.links import Link, Links
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells, constant, listed

_SHAPE = "The output's size on each axis."


class Sized(Operator):
    """Makes a tensor of the `shape` that one of its inputs lists."""

    shape: Shape = operand(0, _SHAPE, "shape", least=0)

    shape_rule = "The output has the sizes that the vector `shape` lists. If other nodes compute it, it may need a run."

    def infer(self, *specs: Spec) -> Shape:
        sizes = self.operands["shape"]
        template = "{node} takes its shape from {spec}, which must be a vector of sizes but has {rank} axes: {shape}"
        require(sizes.rank == 1, "input-rank", template, spec=sizes, rank=sizes.rank, shape=sizes.shape)
        return self.shape

    def output_format(self) -> str:
        return self.inputs[0].format if self.inputs else self.operands["shape"].format

    def held_sizes(self) -> list[Held]:
        return [Held("shape", "extent")]


class Filling(Sized):
    numpy = "y = np.full(shape, value.item())"
    example = {"value": listed(7), "shape": (3, 4)}
    moves = ("value",)

    def populate(self, value: Spec) -> None:
        if value.dims is not None:
            template = "{node} fills with one value, but {value} has {size}: {shape}"
            require(value.size == 1, "one-value", template, value=value, size=value.size, shape=value.shape)

    def compute(self, value: np.ndarray) -> np.ndarray:
        return np.full(self.shape, value.reshape(()))


class Fill(Filling):
    """Makes a tensor of a given shape in which every cell is `value`, with that value's dtype.

    The shape is an input, so other nodes can compute it: that is how a network gets a first hidden state or a mask to
    fit any batch. It is an int32 vector, of which devices hold at most 8 entries.
    """

    shape: Shape = operand(1, _SHAPE, "shape", least=0)

    aliases = "PyTorch full, TensorFlow fill"

    def populate(self, value: Spec) -> None:
        spec = self.operands["shape"]
        template = "{node} takes its {parameter} from {spec}, which must be int32 but is {dtype}"
        if spec.dtype == np.int64:
            template += ": the runtime reads its bytes as int32, so that [2, 3] becomes [2, 0]"
        require(spec.dtype == np.int32, "parameter-type", template, parameter="shape", spec=spec, dtype=spec.dtype)
        super().populate(value)


class FillV2(Filling):
    """Fill with its inputs the other way round: first the shape, then the value that every cell gets."""

    aliases = "PyTorch full, TensorFlow fill"


class ConstantOfShape(Sized):
    """Makes a tensor of a given shape in which every cell is one stored value. `torch.zeros(n)` is exported as this."""

    value: tuple[float, ...] = attribute("The value of every cell.")
    data_type: int = attribute("The output's type, by number: 43 is float32 and 34 is int32.", "type")

    numpy = "y = np.full(shape, value[0])"
    aliases = "ONNX ConstantOfShape, PyTorch full"
    modes = {
        "PyTorch zeros, TensorFlow zeros": {"value": (0,)},
        "PyTorch ones, TensorFlow ones": {"value": (1,)},
    }
    example = {"shape": (3, 4), "value": (7,), "data_type": 43}

    def populate(self) -> None:
        require_entries("value", self.value, 1, "which every cell gets")

    def dtypes(self) -> np.dtype:
        return dtype_numbered(self.data_type)

    def compute(self) -> np.ndarray:
        return np.full(self.shape, np.array(self.value[0]).astype(self.dtypes()))

    def value_range(self) -> Interval:
        return Interval.around(self.value)


class Like(Operator):
    shape_rule = "The output has the input's shape and dtype."
    example = {"x": cells(2, 3)}
    shape_only = ("x",)


class ZerosLike(Like):
    """Makes zeros in the shape of its input, whose values it ignores. Sums and hidden states start from it."""

    numpy = "y = np.zeros_like(x)"
    aliases = "PyTorch zeros_like, TensorFlow zeros_like"

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(x.shape, x.dtype)


class OnesLike(Like):
    """Makes ones in the shape of its input, whose values it ignores. Masks and gradients start from it."""

    numpy = "y = np.ones_like(x)"
    aliases = "PyTorch ones_like, TensorFlow ones_like"

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.ones(x.shape, x.dtype)


class OneHot(Operator):
    """Turns each class number into a row that is `on_value` at that position and `off_value` elsewhere.

    Labels take this form before a loss compares them with predictions. A number outside the row leaves it all off.
    In ONNX's form there is no `off_value`: `on_value` holds [off, on], and a negative number counts from the end.
    """

    depth: int = operand(1, "The number of classes.", "count", scalar=True, least=0)
    axis: int = attribute("Where the axis of the classes stands in the output.", "axis")

    shape_rule = "The output has the shape of `indices`, with a new axis of size `depth` at `axis`."
    numpy = "y = np.moveaxis(np.where(indices[..., None] == np.arange(depth), on_value, off_value), -1, axis)"
    aliases = "ONNX OneHot, PyTorch nn.functional.one_hot, TensorFlow one_hot"
    example = {
        "indices": listed([2, 0, 3], "int32"), "on_value": constant(listed(1)), "off_value": constant(listed(0)),
        "depth": 4, "axis": -1,
    }  # fmt: skip
    accepts = "iu"
    same_dtype = moves = ("on_value", "off_value")

    def populate(self, indices: Spec, *values: Spec) -> None:
        self.axis = axis_of(self.axis, indices, added=1)
        count = 1 if len(values) == 2 else 2
        what = "one value each for on and off" if len(values) == 2 else "[off, on] in its third input"
        for spec in values:
            template = "{node} needs {what}, but {spec} has {size} value(s)"
            require(spec.size == count, "one-value", template, what=what, spec=spec, size=spec.size)

    def infer(self, indices: Spec, *values: Spec) -> Shape:
        return (*indices.shape[: self.axis], self.depth, *indices.shape[self.axis :])

    def dtypes(self, indices: Spec, on_value: Spec, *_: Spec) -> np.dtype:
        return on_value.dtype

    def compute(self, indices: np.ndarray, on_value: np.ndarray, off_value: np.ndarray | None = None) -> np.ndarray:
        classes = indices.astype(np.int64).ravel()
        if off_value is None:  # ONNX's form
            off_value, on_value = on_value.ravel()
            classes = np.where(classes < 0, classes + self.depth, classes)
        rows = np.full((classes.size, self.depth), off_value.item(), on_value.dtype)
        hot = np.flatnonzero((classes >= 0) & (classes < self.depth))
        rows[hot, classes[hot]] = on_value.item()
        return np.moveaxis(rows.reshape(*indices.shape, self.depth), -1, self.axis)

    def links(self, indices: np.ndarray, *values: Any) -> list[Links]:
        return [{axis: Link(axis + (axis >= self.axis)) for axis in range(indices.ndim)}]
