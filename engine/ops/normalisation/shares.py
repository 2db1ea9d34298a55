import math

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import SIGNED_UNIT, UNDEFINED, UNIT, UNKNOWN, Interval
from engine.ir.spec import Spec
from engine.kernels import fixed_point
from engine.kernels.activations import Activated
from engine.kernels.axes import axes_of, axis_of
from engine.kernels.channels import channel_axis
from engine.kernels.fixed_point import Quantised
from engine.kernels.moments import log_softmax, softmax, total
from engine.opdef.links import Link, Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import listed
from engine.opdef.working import Working

_SCORES = listed([[1, 2, 3], [0, 0, 0], [-1, 4, 1]])
_SIDES = listed([[3, 4], [-6, 8], [5, 12]])


class AlongAxes(Operator):
    """Each output cell reads the whole input along `_axes`."""

    shape_rule = "The output has the input's shape."
    accepts = "f"
    _axes: Shape

    def links(self, x: np.ndarray) -> list[Links]:
        return [across(x.ndim, self._axes)]


def _share(own: float, x: np.ndarray, spelled: str, shifted: str) -> Working:
    """A large group's exponentials are taken after subtracting its largest, as the kernels do against overflow."""
    legend = "{top} is the largest of {group} and {total} the sum of their exp(x - largest)"
    total = np.exp(x.astype(np.float64) - x.max()).sum()
    small = Working.of_terms(x, "exp({})", spelled, own=own)
    return small or Working.over(x, shifted, legend, own=own, top=x.max(), total=x.dtype.type(total))


class Softmax(AlongAxes):
    """Turns scores into shares that are positive and add up to 1 along an axis.

    Each share is the exponential of its score over the sum of all those exponentials. It ends a classifier, and gives
    attention its weights.
    """

    axis: Shape = attribute("The axis along which the shares add up to 1.", "axes")

    numpy = "y = np.exp(x) / np.exp(x).sum(axis, keepdims=True)"
    aliases = "ONNX Softmax, PyTorch softmax, TensorFlow nn.softmax"
    example = {"x": _SCORES, "axis": (-1,)}

    def populate(self, x: Spec) -> None:
        require(self.axis, "parameter-length", "{node} needs an axis, but its list of them is empty")
        self.axis = self._axes = axes_of(self.axis, x)

    def compute(self, x: np.ndarray) -> np.ndarray:
        return softmax(x, self.axis)

    def working(self, own: float, x: np.ndarray) -> Working:
        return _share(own, x, "exp({own}) / ({sum})", "exp({own} - {top}) / {total}")

    def compute_int8(self, scale: np.ndarray, x: Quantised) -> np.ndarray:
        return fixed_point.softmax(x, self.axis)

    def int8_bounds(self, scale: np.ndarray, zero_point: np.ndarray) -> Interval | None:
        """The runtime always gives 256ths from -128 on. Converters write that scale as 1/256 or 1/255."""
        return UNKNOWN if abs(scale * 256 - 1) < 0.005 and zero_point == -128 else None

    def value_range(self, x: Interval) -> Interval:
        return UNDEFINED if x.high == math.inf else UNIT


class LogSoftmax(AlongAxes):
    """The logarithm of Softmax, found in one go so that tiny shares do not round to 0 first. NLLLoss takes it."""

    axis: int = attribute("The axis along which the shares add up to 1.", "axis")

    numpy = "y = x - np.log(np.exp(x).sum(axis, keepdims=True))"
    aliases = "ONNX LogSoftmax, PyTorch log_softmax, TensorFlow nn.log_softmax"
    example = {"x": _SCORES, "axis": -1}

    def populate(self, x: Spec) -> None:
        self.axis = axis_of(self.axis, x)
        self._axes = (self.axis,)

    def compute(self, x: np.ndarray) -> np.ndarray:
        return log_softmax(x, self._axes)

    def working(self, own: float, x: np.ndarray) -> Working:
        return _share(own, x, "{own} - log({sum})", "{own} - {top} - log({total})")


class L2NormalizeFusion(AlongAxes, Activated):
    """Scales each vector to a length of 1. Embeddings end with it, so that their dot product is a cosine."""

    axis: Shape = attribute("The axes that make up a vector. None means all.", "axes", default=())
    epsilon: float = attribute("The least that a sum of squares counts as, so that nothing is divided by 0.")

    numpy = "y = x / np.sqrt(np.maximum((x**2).sum(axis, keepdims=True), epsilon))"
    aliases = "ONNX LpNormalization, PyTorch nn.functional.normalize, TensorFlow math.l2_normalize"
    example = {"x": _SIDES, "axis": (1,), "epsilon": 1e-6}

    def populate(self, x: Spec) -> None:
        self.axis = self._axes = axes_of(self.axis or range(x.rank), x)

    def compute(self, x: np.ndarray) -> np.ndarray:
        return self.activated(x / np.sqrt(np.maximum(total(np.asarray(x * x), self.axis), self.epsilon)))

    def working(self, own: float, x: np.ndarray) -> Working:
        squares = np.square(x).sum()
        root = "sqrt({sum})" if squares >= self.epsilon else f"sqrt(max({{sum}}, {self.epsilon:.4g}))"
        formula = self.spell_activated("{own} / " + root)
        small = Working.of_terms(x, "{}²", formula, own=own)
        return small or Working.over(x, formula, "{sum} is the sum of the squares of {group}", own=own, sum=squares)

    def value_range(self, x: Interval) -> Interval:
        return UNDEFINED if x.infinite else SIGNED_UNIT


