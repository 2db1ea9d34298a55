"""Activation functions, alone or fused into the operator before them. Each kernel's `out` may be its `x`."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from engine.base import memory
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import UNIT, UNKNOWN, Interval
from engine.ir.spec import Spec
from engine.kernels.pieces import BAND, PIECE, in_pieces
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute

# erf(x) = tanh(c0 x + c1 x³ + ...) within 6e-8, by a minimax fit. The last term is positive, so large x give ±1.
_ERF = (1.12837971, 0.102765482, -1.84384989e-4, -6.25718191e-4, 8.97119419e-5, -5.98555871e-6, 1.58950653e-7)
_GELU = tuple(term / 2 ** (power + 0.5) for power, term in enumerate(_ERF))  # the same for x / √2
_GELU_APPROXIMATE = (math.sqrt(2 / math.pi), 0.044715 * math.sqrt(2 / math.pi))
SELU_ALPHA = 1.6732632
SELU_SCALE = 1.050701


def _tanh_of_odd_powers(x: np.ndarray, terms: Sequence[float], out: np.ndarray | None = None) -> np.ndarray:
    square, total = memory.empty((2, *x.shape), x.dtype)
    np.square(x, out=square)
    np.multiply(square, terms[-1], out=total)
    for term in terms[-2:0:-1]:
        total += term
        total *= square
    total += terms[0]
    total *= x
    return np.tanh(total, out=total if out is None else out)


def erf(x: np.ndarray) -> np.ndarray:
    return in_pieces(lambda piece, out: _tanh_of_odd_powers(piece, _ERF, out), x)


def _gelu(x: np.ndarray, out: np.ndarray, approximate: bool) -> None:
    gate = _tanh_of_odd_powers(x, _GELU_APPROXIMATE if approximate else _GELU)
    gate += 1
    gate *= 0.5
    np.multiply(x, gate, out=out)


def _relu(x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """With constant bounds, numpy's `clip` is three times as fast as its `maximum`."""
    return x.clip(0, np.inf, out=out) if x.dtype.kind == "f" else np.maximum(x, 0, out=out)


def leak(x: np.ndarray, slope: Any, out: np.ndarray) -> None:
    below = x.clip(-np.inf, 0) * slope
    np.add(_relu(x, out), below, out=out)


def _elu(x: np.ndarray, out: np.ndarray, alpha: float) -> np.ndarray:
    below = np.expm1(x.clip(-np.inf, 0)) * alpha
    return np.add(_relu(x, out), below, out=out)


def _celu(x: np.ndarray, out: np.ndarray, alpha: float) -> None:
    below = np.expm1(x.clip(-np.inf, 0) / alpha) * alpha
    np.add(_relu(x, out), below, out=out)


@cache
def _typed(dtype: np.dtype, *numbers: float) -> list[np.ndarray]:
    """On a small array, numpy takes longer to convert a Python number than to use it."""
    return [np.array(number, dtype) for number in numbers]


def _hard_sigmoid(x: np.ndarray, out: np.ndarray, alpha: float, beta: float) -> None:
    """Converters up to 2.7 store an alpha that no kernel reads. Only a stored beta marks the later form."""
    if beta:
        (x * alpha + beta).clip(0, 1, out=out)
    else:
        zero, three, six, sixth = _typed(x.dtype, 0, 3, 6, 1 / 6)
        np.multiply(np.add(x, three, out).clip(zero, six, out), sixth, out)


def _softplus(x: np.ndarray, out: np.ndarray) -> None:
    if x.dtype == np.float16:  # as the device has it, which overflows above 11
        np.log1p(np.exp(x), out=out)
    else:
        np.add(np.log1p(np.exp(-abs(x))), _relu(x), out=out)


def _times_sigmoid(factor: Any, x: np.ndarray, out: np.ndarray) -> None:
    divisor = np.negative(x)
    np.exp(divisor, out=divisor)
    divisor += 1
    np.divide(factor, divisor, out=out)


