import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from engine.base.errors import require
from engine.ir.interval import SIGNED_UNIT, UNDEFINED, Interval
from engine.ir.spec import Spec
from engine.kernels.activations import erf
from engine.kernels.axes import dtype_numbered
from engine.kernels.cellwise import Cellwise
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import digits, listed

_SIGNED = {"x": digits(2, 4, low=-5, high=5)}
_FRACTIONS = {"x": listed([-2.5, -1.7, -0.2, 0.5, 1.2, 1.5, 2.5, 3.0])}
_ANGLES = {"x": listed([0, math.pi / 6, math.pi / 3, math.pi / 2, 2, 3])}
_SQUARES = {"x": listed([0.25, 1, 4, 16, 25, 100])}


class Unary(Cellwise):
    accepts = "f"
    function: ClassVar[Callable[..., Any]]

    def compute(self, x: np.ndarray) -> np.ndarray:
        return type(self).function(x)


class Monotonic(Unary):
    """A function that only rises or only falls, from the start of its domain on."""

    domain_start: ClassVar[float] = -math.inf

    def value_range(self, x: Interval) -> Interval:
        return x.clipped(self.domain_start).mapped(type(self).function)


class Wave(Unary):
    def value_range(self, x: Interval) -> Interval:
        return UNDEFINED if x.infinite else SIGNED_UNIT


class Abs(Unary):
    """Drops each cell's sign. Distances and L1 losses are made of it."""

    function = np.abs
    formula = "abs({})"
    numpy = "y = np.where(x < 0, -x, x)"
    accepts = "fiu"
    aliases = "ONNX Abs, PyTorch abs, TensorFlow abs"
    example = _SIGNED

    def value_range(self, x: Interval) -> Interval:
        return abs(x)


class Neg(Unary):
    """Flips each cell's sign, as the gradient of a subtraction does."""

    function = np.negative
    formula = "-{}"
    numpy = "y = -x"
    accepts = "fi"
    aliases = "ONNX Neg, PyTorch neg, TensorFlow negative"
    example = _SIGNED

    def value_range(self, x: Interval) -> Interval:
        return -x


class Square(Unary):
    """Multiplies each cell by itself: the first step of a variance or a squared error."""

    function = np.square
    formula = "{}²"
    numpy = "y = x * x"
    accepts = "fiu"
    aliases = "PyTorch square, TensorFlow square"
    example = _SIGNED

    def value_range(self, x: Interval) -> Interval:
        return abs(x).mapped(np.square)


class Ceil(Monotonic):
    """Rounds each cell up, towards plus infinity. The result is still a float."""

    function = np.ceil
    formula = "ceil({})"
    numpy = "y = -(-x // 1)"
    aliases = "ONNX Ceil, PyTorch ceil, TensorFlow math.ceil"
    example = _FRACTIONS


class Floor(Monotonic):
    """Rounds each cell down, so -1.7 becomes -2. Exporters use it to turn a scaled size into a whole one."""

    function = np.floor
    formula = "floor({})"
    numpy = "y = x // 1"
    aliases = "ONNX Floor, PyTorch floor, TensorFlow floor"
    example = _FRACTIONS


class Round(Monotonic):
    """Rounds each cell to the nearest whole number. Halves go to the even one, so both 1.5 and 2.5 become 2."""

    function = np.rint
    formula = "round({})"
    numpy = "y = np.round(x)"
    aliases = "ONNX Round, PyTorch round, TensorFlow round math.rint"
    example = _FRACTIONS


class Sin(Wave):
    """The sine of each cell, an angle in radians. Transformers encode positions with it."""

    function = np.sin
    formula = "sin({})"
    numpy = "y = np.sin(x)"
    aliases = "ONNX Sin, PyTorch sin, TensorFlow sin"
    example = _ANGLES


