"""Each takes `dy`, how the loss changes with a forward operator's output, and passes it back to an input."""

import math
from collections.abc import Callable

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.activations import erf
from engine.kernels.axes import same_shapes
from engine.kernels.cellwise import Cellwise
from engine.kernels.channels import channel_axis
from engine.kernels.moments import total
from engine.kernels.products import signed
from engine.kernels.slicing import Strided
from engine.opdef.links import Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells, listed
from engine.ops.shape.reshape import Reshape

_X = listed([-3, -1, 0, 2, 5])
_DY = listed([10, 20, 30, 40, 50])

# Each function's slope, from what the forward pass saved and `alpha`.
_SLOPES: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "RELU": lambda x, _: x > 0,
    "RELU6": lambda x, _: (x > 0) & (x < 6),
    "LEAKY_RELU": lambda x, alpha: np.where(x > 0, 1, np.float32(alpha)),
    "ELU": lambda y, alpha: np.where(y > 0, 1, y + alpha),
    "SIGMOID": lambda y, _: y * (1 - y),
    "TANH": lambda y, _: 1 - y * y,
    "HSIGMOID": lambda x, _: (abs(x) < 3) / np.float32(6),
    "HSWISH": lambda x, _: np.where(abs(x) < 3, x / 3 + 0.5, x > 0),
    "GELU": lambda x, _: (1 + erf(x / math.sqrt(2))) / 2 + x * np.exp(x * x / -2) / math.sqrt(2 * math.pi),
}


def require_gradient_of(dy: Spec, shape: Shape) -> None:
    template = "{node} undoes an operator whose output is {shape}, but the gradient {dy} is {other_shape}"
    require(dy.shape == shape, "gradient-shape", template, shape=shape, dy=dy, other_shape=dy.shape)


class Sloped(Cellwise):
    """The gradient of an elementwise function: the incoming gradient times the derivative."""

    shape_rule = "The inputs have one shape, which is also the output's."
    accepts = "f"

    def infer(self, *specs: Spec) -> Shape:
        same_shapes(specs, "works cell by cell")
        return specs[0].shape


class AbsGrad(Sloped):
    """The gradient of Abs: it passes where `x` was positive, flips where it was negative, and stops at 0."""

    formula = "sign({}) * {}"
    numpy = "y = np.where(x > 0, dy, np.where(x < 0, -dy, 0))"
    aliases = "PyTorch AbsBackward"
    example = {"x": _X, "dy": _DY}
    same_dtype = ("x", "dy")

    def compute(self, x: np.ndarray, dy: np.ndarray) -> np.ndarray:
        return np.sign(x) * dy


class ActivationGrad(Sloped):
    """The gradient of an Activation: the incoming gradient times the function's slope at each cell.

    `a` is the gradient and `b` the forward input; for ELU, `b` is the forward output. SIGMOID and TANH take the forward
    output first and the gradient second. RELU's slope is 0 below 0, so a unit that is off learns nothing.
    """

    activation_type: str = attribute("The forward function.")
    alpha: float = attribute("The slope of LEAKY_RELU below 0, or the depth of ELU.")

    numpy = """\
from math import erf, pi
match activation_type:
    case "RELU": y = a * (b > 0)
    case "RELU6": y = a * (b > 0) * (b < 6)
    case "LEAKY_RELU": y = np.where(b > 0, a, alpha * a)
    case "ELU": y = np.where(b > 0, a, (b + alpha) * a)
    case "SIGMOID": y = b * a * (1 - a)
    case "TANH": y = b * (1 - a**2)
    case "HSIGMOID": y = a * (abs(b) < 3) / 6
    case "HSWISH": y = a * np.select([b <= -3, b >= 3], [0, 1], (2 * b + 3) / 6)
    case "GELU": y = a * ((1 + np.vectorize(erf)(b / 2**0.5)) / 2 + b * np.exp(-(b**2) / 2) / (2 * pi) ** 0.5)"""
    aliases = "PyTorch threshold_backward, TensorFlow raw_ops.ReluGrad raw_ops.SigmoidGrad"
    example = {"a": _DY, "b": _X, "activation_type": "RELU"}
    same_dtype = ("a", "b")
    shape_only = ("forward_output",)

    @property
    def formula(self) -> str:
        return "{1} * slope({0})" if self.gradient_input else "{} * slope({})"

    def populate(self, *specs: Spec) -> None:
        template = "{node} has activation_type {value}, which is none of {names}"
        require(self.activation_type in _SLOPES, "unknown-enum", template, value=self.activation_type, names=[*_SLOPES])
        self.gradient_input = int(self.activation_type in ("SIGMOID", "TANH"))

    def compute(self, a: np.ndarray, b: np.ndarray, forward_output: np.ndarray | None = None) -> np.ndarray:
        dy, saved = (b, a) if self.gradient_input else (a, b)
        return dy * _SLOPES[self.activation_type](saved, self.alpha)

    def spell(self, *numbers: list[str]) -> str:
        return super().spell(*numbers[:2])


class BiasAddGrad(Operator):
    """The gradient of a bias. Each bias was added to a whole channel, so it collects that channel's gradients."""

    shape_rule = "The output has one value per channel, the last axis."
    numpy = "y = dy.reshape(-1, dy.shape[-1]).sum(0)"
    aliases = "TensorFlow raw_ops.BiasAddGrad"
    example = {"dy": cells(3, 2)}
    accepts = "f"

    def infer(self, dy: Spec) -> Shape:
        return (dy.shape[channel_axis(dy)],)

    def compute(self, dy: np.ndarray) -> np.ndarray:
        return total(dy, tuple(range(dy.ndim - 1))).ravel()

    def links(self, dy: np.ndarray) -> list[Links]:
        return [across(dy.ndim, range(dy.ndim - 1), kept=False)]

    def spell(self, dy: list[str]) -> str:
        return " + ".join(map(signed, dy))


class FlattenGrad(Reshape):
    """The gradient of Flatten. No value changed on the way forward, so the gradient only gets its old shape back."""

    example = {"x": cells(2, 6), "shape": (2, 2, 3)}


class StridedSliceGrad(Strided):
    """The gradient of StridedSlice: each cell goes back to where it was cut from, and all the others get 0."""

    shape: Shape = operand(1, "The shape of the tensor that was sliced.", "shape", least=0)
    begin: Shape = operand(2, "The slice's first position, for each entry.", "count")
    end: Shape = operand(3, "The position before which each entry stopped.", "count")
    strides: Shape = operand(4, "The step of each entry.", "count")

    shape_rule = "The output has `shape`. Slicing it must give the shape of `dy`."
    numpy = (
        "y = np.zeros(shape)\n"
        "positions = [start + step * np.arange(count) for start, step, count in zip(starts, steps, counts)]\n"
        "y[np.ix_(*positions)] = dy.reshape(counts)"
    )
    aliases = "PyTorch slice_backward, TensorFlow raw_ops.StridedSliceGrad"
    example = {"dy": cells(2, 3, first=1), "shape": (4, 6), "begin": (1, 0), "end": (3, 6), "strides": (1, 2)}
    moves = ("dy",)
    fills_zeros = True

    def populate(self, dy: Spec) -> None:
        sliced = Spec(self.shape, dy.dtype, dy.format, origin="the sliced tensor")
        self.select(sliced, self.begin, self.end, self.strides)

    def infer(self, dy: Spec) -> Shape:
        require_gradient_of(dy, self.sliced_shape)
        return self.shape

    def compute(self, dy: np.ndarray) -> np.ndarray:
        dx = np.zeros(self.shape, dy.dtype)
        dx[self.index()] = dy.reshape(self.counts)
        return dx