class Function(NamedTuple):
    kernel: Callable[..., Any]  # takes x, out and the settings
    numpy: str
    settings: tuple[str, ...] = ()  # the parameters of Activation that it reads
    on_integers: bool = False  # it also maps integers to integers
    gated: bool = False  # it is x times a gate from 0 to 1; the others only rise or only fall on each side of 0
    fused_settings: tuple[Any, ...] = ()  # what its settings are inside another operator, if it can be fused
    piece: int = PIECE  # cells at a time; more for a kernel that needs no scratch arrays

    @property
    def statements(self) -> str:
        """Python that sets `y` from `x` and the settings."""
        erf = "import math\nerf = np.vectorize(math.erf)\n" if "erf(" in self.numpy else ""
        return f"{erf}y = {self.numpy}"


FUNCTIONS = {
    "NO_ACTIVATION": Function(np.positive, "x", on_integers=True),
    "LINEAR": Function(np.positive, "x", on_integers=True),
    "RELU": Function(_relu, "np.maximum(x, 0)", on_integers=True),
    "RELU6": Function(lambda x, out=None: x.clip(0, 6, out=out), "np.clip(x, 0, 6)", on_integers=True),
    "RELU1": Function(lambda x, out: x.clip(-1, 1, out=out), "np.clip(x, -1, 1)", on_integers=True),
    "ABS": Function(np.abs, "abs(x)", on_integers=True),
    "SIGN": Function(np.sign, "np.sign(x)", on_integers=True),
    "HARD_TANH": Function(
        lambda x, out, low, high: x.clip(low, high, out=out), "np.clip(x, min_val, max_val)", ("min_val", "max_val")
    ),
    "LEAKY_RELU": Function(lambda x, out, alpha: leak(x, alpha, out), "np.where(x > 0, x, alpha * x)", ("alpha",)),
    "THRESHOLDRELU": Function(
        lambda x, out, alpha: np.copyto(out, np.where(x <= alpha, 0, x)),
        "np.where(x > alpha, x, 0)",
        ("alpha",),
        gated=True,
    ),
    "ELU": Function(_elu, "np.where(x > 0, x, alpha * (np.exp(x) - 1))", ("alpha",)),
    "CELU": Function(_celu, "np.where(x > 0, x, alpha * (np.exp(x / alpha) - 1))", ("alpha",)),
    "SELU": Function(
        lambda x, out: np.multiply(_elu(x, out, SELU_ALPHA), SELU_SCALE, out=out),
        f"{SELU_SCALE} * np.where(x > 0, x, {SELU_ALPHA} * (np.exp(x) - 1))",
    ),
    "SIGMOID": Function(lambda x, out: _times_sigmoid(1, x, out), "1 / (1 + np.exp(-x))"),
    "SWISH": Function(lambda x, out: _times_sigmoid(x, x, out), "x / (1 + np.exp(-x))", gated=True),
    "FAST_GELU": Function(lambda x, out: _times_sigmoid(x, x * 1.702, out), "x / (1 + np.exp(-1.702 * x))", gated=True),
    "HSIGMOID": Function(
        _hard_sigmoid,
        "np.clip(alpha * x + beta, 0, 1) if beta else np.clip(x + 3, 0, 6) / 6",
        ("alpha", "beta"),
        fused_settings=(0, 0),
        piece=2 * BAND,
    ),
    "HSWISH": Function(
        lambda x, out: np.multiply((x + 3).clip(0, 6) / 6, x, out=out), "x * np.clip(x + 3, 0, 6) / 6", gated=True
    ),
    "TANH": Function(np.tanh, "np.tanh(x)"),
    "SOFTSIGN": Function(lambda x, out: np.divide(x, abs(x) + 1, out=out), "x / (1 + abs(x))"),
    "SOFTPLUS": Function(_softplus, "np.log(1 + np.exp(x))"),
    "GELU": Function(
        _gelu,
        "x / 2 * (1 + (np.tanh(0.7978846 * (x + 0.044715 * x**3)) if approximate else erf(x / 2**0.5)))",
        ("approximate",),
        gated=True,
        fused_settings=(False,),
    ),
}


