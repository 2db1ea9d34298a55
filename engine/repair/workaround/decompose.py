"""Operators spelt out in simpler ones."""

from collections.abc import Callable
from functools import reduce as fold

import numpy as np

from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.kernels.activations import SELU_ALPHA, SELU_SCALE
from engine.ops.activation import GLU, Activation, PReLUFusion
from engine.ops.convolution.filtering import Filtering
from engine.ops.convolution.forward import Conv2DFusion
from engine.ops.convolution.transposed import Conv2dTransposeFusion
from engine.ops.elementwise.affine import ScaleFusion
from engine.ops.elementwise.binary import FloorDiv, LogicalAnd, LogicalOr, NotEqual, SquaredDifference
from engine.ops.elementwise.several import AddN, Eltwise
from engine.ops.elementwise.unary import Cast, Clip, ExpFusion, Square
from engine.ops.normalisation.shares import L2NormalizeFusion
from engine.ops.normalisation.standardise import (
    BatchNorm,
    FusedBatchNorm,
    Grouped,
    GroupNormFusion,
    LayerNormFusion,
    PerChannel,
)
from engine.ops.reduction.reduce import ReduceFusion
from engine.quirks.site import AnySite, Site
from engine.quirks.table import Operators
from engine.repair.workaround.parts import (
    activate,
    add,
    along,
    cast,
    cut,
    multiply,
    reduce,
    reshape,
    reshape_like,
    softplus,
    unchanged,
)
from engine.repair.workaround.steps import Make, Op, Rewrites, Step, Value, again, number, step

REWRITES = Rewrites()


def _decomposes(operators: Operators[Op]) -> Callable[[Make[Op]], Make[Op]]:
    return REWRITES.of(operators, "decompose {}")


def _clipped(x: Spec, low: float, high: float) -> Step:
    return step("Minimum", step("Maximum", x, number(low, x.dtype)), number(high, x.dtype))


def _is(comparison: str, x: Spec, value: float) -> Step:
    """As 0 or 1 in the dtype of `x`."""
    return cast(step(comparison, x, number(value, x.dtype)), x.dtype)


_ACTIVATIONS: dict[str, Callable[[Activation, Spec], Step]] = {
    "NO_ACTIVATION": lambda op, x: unchanged(x),
    "LINEAR": lambda op, x: unchanged(x),
    "ABS": lambda op, x: step("Abs", x),
    "RELU": lambda op, x: step("Maximum", x, np.zeros((), x.dtype)),
    "RELU1": lambda op, x: _clipped(x, -1, 1),
    "RELU6": lambda op, x: _clipped(x, 0, 6),
    "HARD_TANH": lambda op, x: _clipped(x, op.min_val, op.max_val),
    "SIGN": lambda op, x: step("SubFusion", _is("Greater", x, 0), _is("Less", x, 0)),
    "SOFTSIGN": lambda op, x: step("DivFusion", x, add(step("Abs", x), 1.0)),
    "SELU": lambda op, x: multiply(activate(x, "ELU", alpha=SELU_ALPHA), SELU_SCALE),
    "THRESHOLDRELU": lambda op, x: step("Where", step("LessEqual", x, float(op.alpha)), 0.0, x),
    "FAST_GELU": lambda op, x: multiply(x, activate(multiply(x, 1.702), "SIGMOID")),
    "HSIGMOID": lambda op, x: step("Clip", add(multiply(x, float(op.alpha)), float(op.beta)), min=0.0, max=1.0),
    "CELU": lambda op, x: multiply(activate(step("DivFusion", x, float(op.alpha)), "ELU", alpha=1.0), float(op.alpha)),
    "SOFTPLUS": lambda op, x: softplus(x),
}


@_decomposes(Activation)
def _activation(s: Site[Activation]) -> Step | None:
    spelt = _ACTIVATIONS.get(s.op.activation_type)
    return spelt(s.op, s.x) if spelt else None


@_decomposes(Clip)
def _clip(s: Site[Clip]) -> Step:
    return _clipped(s.x, s.op.min, s.op.max)


@_decomposes(PReLUFusion)
def _prelu(s: Site[PReLUFusion]) -> Step:
    slopes = along(s.inputs[1], s.op.channel_axis, s.x.rank)
    return add(step("Maximum", s.x, 0.0), multiply(step("Minimum", s.x, 0.0), slopes))


@_decomposes(GLU)
def _glu(s: Site[GLU]) -> Step:
    axis = s.op.axis
    half = s.y.shape[s.op.axis]
    return multiply(cut(s.x, s.x.rank, axis, 0, half), activate(cut(s.x, s.x.rank, axis, half, half), "SIGMOID"))


@_decomposes(ExpFusion)
def _exponential(s: Site[ExpFusion]) -> Step:
    op = s.op
    return step("ExpFusion", add(multiply(s.x, op.scale * op.log_base), op.shift * op.log_base))


@_decomposes(Square)
def _square(s: Site[Square]) -> Step:
    return multiply(s.x, s.x)


@_decomposes(SquaredDifference)
def _squared_difference(s: Site[SquaredDifference]) -> Step:
    difference = step("SubFusion", *s.inputs)
    return multiply(difference, difference)


@_decomposes(FloorDiv)
def _floor_division(s: Site[FloorDiv]) -> Step | None:
    """Less its remainder, the dividend divides evenly, and then the direction of rounding does not matter."""
    if s.x.dtype.kind != "i":
        return None
    return step("DivFusion", step("SubFusion", s.x, step("FloorMod", *s.inputs)), s.inputs[1])


@_decomposes(NotEqual)
def _not_equal(s: Site[NotEqual]) -> Step:
    return step("LogicalNot", step("Equal", *s.inputs))


