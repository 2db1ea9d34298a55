import math
from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import NON_NEGATIVE, UNIT, UNKNOWN, Interval
from engine.ir.spec import Spec
from engine.kernels import fixed_point
from engine.kernels.activations import Activated
from engine.kernels.axes import broadcast_shapes
from engine.kernels.cellwise import Cellwise
from engine.kernels.fixed_point import Quantised
from engine.kernels.pieces import PIECE, in_pieces, repeats_along
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells, digits, listed
from engine.ops.elementwise.unary import stretch, stretch_range, stretched

_ROW = {"a": cells(2, 3, first=1), "b": listed([10, 20, 30])}
_MIXED = {"a": digits(2, 4, low=-3, high=6), "b": listed([0, 1, 2, 3])}
_QUOTIENTS = {"a": listed([[6, 7, -7], [12, 1, 9]]), "b": listed([3, 2, 4])}
_REMAINDERS = {"a": listed([7, -7, 7, -7]), "b": listed([3, 3, -3, -3])}
_NEAR = {"a": listed([[1, 2, 3], [3, 2, 1]]), "b": listed([1, 2, 2])}
_TRUTHS = {"a": listed([0, 0, 1, 1], "bool"), "b": listed([0, 1, 0, 1], "bool")}


class Broadcasting(Cellwise):
    shape_rule = "The shapes are lined up on the right. On each axis the sizes must agree, or a 1 stretches to fit."
    accepts = "fiu"

    def output_format(self) -> str:
        """The label of the input with more axes, since that of a scalar or a bias means nothing."""
        a = self._inputs[0]
        b = self._inputs[1]
        wider = a.dims is not None and (a.constant if b.dims is None else len(b.dims) > len(a.dims))
        return b.format if wider else a.format