class Cos(Wave):
    """The cosine of each cell, an angle in radians. It is the partner of Sin in position encodings."""

    function = np.cos
    formula = "cos({})"
    numpy = "y = np.cos(x)"
    aliases = "ONNX Cos, PyTorch cos, TensorFlow cos"
    example = _ANGLES


class Erf(Monotonic):
    """The error function: an S-shaped curve from -1 to 1, the area under the bell curve. GELU is made of it."""

    function = erf
    formula = "erf({})"
    numpy = "from math import erf\ny = np.vectorize(erf)(x)"
    aliases = "ONNX Erf, PyTorch erf, TensorFlow math.erf"
    example = {"x": listed([-2, -1, -0.5, 0, 0.5, 1, 2])}


class Log(Monotonic):
    """The natural logarithm of each cell, which turns products into sums. 0 gives -infinity, and less gives NaN."""

    function = np.log
    formula = "log({})"
    numpy = "y = np.log(x)"
    aliases = "ONNX Log, PyTorch log, TensorFlow math.log"
    example = {"x": listed([0.1, 1, math.e, 10, 100])}
    domain_start = 0


class Log1p(Monotonic):
    """The logarithm of 1 plus each cell. It keeps the digits of a tiny cell, which adding 1 first would lose."""

    function = np.log1p
    formula = "log(1 + {})"
    numpy = "y = np.log(1 + x.astype(float))"
    aliases = "PyTorch log1p, TensorFlow math.log1p"
    example = {"x": listed([-0.5, 0, 1e-9, 1, 9])}
    domain_start = -1


class Sqrt(Monotonic):
    """The square root of each cell, as from a variance to a standard deviation. A negative cell gives NaN."""

    function = np.sqrt
    formula = "sqrt({})"
    numpy = "y = x**0.5"
    aliases = "ONNX Sqrt, PyTorch sqrt, TensorFlow sqrt"
    example = _SQUARES
    domain_start = 0


class Rsqrt(Monotonic):
    """1 over the square root of each cell. Normalisations multiply by it, which is cheaper than dividing."""

    function = staticmethod(lambda x: 1 / np.sqrt(x))
    formula = "1 / sqrt({})"
    numpy = "y = x**-0.5"
    aliases = "PyTorch rsqrt, TensorFlow math.rsqrt"
    example = _SQUARES
    domain_start = 0


class Reciprocal(Unary):
    """1 over each cell, so that one division can serve many multiplications. 0 gives infinity."""

    function = staticmethod(lambda x: 1 / x)
    formula = "1 / {}"
    numpy = "y = x**-1"
    aliases = "ONNX Reciprocal, PyTorch reciprocal, TensorFlow math.reciprocal"
    example = _SQUARES

    def value_range(self, x: Interval) -> Interval:
        return Interval(1, 1) / x


class IsFinite(Unary):
    """True where a cell is neither infinite nor NaN. Training in float16 uses it to notice an overflow."""

    function = np.isfinite
    formula = "isfinite({})"
    numpy = "y = ~np.isnan(x) & ~np.isinf(x)"
    aliases = "PyTorch isfinite, TensorFlow math.is_finite"
    example = {"x": listed([1, math.inf, 0, math.nan, -3])}

    def dtypes(self, x: Spec) -> type:
        return bool


class LogicalNot(Unary):
    """Turns true into false and false into true, which inverts a mask. Numbers stay numbers: 0 gives 1, others 0."""

    function = np.logical_not
    formula = "not {}"
    numpy = "y = (x == 0).astype(x.dtype)"
    accepts = "fiub"
    aliases = "ONNX Not, PyTorch logical_not, TensorFlow logical_not"
    example = {"x": listed([1, 0, 0, 1], "bool")}


