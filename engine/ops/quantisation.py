"""Between real numbers and the small integers that stand for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.base.errors import require
from engine.format.schema import DTYPES
from engine.ir.graph import Node, Shape, Tensor
from engine.ir.interval import Interval
from engine.ir.quantisation import (
    NARROW,
    QuantParams,
    carrying,
    fitted_quant_params,
    require_quant_params,
    stored_quant_params,
)
from engine.ir.spec import Spec
from engine.kernels import fixed_point
from engine.kernels.axes import axis_of
from engine.opdef.links import Links, broadcast
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import constant, listed


def _dtype(parameter: str, number: int, letters: str) -> np.dtype:
    """The dtype that a parameter numbers, which must have one of these numpy type codes."""
    allowed = {dtype.name: known for known, dtype in DTYPES.items() if dtype.char in letters}
    choices = [f"{known} ({name})" for name, known in allowed.items()]
    template = "{node} has {parameter} {number}, which is none of {choices}"
    fits = number in DTYPES and DTYPES[number].char in letters
    require(fits, "unknown-type", template, parameter=parameter, number=number, choices=choices)
    return DTYPES[number]


def _numbers(array: np.ndarray) -> Any:
    return array.item() if array.size == 1 else tuple(array.ravel().tolist())


def _cast_example(net: Any, x: int, **parameters: Any) -> list[int]:
    y = net.add("QuantDTypeCast", "QuantDTypeCast", x, quant_type="QUANT_ALL", **parameters)
    for tensor, parameter in ((x, "src_t"), (y, "dst_t")):
        dtype = DTYPES.get(parameters.get(parameter, 0))
        if dtype is not None and dtype.char in NARROW:
            net.quantise(tensor, [0.25], [10], net.tensors[x].dtype if tensor == x else dtype)
    return [y]


class QuantDTypeCast(Operator):
    """Turns real numbers into 8-bit integers, or back. One stands at each end of a model that computes in int8.

    An integer `q` means `scale * (q - zero_point)`. The scale and the zero point belong to the tensor, not to the node.
    A real number goes to the nearest step, and one beyond the ends of the range stays at the end.
    """

    src_t: int = attribute("The input's type: 43 float32, 42 float16, 32 int8, 37 uint8.", "type")
    dst_t: int = attribute("The output's type: 43 float32, 42 float16, 32 int8, 37 uint8.", "type")
    axis: int = attribute("The axis of the channels, where each has its own scale.", "axis")

    shape_rule = "The output has the input's shape."
    numpy = """\
y = input_scale * (x.astype("float32") - input_zero_point)
if dst_t in (32, 37):  # int8 or uint8
    steps = y / output_scale + output_zero_point
    steps = np.trunc(steps + np.copysign(0.5, steps))
    y = np.clip(steps, -128, 127) if dst_t == 32 else np.clip(steps, 0, 255)"""
    aliases = "ONNX QuantizeLinear DequantizeLinear, PyTorch quantize_per_tensor, TFLite QUANTIZE DEQUANTIZE"
    example = {"x": listed([-50, -1, 0, 0.1, 0.2, 1, 2.3, 50]), "src_t": 43, "dst_t": 32, "stage": _cast_example}
    adapts = True
    accepts = "fiu"
    raw = True

    def populate(self, x: Spec) -> None:
        source = _dtype("src_t", self.src_t, "fe" + NARROW)
        template = "{node} has src_t {number}, which is {source}, but {x} is {dtype}"
        alike = x.dtype == source or x.dtype.kind == source.kind == "f"
        require(alike, "input-type", template, number=self.src_t, source=source, x=x, dtype=x.dtype)

    def dtypes(self, x: Spec) -> np.dtype:
        return _dtype("dst_t", self.dst_t, "fe" + NARROW)

    def calibrate(self, tensors: Sequence[Tensor]) -> None:
        """Take the quantisation parameters from the tensors at both ends."""
        x = self.inputs[0]
        self._source = self._quant_params(tensors[x.tensor], x.dtype, x.dims)
        self._target = self._quant_params(tensors[self.node.outputs[0]], self.dtypes(x), x.dims)
        self.input_scale = _numbers(self._source.scales)
        self.input_zero_point = _numbers(self._source.zero_points)
        self.output_scale = _numbers(self._target.scales)
        self.output_zero_point = _numbers(self._target.zero_points)

    def _quant_params(self, tensor: Tensor, dtype: np.dtype, shape: Shape | None) -> QuantParams:
        if dtype.kind == "f":
            return QuantParams(np.array(1.0), np.array(0))
        require_quant_params(tensor, dtype, shape, self.axis)
        return stored_quant_params(tensor, len(shape) if shape else 1, self.axis)

    def compute(self, x: np.ndarray) -> np.ndarray:
        real = x if x.dtype == np.float32 else self._source.real(x)
        dtype = self.dtypes(self.inputs[0])
        if dtype.kind == "f":
            return real
        return fixed_point.quantise(real, self._target.scales, self._target.zero_points, dtype)

    def value_range(self, x: Interval) -> Interval:
        return x

    @classmethod
    def scale_axis(cls, tensors: Sequence[Tensor], node: Node, position: int) -> int:
        return node.attributes.get("axis", 0)

    def links(self, x: np.ndarray) -> list[Links]:
        return [broadcast(x.shape, x.shape)]


class DynamicQuant(Operator):
    """Turns real numbers into int8, with a scale and a zero point that it fits to the values at hand.

    It needs no calibration, so language models use it before each matrix product. The smallest value becomes -128 and
    the largest 127. If `symmetric`, zero stays 0 and the largest magnitude becomes 127.
    """

    symmetric: bool = attribute("Whether the zero point is 0.")
    dst_type: int = attribute("The output's type: 32 int8.", "type")
    activation_channel: bool = attribute("Whether each channel gets its own scale.")
    prefer_axis: int = attribute("The axis of those channels.", "axis")
    prefer_axes: Shape = attribute("Several such axes, in place of `prefer_axis`.", "axes", default=())

    shape_rule = "The output has the input's shape."
    numpy = """\