class Binary(Broadcasting):
    same_dtype = ("a", "b")
    function: ClassVar[Callable[..., Any]]
    divides: ClassVar[bool] = False

    def infer(self, a: Spec, b: Spec) -> Shape:
        shape = a.shape
        other = b.shape
        return shape if not other or shape[-len(other) :] == other else broadcast_shapes((a, b))

    def compute(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        function = type(self).function
        if self.divides and b.dtype.kind != "f":
            require(b.all(), "zero-divisor", "{node} divides integers, and {b} holds a 0", b=self.inputs[1])
        if _is_short_pattern(b.shape, a.shape) and isinstance(function, np.ufunc):
            return in_pieces(function, a, b, out=np.empty(a.shape, self.dtypes(*self.inputs)))
        return function(a, b)


def _is_short_pattern(b: Shape, a: Shape) -> bool:
    return math.prod(b) < 32 and repeats_along(b, a)


class Fused(Binary, Activated):
    def compute(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.activated(super().compute(a, b))

    def specialised(self) -> Callable[..., np.ndarray] | None:
        a, b = self.inputs
        plain = self.activation_type == "NO_ACTIVATION" and not self.divides and not _is_short_pattern(b.shape, a.shape)
        return type(self).function if plain else None

    def spell(self, *numbers: list[str]) -> str:
        return self.spell_activated(super().spell(*numbers))


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _floor_divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.floor(a / b) if a.dtype.kind == "f" else a // b


def _floor_mod(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype != np.float32:
        return np.mod(a, b)
    cells = np.nditer([a, b, None], ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=PIECE)
    with cells:
        for piece in cells:
            _float_remainders(*piece)
        return cells.operands[2]


def _float_remainders(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Faster than `np.mod`, which is needed only where the quotient may have been rounded to a whole number."""
    quotient = np.divide(a, b, out=out)
    whole = np.floor(quotient)
    unsure = whole == quotient
    product = whole.astype(np.float64)  # which holds the product of two float32 exactly
    product *= b
    out[...] = np.subtract(a, product, out=product)
    if unsure.any():
        np.mod(a, b, out=out, where=unsure)


class AddFusion(Fused):
    """Adds two tensors cell by cell. It carries a residual network's skip connections, and adds biases and masks."""

    function = np.add
    formula = "{} + {}"
    numpy = "y = a + b"
    aliases = "ONNX Add, PyTorch add, TensorFlow add"
    example = _ROW

    def compute_int8(self, scale: np.ndarray, a: Quantised, b: Quantised) -> np.ndarray:
        return fixed_point.add(a, b, scale)

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return a + b


class SubFusion(Fused):
    """Takes `b` from `a` cell by cell, as when an image loses its mean colour or a prediction its target."""

    function = np.subtract
    formula = "{} - {}"
    numpy = "y = a - b"
    aliases = "ONNX Sub, PyTorch sub, TensorFlow subtract"
    example = _MIXED

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return a - b


class MulFusion(Fused):
    """Multiplies two tensors cell by cell, which is not the matrix product. Gates and masks work this way."""

    function = np.multiply
    formula = "{} * {}"
    numpy = "y = a * b"
    aliases = "ONNX Mul, PyTorch mul, TensorFlow multiply"
    example = _ROW

    def compute_int8(self, scale: np.ndarray, a: Quantised, b: Quantised) -> np.ndarray:
        return fixed_point.multiply(a, b, scale)

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return abs(a) * abs(b) if self.node.inputs[0] == self.node.inputs[1] else a * b


class DivFusion(Fused):
    """Divides `a` by `b` cell by cell, as attention does to its scores. Integers lose the fraction: -7 / 2 is -3."""

    function = _divide
    formula = "{} / {}"
    numpy = "y = (a / b).astype(a.dtype)"
    divides = True
    aliases = "ONNX Div, PyTorch div, TensorFlow divide"
    example = _QUOTIENTS

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return a / b


class RealDiv(Binary):
    """Divides `a` by `b` cell by cell. It is DivFusion under TensorFlow's name, with no fused activation."""

    function = _divide
    formula = "{} / {}"
    numpy = "y = (a / b).astype(a.dtype)"
    divides = True
    aliases = "ONNX Div, PyTorch true_divide, TensorFlow realdiv"
    example = _QUOTIENTS

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return a / b


class FloorDiv(Binary):
    """Divides and rounds down, as Python's `//` does: -7 // 2 is -4. It finds the row of a flat index."""

    function = _floor_divide
    formula = "{} // {}"
    numpy = "y = a // b"
    divides = True
    aliases = "PyTorch floor_divide, TensorFlow math.floordiv"
    example = _REMAINDERS

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return (a / b).mapped(np.floor)


class FloorMod(Binary):
    """The remainder that goes with FloorDiv, as Python's `%`. It has the sign of `b`, so -7 % 3 is 2."""

    function = _floor_mod
    formula = "{} % {}"
    numpy = "y = a - np.floor(a / b) * b"
    divides = True
    aliases = "ONNX Mod, PyTorch remainder, TensorFlow math.floormod math.mod"
    example = _REMAINDERS

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return b * UNIT


class Mod(Binary):
    """The remainder after dividing towards zero, as in C. It has the sign of `a`, so -7 and 3 give -1."""

    function = np.fmod
    formula = "fmod({}, {})"
    numpy = "y = a - np.trunc(a / b) * b"
    divides = True
    aliases = "ONNX Mod, PyTorch fmod, TensorFlow truncatemod"
    example = _REMAINDERS

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return a * UNIT


class Maximum(Binary):
    """The larger of each pair of cells. Against a constant it sets a floor, and against 0 it is RELU."""

    function = np.maximum
    formula = "max({}, {})"
    numpy = "y = np.where(a > b, a, b)"
    aliases = "ONNX Max, PyTorch maximum, TensorFlow maximum"
    example = _MIXED

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return Interval(max(a.low, b.low), max(a.high, b.high))


class Minimum(Binary):
    """The smaller of each pair of cells. Against a constant it sets a ceiling, as to keep a box inside its image."""

    function = np.minimum
    formula = "min({}, {})"
    numpy = "y = np.where(a < b, a, b)"
    aliases = "ONNX Min, PyTorch minimum, TensorFlow minimum"
    example = _MIXED

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return Interval(min(a.low, b.low), min(a.high, b.high))


class SquaredDifference(Binary):
    """The square of each difference. Averaged, it is a variance or a mean squared error."""

    function = staticmethod(lambda a, b: np.square(a - b))
    formula = "({} - {})²"
    numpy = "y = (a - b) ** 2"
    aliases = "TensorFlow math.squared_difference"
    example = _MIXED

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return abs(a - b).mapped(np.square)


class PowFusion(Broadcasting):
    """Raises each cell of `x` to a power. A negative cell gives NaN unless the exponent is a whole number."""

    scale: float = attribute("Multiplies each cell of `x` first.")
    shift: float = attribute("Is added after the scale.")

    numpy = "y = (scale * x + shift) ** exponent"
    aliases = "ONNX Pow, PyTorch pow, TensorFlow pow, Caffe Power"
    example = {"x": listed([[2, 2, 2], [3, 9, 10]]), "exponent": listed([[1, 2, 3], [2, 0.5, 2]])}
    accepts = "f"

    @property
    def formula(self) -> str:
        return f"{stretched(self.scale, self.shift)} ^ {{}}"

    def infer(self, x: Spec, exponent: Spec) -> Shape:
        template = "{node} needs numbers as its exponent, but {spec} is {dtype}"
        require(exponent.dtype.kind in "fiu", "input-type", template, spec=exponent, dtype=exponent.dtype)
        return broadcast_shapes((x, exponent))

    def compute(self, x: np.ndarray, exponent: np.ndarray) -> np.ndarray:
        x = stretch(x, self.scale, self.shift)
        if exponent.size == 1 and exponent.ndim <= x.ndim and exponent.item() in range(2, 9):
            return reduce(np.multiply, [x] * int(exponent.item()))  # numpy's power is slow on negative cells
        return np.power(x, exponent.astype(x.dtype, copy=False))

    def value_range(self, x: Interval, exponent: Interval) -> Interval:
        base = stretch_range(x, self.scale, self.shift)
        if base.low < 0 and not (exponent.low == exponent.high and exponent.low % 2 != 1):
            return UNKNOWN
        if exponent.low == exponent.high:  # an even power, or a root, which no negative cell has
            return abs(base).mapped(lambda ends: ends**exponent.low) if exponent.low > 0 else NON_NEGATIVE
        return NON_NEGATIVE


class Comparison(Binary):
    accepts = "fiub"
    example = _NEAR

    def dtypes(self, a: Spec, b: Spec) -> type:
        return bool

    def value_range(self, a: Interval, b: Interval) -> Interval:
        return UNIT


class Equal(Comparison):
    """True where the two cells are equal, as to find the padding in a row of tokens. NaN equals nothing."""

    function = np.equal
    formula = "({} == {})"
    numpy = "y = a == b"
    aliases = "ONNX Equal, PyTorch eq, TensorFlow equal"


class NotEqual(Comparison):
    """True where the two cells differ, as to mask all tokens but the padding. NaN differs from everything."""

    function = np.not_equal
    formula = "({} != {})"
    numpy = "y = a != b"
    aliases = "PyTorch ne, TensorFlow not_equal"


class Less(Comparison):
    """True where `a` is below `b`. Positions compared with lengths make the mask of a padded batch."""

    function = np.less
    formula = "({} < {})"
    numpy = "y = a < b"
    aliases = "ONNX Less, PyTorch lt, TensorFlow less"


class LessEqual(Comparison):
    """True where `a` is at most `b`. Columns compared with rows make the mask that hides later tokens."""

    function = np.less_equal
    formula = "({} <= {})"
    numpy = "y = a <= b"
    aliases = "ONNX LessOrEqual, PyTorch le, TensorFlow less_equal"


class Greater(Comparison):
    """True where `a` is above `b`, as to keep the scores that pass a threshold."""

    function = np.greater
    formula = "({} > {})"
    numpy = "y = a > b"
    aliases = "ONNX Greater, PyTorch gt, TensorFlow greater"


class GreaterEqual(Comparison):
    """True where `a` is at least `b`, as to keep the scores that reach a threshold."""

    function = np.greater_equal
    formula = "({} >= {})"
    numpy = "y = a >= b"
    aliases = "ONNX GreaterOrEqual, PyTorch ge, TensorFlow greater_equal"


class LogicalAnd(Binary):
    """True where both cells are, which intersects two masks. Numbers stay numbers, and all but 0 count as true."""

    function = np.logical_and
    formula = "{} and {}"
    numpy = "y = (a != 0) & (b != 0)"
    accepts = "fiub"
    aliases = "ONNX And, PyTorch logical_and, TensorFlow logical_and"
    example = _TRUTHS


class LogicalOr(Binary):
    """True where either cell is, which merges two masks. Numbers stay numbers, and all but 0 count as true."""

    function = np.logical_or
    formula = "{} or {}"
    numpy = "y = (a != 0) | (b != 0)"
    accepts = "fiub"
    aliases = "ONNX Or, PyTorch logical_or, TensorFlow logical_or"
    example = _TRUTHS