class ExpFusion(Cellwise):
    """Raises a base, usually e, to the power of each cell. Detectors decode the sizes of their boxes with it."""

    base: float = attribute("The number that is raised. -1 means e.")
    scale: float = attribute("Multiplies each cell first.")
    shift: float = attribute("Is added after the scale.")

    numpy = "y = (np.e if base == -1 else base) ** (scale * x + shift)"
    aliases = "ONNX Exp, PyTorch exp, TensorFlow exp, Caffe Exp"
    example = {"x": listed([-2, -1, 0, 1, 2, 3])}
    accepts = "f"

    @property
    def formula(self) -> str:
        return f"{'e' if self.base == -1 else format(self.base, '.4g')} ^ {stretched(self.scale, self.shift)}"

    def populate(self, x: Spec) -> None:
        template = "{node} needs a base above 0, or -1 for e, but has {value}"
        require(self.base == -1 or self.base > 0, "parameter-range", template, value=self.base)
        self.log_base = 1.0 if self.base == -1 else math.log(self.base)

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.exp(stretch(x, self.scale * self.log_base, self.shift * self.log_base))

    def value_range(self, x: Interval) -> Interval:
        return stretch_range(x, self.scale * self.log_base, self.shift * self.log_base).mapped(np.exp)


def stretch(x: np.ndarray, scale: float, shift: float) -> np.ndarray:
    return x if (scale, shift) == (1, 0) else x * scale + shift


def stretch_range(x: Interval, scale: float, shift: float) -> Interval:
    return x * Interval(scale, scale) + Interval(shift, shift)


def stretched(scale: float, shift: float) -> str:
    """The formula of `stretch`."""
    return "{}" if (scale, shift) == (1, 0) else f"({scale:.4g} * {{}} {'-' if shift < 0 else '+'} {abs(shift):.4g})"


def require_ordered(low: float, high: float) -> None:
    template = "{node} has a lower bound of {low}, which is not at or below its upper bound of {high}"
    require(low <= high, "bounds-order", template, low=low, high=high)


class Clip(Cellwise):
    """Holds each cell between two bounds. With 0 and 6 it is RELU6, which keeps values in a range that suits int8."""

    min: float = operand(1, "Smaller cells are raised to this.", scalar=True, real=True)
    max: float = operand(2, "Larger cells are lowered to this.", scalar=True, real=True)

    numpy = "y = np.minimum(np.maximum(x, min), max)"
    aliases = "ONNX Clip, PyTorch clamp, TensorFlow clip_by_value"
    example = {"x": listed([-3, -1, 0, 2, 5, 6, 9]), "min": 0.0, "max": 6.0}
    accepts = "fiu"

    @property
    def formula(self) -> str:
        return f"clip({{}}, {self.min:.4g}, {self.max:.4g})"

    def populate(self, x: Spec) -> None:
        require_ordered(self.min, self.max)

    def compute(self, x: np.ndarray) -> np.ndarray:
        return x.clip(float(self.min), float(self.max))

    def value_range(self, x: Interval) -> Interval:
        return x.clipped(self.min, self.max)


class Cast(Cellwise):
    """Converts each cell to another data type, as when a mask becomes numbers or a size becomes a float.

    A float becomes an integer by losing its fraction, so -1.7 gives -1. Any number but 0 becomes true.
    """

    dst_type: int = operand(1, "The number of the data type to convert to.", "type", scalar=True)

    numpy = "y = x.astype(dtype)"
    aliases = "ONNX Cast, PyTorch Tensor.to Tensor.type_as, TensorFlow cast"
    example = {**_FRACTIONS, "dst_type": 34}
    adapts = True
    raw = True

    @property
    def formula(self) -> str:
        return f"{self.dtype}({{}})"

    def populate(self, x: Spec) -> None:
        spec = self.operands["dst_type"]
        template = "{node} needs its data type before the run, but {spec} is not a constant"
        require(spec.value is not None, "parameter-constant", template, spec=spec)
        self.dtype = dtype_numbered(self.dst_type).name

    def dtypes(self, x: Spec) -> str:
        return self.dtype

    def compute(self, x: np.ndarray) -> np.ndarray:
        return x.astype(self.dtype, copy=False)

    def value_range(self, x: Interval) -> Interval:
        return x