def activate(name: str, x: np.ndarray, out: np.ndarray | None = None, settings: Sequence[Any] = ()) -> np.ndarray:
    """Apply an ActivationType. `out` may be overwritten, which saves an allocation where it is `x` itself."""
    return np.asarray(activator(name, settings)(x, out))


def activator(name: str, settings: Sequence[Any] = ()) -> Callable[..., np.ndarray]:
    """`activate` with this name and these settings."""
    kernel = FUNCTIONS[name].kernel
    if name == "NO_ACTIVATION":
        return _unchanged
    if name in ("RELU", "RELU6"):  # a single numpy call gains nothing from working in pieces
        return kernel
    settings = settings or FUNCTIONS[name].fused_settings
    cells = FUNCTIONS[name].piece

    def applied(x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if x.size > cells or not x.ndim:
            return in_pieces(lambda piece, target: kernel(piece, target, *settings), x, out=out, cells=cells)
        out = np.empty(x.shape, x.dtype) if out is None else out
        kernel(x, out, *settings)
        return out

    return applied


def _unchanged(x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    return x


def activation_range(name: str, x: Interval, settings: Sequence[Any] = ()) -> Interval:
    if name == "NO_ACTIVATION" or x.undefined:
        return x
    if FUNCTIONS[name].gated:
        return x * UNIT
    points = np.array([x.low, min(max(x.low, 0), x.high), x.high], np.float64)
    with np.errstate(all="ignore"):
        return Interval.around(activate(name, points, settings=settings).tolist())


def function_for(name: str, x: Spec) -> Function:
    """The activation of this name, which must be defined on the dtype of `x`."""
    require(name in FUNCTIONS, "unknown-enum", "{node} has the activation {value}, which is no function", value=name)
    template = "{node} applies {value}, which works on floats, but {x} is {dtype}"
    require(x.dtype.kind == "f" or FUNCTIONS[name].on_integers, "input-type", template, value=name, x=x, dtype=x.dtype)
    return FUNCTIONS[name]


class Activated(Operator):
    """An operator that ends with a fused activation."""

    activation_type: str = attribute("A function applied to each result, which saves a node of its own.")

    def shapes(self) -> list[Shape | None]:
        shapes = super().shapes()
        name = self.activation_type
        if name != "NO_ACTIVATION":
            function = function_for(name, self.inputs[0])
            template = "{node} fuses {value}, which needs {names}, and only an Activation node can hold that"
            fusable = function.fused_settings or not function.settings
            require(fusable, "fused-activation", template, value=name, names=function.settings)
        return shapes

    def activated(self, y: np.ndarray) -> np.ndarray:
        """`y` must be the operator's own new array, since it may be changed in place."""
        if self.activation_type == "NO_ACTIVATION":
            return y
        y = np.asarray(y)
        return activate(self.activation_type, y, out=y)

    def int8_bounds(self, scale: np.ndarray, zero_point: np.ndarray) -> Interval | None:
        """An int8 kernel can fuse only what is a clip."""
        clips = self.activation_type in ("NO_ACTIVATION", "RELU", "RELU6")
        return activation_range(self.activation_type, UNKNOWN) if clips else None

    def as_numpy(self) -> str:
        if self.activation_type == "NO_ACTIVATION":
            return self.numpy
        function = FUNCTIONS[self.activation_type]
        settings = [f"{name} = {value}" for name, value in zip(function.settings, function.fused_settings)]
        return "\n".join([self.numpy, f"x = y  # the fused {self.activation_type}", *settings, function.statements])

    def spell_activated(self, spelled: str) -> str:
        return spelled if self.activation_type == "NO_ACTIVATION" else f"{self.activation_type.lower()}({spelled})"