over = tuple(axis for axis in range(x.ndim) if axis not in channel_axes)
low, high = x.min(over, keepdims=True), x.max(over, keepdims=True)
scale = np.maximum(-low, high) / 127 if symmetric else (high - low) / 255
zero_point = 0 if symmetric else np.round(-128 - low / scale)
y = np.clip(np.trunc(x / scale + np.copysign(0.5, x)) + zero_point, -128, 127)"""
    aliases = "ONNX DynamicQuantizeLinear, PyTorch quantize_per_tensor_dynamic"
    example = {"x": listed([[-10, 0, 1, 2], [5, 10, 20, 41]])}
    accepts = "f"
    raw = True
    fits_scale = True
    folds = False  # a folded value would be compared without its scale

    def populate(self, x: Spec) -> None:
        axes = (self.prefer_axes or (self.prefer_axis,)) if self.activation_channel else ()
        self.channel_axes = tuple(sorted({axis_of(axis, x) for axis in axes}))

    def dtypes(self, x: Spec) -> np.dtype:
        return _dtype("dst_type", self.dst_type, "b")

    def compute(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32, copy=False)
        dtype = np.dtype("int8")
        return carrying(x, fitted_quant_params(x, dtype, self.symmetric, self.channel_axes), dtype)


class FakeQuantiser(Operator):
    num_bits: int = attribute("The number of bits, which gives 2^num_bits steps.", least=2)
    narrow_range: bool = attribute("Whether the lowest step is left out, so that the range can be symmetric.")

    numpy = """\
scale = (high - low) / (quant_max - quant_min)
zero_point = np.clip(np.floor(quant_min - low / scale + 0.5), quant_min, quant_max)
y = (np.clip(np.floor(x / scale + 0.5) + zero_point, quant_min, quant_max) - zero_point) * scale"""
    accepts = "f"
    same_dtype = ("x", "low", "high")

    def populate(self, x: Spec, low: Spec, high: Spec) -> None:
        template = "{node} needs num_bits of at most 16, but has {value}"
        require(self.num_bits <= 16, "parameter-range", template, value=self.num_bits)
        self.quant_min = int(self.narrow_range)
        self.quant_max = 2**self.num_bits - 1

    def _limit_count(self, x: Spec) -> int:
        return 1

    def infer(self, x: Spec, low: Spec, high: Spec) -> Shape:
        count = self._limit_count(x)
        template = "{node} needs {count} value(s) in {limit}, whose shape is {shape}"
        for limit in (low, high):
            fits = limit.size == count and limit.rank <= 1
            require(fits, "parameter-length", template, count=count, limit=limit, shape=limit.shape)
        return x.shape

    def compute(self, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        low, high = (limit.reshape(() if limit.size == 1 else -1) for limit in (low, high))
        require((low <= high).all(), "parameter-range", "{node} has a minimum that is not at or below its maximum")
        scale = (high - low) / np.float32(self.quant_max - self.quant_min)
        step = np.where(scale > 0, scale, np.float32(1))  # an empty range gives 0
        zero_point = np.clip(np.floor(self.quant_min - low / step + 0.5), self.quant_min, self.quant_max)
        return np.clip(np.floor(x / step + 0.5), self.quant_min - zero_point, self.quant_max - zero_point) * scale

    def links(self, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[Links]:
        return [broadcast(array.shape if array.size > 1 else (), x.shape) for array in (x, low, high)]


class FakeQuantWithMinMaxVars(FakeQuantiser):
    """Rounds each value to the nearest of 2^num_bits steps between `low` and `high`, but keeps it a float.

    Training with it teaches a network to live with the rounding that int8 will bring. The range is first shifted a
    little, so that zero falls exactly on a step.
    """

    shape_rule = "The output has the shape of `x`. `low` and `high` hold one number each."
    aliases = "PyTorch fake_quantize_per_tensor_affine, TensorFlow quantization.fake_quant_with_min_max_vars"
    example = {
        "x": listed([-5, -1.2, 0, 0.8, 1.3, 2.6, 3.2, 9]),
        "low": constant(listed(-2)),
        "high": constant(listed(4)),
        "num_bits": 2,
    }


class FakeQuantWithMinMaxVarsPerChannel(FakeQuantiser):
    """Rounds each value to the nearest of 2^num_bits steps, with a range of its own for each channel of the last axis.

    Training with it prepares weights for per-channel int8, where a channel of small values keeps its detail.
    """

    shape_rule = "The output has the shape of `x`. `low` and `high` hold one number per channel of its last axis."
    aliases = "PyTorch fake_quantize_per_channel_affine, TensorFlow fake_quant_with_min_max_vars_per_channel"
    example = {
        "x": listed([[-5, -5], [0.8, 0.8], [1.7, 1.7], [9, 9]]),
        "low": constant(listed([-1, -4])),
        "high": constant(listed([2, 8])),
        "num_bits": 2,
    }

    def _limit_count(self, x: Spec) -> int:
        return x.shape[-1] if x.shape else 1