@_decomposes((LogicalAnd, LogicalOr))
def _logic_on_numbers(s: AnySite) -> Step | None:
    return None if s.x.dtype == bool else cast(again(s, *(cast(spec, bool) for spec in s.inputs)), s.y.dtype)


@_decomposes(Cast)
def _cast_to_bool(s: Site[Cast]) -> Step | None:
    if s.y.dtype != bool or s.x.dtype.name not in ("float32", "int32"):
        return None
    return step("LogicalNot", step("Equal", s.x, np.zeros((), s.x.dtype)))


@_decomposes(Cast)
def _cast_by_way_of_float32(s: Site[Cast]) -> Step | None:
    return None if "float32" in (s.x.dtype, s.y.dtype) else cast(cast(s.x, "float32"), s.y.dtype)


@_decomposes((AddN, Eltwise))
def _in_pairs(s: AnySite) -> Step:
    kind = {"SUM": "AddFusion", "PROD": "MulFusion", "MAXIMUM": "Maximum"}[
        s.op.mode if isinstance(s.op, Eltwise) else "SUM"
    ]
    return fold(lambda total, x: step(kind, total, x), s.inputs[2:], step(kind, *s.inputs[:2]))


@_decomposes(ScaleFusion)
def _scale(s: Site[ScaleFusion]) -> Step:
    shape = (*s.inputs[1].shape, *(1,) * (s.x.rank - s.op.axis - s.inputs[1].rank))
    scale, *offset = (reshape(spec, shape) for spec in s.inputs[1:])
    if not offset:
        return step("MulFusion", s.x, scale, activation_type=s.op.activation_type)
    return step("AddFusion", multiply(s.x, scale), *offset, activation_type=s.op.activation_type)


@_decomposes(ReduceFusion)
def _reduction(s: Site[ReduceFusion]) -> Step:
    op = s.op

    def over(x: Value, mode: str) -> Step:
        return reduce(x, mode, op.axes, s.y.rank == s.x.rank)

    if op.coeff not in (0, 1):
        return multiply(over(s.x, op.mode), number(op.coeff, s.y.dtype))
    if op.mode == "ReduceMax":
        return step("Neg", over(step("Neg", s.x), "ReduceMin"))
    if op.mode in ("ReduceSumSquare", "ReduceASum"):
        return over(step("Abs", s.x) if op.mode == "ReduceASum" else multiply(s.x, s.x), "ReduceSum")
    return over(s.x, op.mode)


def _standardised(x: Value, axes: tuple[int, ...], epsilon: float) -> Step:
    centred = step("SubFusion", x, reduce(x, "ReduceMean", axes))
    variance = reduce(multiply(centred, centred), "ReduceMean", axes)
    return step("DivFusion", centred, step("Sqrt", add(variance, float(epsilon))))


def _scaled_per_channel(s: Site[PerChannel], x: Value, gamma: Spec, beta: Spec) -> Step:
    axis = s.op.channel_axis
    rank = s.x.rank
    return add(multiply(x, along(gamma, axis, rank)), along(beta, axis, rank))


@_decomposes(Grouped)
def _group_norm(s: Site[Grouped]) -> Step:
    x, gamma, beta = s.inputs
    channels = x.shape[s.op.channel_axis]
    groups = s.op.num_groups if isinstance(s.op, GroupNormFusion) else channels
    if s.op.channel_axis == 1:
        standard = _standardised(reshape(x, (0, groups, -1)), (2,), s.op.epsilon)
    else:
        standard = _standardised(reshape(x, (0, -1, groups, channels // groups)), (1, 3), s.op.epsilon)
    return _scaled_per_channel(s, reshape_like(standard, x), gamma, beta)


@_decomposes((BatchNorm, FusedBatchNorm))
def _batch_norm(s: Site[PerChannel]) -> Step:
    *weights, mean, variance = s.inputs[1:]
    spread = step("Sqrt", add(reshape(variance, (-1,)), float(s.op.epsilon)))
    standard = step("DivFusion", step("SubFusion", s.x, reshape(mean, (-1,))), spread)
    return _scaled_per_channel(s, standard, *weights) if weights else standard


@_decomposes(LayerNormFusion)
def _layer_norm(s: Site[LayerNormFusion]) -> Step:
    standard = _standardised(s.x, tuple(range(s.op.begin_norm_axis, s.x.rank)), s.op.epsilon)
    if len(s.inputs) == 1:
        return standard
    gamma, beta = (reshape(spec, s.x.shape[s.op.begin_params_axis :]) for spec in s.inputs[1:])
    return add(multiply(standard, gamma), beta)


@_decomposes(L2NormalizeFusion)
def _unit_length(s: Site[L2NormalizeFusion]) -> Step:
    squares = step("Maximum", reduce(multiply(s.x, s.x), "ReduceSum", s.op.axis), float(s.op.epsilon))
    return step("DivFusion", s.x, step("Sqrt", squares), activation_type=s.op.activation_type)


@_decomposes((Conv2DFusion, Conv2dTransposeFusion))
def _group_by_group(s: Site[Filtering]) -> Step | None:
    groups = s.op.group
    if groups == 1 or not all(spec.constant and spec.dtype == "float32" for spec in s.inputs[1:]):
        return None
    weights = [np.split(stored_values(s.tensors[spec.tensor]), groups) for spec in s.inputs[1:]]
    width = s.x.shape[3] // groups
    sizes = {"group": 1, "in_channel": width, "out_channel": s.y.shape[3] // groups}
    parts = [again(s, cut(s.x, 4, 3, k * width, width), *own, **sizes) for k, own in enumerate(zip(*weights))]
    return step("Concat", *parts, axis=3)