class LpNormalization(AlongAxes):
    """Divides each vector by its length: the sum of its magnitudes if `p` is 1, the usual length if it is 2.

    A vector of zeros stays as it is.
    """

    axis: int = attribute("The axis that makes up a vector.", "axis")
    p: int = attribute("The power in which the length is measured.", least=1)

    numpy = "length = (abs(x) ** p).sum(axis, keepdims=True) ** (1 / p)\ny = x / np.where(length == 0, 1, length)"
    aliases = "ONNX LpNormalization, PyTorch nn.functional.normalize, TensorFlow linalg.normalize"
    example = {"x": _SIDES, "axis": 1, "p": 2}

    def populate(self, x: Spec) -> None:
        self.axis = axis_of(self.axis, x)
        self._axes = (self.axis,)

    def compute(self, x: np.ndarray) -> np.ndarray:
        length = total(abs(x) ** float(self.p), self._axes) ** (1 / self.p)
        return x / np.where(length == 0, 1, length)

    def working(self, own: float, x: np.ndarray) -> Working:
        powers = (abs(x) ** float(self.p)).sum()
        if not powers:
            return Working.over(x, "{own} / 1", "the length of {group} is 0", own=own)
        formula = "{own} / ({sum})" + (f"^(1/{self.p})" if self.p > 1 else "")
        power = f"^{self.p}" if self.p > 1 else ""
        small = Working.of_terms(x, "abs({})" + power, formula, own=own)
        return small or Working.over(
            x, formula, f"{{sum}} is the sum of abs(x){power} over {{group}}", own=own, sum=powers
        )


class LRN(Operator):
    """Local response normalisation: damps each cell by the strength of the channels beside it, as AlexNet does."""

    depth_radius: int = attribute("How many channels on each side count.", least=0)
    bias: float = attribute("Is added to the scaled sum of squares.")
    alpha: float = attribute("Multiplies the sum of squares. It is not divided by the number of channels.")
    beta: float = attribute("The power of the divisor.")

    shape_rule = "The output has the input's shape. The channels are the last axis."
    numpy = (
        "y = np.empty_like(x)\n"
        "for c in range(x.shape[-1]):\n"
        "    near = x[..., max(c - depth_radius, 0) : c + depth_radius + 1]\n"
        "    y[..., c] = x[..., c] / (bias + alpha * (near**2).sum(-1)) ** beta"
    )
    aliases = "ONNX LRN, PyTorch nn.LocalResponseNorm, TensorFlow nn.local_response_normalization"
    example = {"x": listed([[[[3, 4, 1, 1, 1, 8]]]]), "depth_radius": 1, "bias": 0.0, "alpha": 1.0, "beta": 0.5}
    accepts = "f"

    def populate(self, x: Spec) -> None:
        self.channel_axis = channel_axis(x)

    def compute(self, x: np.ndarray) -> np.ndarray:
        radius = min(self.depth_radius, x.shape[-1] - 1)
        limits.reserve((x.size, max(radius, 1)), 1, "windows")
        squares = x * x
        sums = squares.copy()
        for step in range(1, radius + 1 if x.size else 0):
            sums[..., step:] += squares[..., :-step]
            sums[..., :-step] += squares[..., step:]
        return x / (self.bias + self.alpha * sums) ** self.beta

    def working(self, own: float, x: np.ndarray) -> Working:
        formula = f"{{own}} / ({self.bias:.4g} + {self.alpha:.4g}×({{sum}}))^{self.beta:.4g}"
        legend = "{sum} is the sum of the squares of {group}"
        return Working.of_terms(x, "{}²", formula, own=own) or Working.over(x, formula, legend, own=own, sum=x @ x)

    def extra_cells(self, output: Shape) -> int:
        return 2 * min(self.depth_radius, output[-1]) * (math.prod(output) + limits.PASS_CELLS)

    def links(self, x: np.ndarray) -> list[Links]:
        near = Link(self.channel_axis, lambda output, place: abs(output - place) <= self.depth_radius)
        return [across(x.ndim, ()) | {self.channel_axis: near}]
