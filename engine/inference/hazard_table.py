"""Where the runtime departs from a definition only on some data.

A check notes a row where the ranges of the node's inputs make its cause possible, and a run tests it on real values.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import Diagnostic
from engine.inference import int8
from engine.inference.stages import Resolved
from engine.ir.graph import Node, Tensor
from engine.ir.interval import Interval
from engine.kernels import fixed_point
from engine.quirks.builds import ARM_FLOAT16, ARM_FLOAT32, BUILDS, X86, Builds

_LOST = 2e-6  # float32 holds E[x²] to 1e-7 of its size, which is a twentieth of a variance that is this share of it


class Values(NamedTuple):
    """A node with the values that a run gave it."""

    resolved: Resolved
    tensors: Sequence[Tensor]
    stored: Sequence[np.ndarray]  # every input, as it is stored
    real: Sequence[np.ndarray]  # the data inputs, as the operator sees them

    @property
    def op(self) -> Any:
        return self.resolved.op

    @property
    def x(self) -> np.ndarray:
        return self.real[0]


class Hazard(NamedTuple):
    kinds: str
    rule: str
    cause: str  # goes on from "may be given" and from "is given"
    effect: str  # goes on from "the runtime"
    way_round: str
    happens: Callable[[Values], Any] | None  # None where a run has nothing to add
    # Takes the operator and a function that gives a data input's range. None where only a run can tell.
    possible: Callable[[Any, Callable[[int], Interval]], Any] | None
    builds: Builds = BUILDS
    int8: bool = False  # it is about the int8 kernel; all other rows are about the other kernels

    def note(self, node: Node) -> Diagnostic:
        return Diagnostic("info", self.rule, node.name, self._sentence(node, "may be"), node.index, {}, self.builds)

    def warning(self, node: Node) -> Diagnostic:
        return Diagnostic("warning", self.rule, node.name, self._sentence(node, "is"), node.index, {}, self.builds)

    def _sentence(self, node: Node, verb: str) -> str:
        where = "" if self.builds == BUILDS else f" ({', '.join(self.builds)})"
        return f"{node.name} {verb} given {self.cause}. The runtime{where} then {self.effect}. {self.way_round}."


def _holds_half(x: Interval) -> bool:
    return math.ceil(x.low - 0.5) + 0.5 <= x.high


def _may_leave_its_axes(op: Any, range_of: Callable[[int], Interval]) -> bool:
    x, indices = op.inputs[:2]
    return range_of(1).low < 0 or range_of(1).high >= min(x.shape[: indices.shape[-1]], default=0)


def _repeats_a_row(indices: np.ndarray) -> bool:
    rows = indices.reshape(-1, indices.shape[-1]) if indices.size else indices.reshape(0, 1)
    return len(np.unique(rows, axis=0)) < len(rows)


def _variance_cancels(v: Values, rows: np.ndarray) -> bool:
    first, last = rows[:, 0], rows[:, -1]  # two cells that differ widely clear a row without its sums
    rows = rows[abs(first - last) <= 4 * math.sqrt(_LOST * rows.shape[1]) * np.maximum(abs(first), abs(last))]
    return bool((rows.var(1, np.float64) + v.op.epsilon < _LOST * rows.mean(1, np.float64) ** 2).any())


def _row_variance_cancels(v: Values) -> bool:
    return _variance_cancels(v, v.x.reshape(-1, max(v.op.norm_inner_size, 1)))


def _channel_variance_cancels(v: Values) -> bool:
    channels = np.moveaxis(v.x, v.op.channel_axis, 1)
    return bool(v.x.size) and _variance_cancels(v, channels.reshape(math.prod(channels.shape[:2]), -1))


def _misses_its_epsilon(v: Values) -> bool:
    """Whether the usual epsilon would move the result by more than a hundredth of its largest value."""
    if v.op.epsilon:
        return False
    usual = copy.copy(v.op)
    usual.epsilon = 1e-5
    with np.errstate(all="ignore"):
        results = (op.compute(*v.real) for op in (v.op, usual))
        ours, meant = (y[0] if isinstance(y, tuple | list) else y for y in results)
        return bool(np.isfinite(meant).all() and not (abs(ours - meant) <= abs(meant).max(initial=0) / 100).all())


def _softmax_wraps(v: Values) -> bool:
    x = int8.operand(v.tensors, v.op, v.resolved.inputs, 0, v.stored)
    assert isinstance(x, fixed_point.Quantised)
    return not np.array_equal(fixed_point.softmax(x, v.op.axis), fixed_point.softmax(x, v.op.axis, wraps=True))


def _pool_sum_wraps(v: Values) -> bool:
    """Channels are summed in blocks of 8 with 128 added to each cell, and the rest as they are."""
    x, in_blocks = v.stored[0].astype(np.float64), v.x.shape[3] // 8 * 8
    x[..., :in_blocks] += 128
    return bool((abs(v.op.sums(x)) > 2**15 - 1).any())


_FAILS = "fails the whole run, where the definition gives NaN or infinity"
_LOSES_VARIANCE = "loses the variance, which it takes as E[x²] - E[x]², and gives wrong values or NaN"
_CENTRE = "Subtract the mean first, or raise epsilon"
_CLIP = "Clip the input first"

HAZARDS = [
    Hazard(
        "Sqrt Rsqrt Log Log1p", "outside-domain", "a number outside its domain", _FAILS, _CLIP,
        lambda v: (v.x < v.op.domain_start).any(), lambda op, range_of: range_of(0).low < op.domain_start,
    ),
    Hazard(
        "Reciprocal", "outside-domain", "a 0", _FAILS, _CLIP,
        lambda v: not v.x.all(), lambda op, range_of: 0 in range_of(0),
    ),
    Hazard(
        "Round", "round-halves", "an exact half", "may round it away from zero, and not to the even number",
        "Use Floor(x + 0.5) for one answer everywhere",
        lambda v: (abs(v.x) % 2 == 0.5).any(), lambda op, range_of: _holds_half(range_of(0)),
    ),
    Hazard(
        "Cos", "approximated", "an angle whose cosine is only approximated", "is off by up to 0.002",
        "Use the Sin of x + π/2 where that matters", None, lambda op, range_of: not op.inputs[0].constant, X86,
    ),
    Hazard(
        "Rsqrt", "approximated", "a number whose root is only estimated", "is off by up to 0.3%",
        "Divide by a Sqrt where that matters", None, lambda op, range_of: not op.inputs[0].constant, ARM_FLOAT32,
    ),
    Hazard(
        "Activation", "float16-overflow", "a number above 11", "gives infinity for its SOFTPLUS",
        "Compute relu(x) + softplus(-|x|)", None,
        lambda op, range_of: op.activation_type == "SOFTPLUS" and range_of(0).high > 11, ARM_FLOAT16,
    ),
    Hazard(
        "GatherNd", "negative-coordinate", "a negative coordinate",
        "fails the whole run, where the definition counts from the end", "Count from the front",
        lambda v: (v.real[1] < 0).any(), lambda op, range_of: range_of(1).low < 0,
    ),
    Hazard(
        "ScatterNdUpdate TensorScatterAdd", "scatter-unchecked", "a coordinate outside its axis",
        "writes elsewhere, where by definition a negative one counts from the end", "Keep them inside the axes",
        lambda v: (v.real[1] < 0).any(),
        _may_leave_its_axes,
    ),
    Hazard(
        "ScatterNd", "scatter-repeats", "an index twice",
        "keeps only the last update, where the definition adds them up",
        "Use TensorScatterAdd on zeros",
        lambda v: _repeats_a_row(v.x), lambda op, range_of: math.prod(op.inputs[0].shape[:-1]) > 1,
    ),
    Hazard(
        "NonMaxSuppression", "nms-no-threshold", "a score of 0 or less, and has no score threshold",
        "drops that box, where by definition every box takes part", "Give a threshold below the lowest score",
        lambda v: v.op.score_threshold is None and (v.real[1] <= 0).any(),
        lambda op, range_of: op.score_threshold is None and range_of(1).low <= 0,
    ),
    Hazard(
        "LayerNormFusion", "variance-cancels", "a row whose spread is tiny beside its mean",
        _LOSES_VARIANCE, _CENTRE, _row_variance_cancels, None,
    ),
    Hazard(
        "InstanceNorm", "variance-cancels", "a channel whose spread is tiny beside its mean",
        _LOSES_VARIANCE, _CENTRE, _channel_variance_cancels, None,
    ),
    Hazard(
        "LayerNormFusion InstanceNorm GroupNormFusion", "zero-epsilon",
        "nearly equal values, such as padding, and has an epsilon of 0, as a converter can leave it",
        "divides by almost nothing, and gives NaN or enlarges their noise",
        "Set epsilon to the source model's, usually 1e-5", _misses_its_epsilon, lambda op, range_of: op.epsilon == 0,
    ),
    Hazard(
        "Activation", "int8-sigmoid-top", "the int8 value 127", "gives 0 for its SIGMOID",
        "Widen the input's range so that no value reaches its end",
        lambda v: v.op.activation_type == "SIGMOID" and (v.stored[0] == 127).any(),
        lambda op, range_of: op.activation_type == "SIGMOID", int8=True,
    ),
    Hazard(
        "Softmax", "int8-softmax-wraps", "int8 scores that lie far below the best",
        "overflows its int32, and can give such a score a large share",
        "Keep this node in float32, or its input's scale below 1/8",
        _softmax_wraps, lambda op, range_of: range_of(0).high - range_of(0).low >= 255 / 8, int8=True,
    ),
    Hazard(
        "AvgPoolFusion", "int8-pool-sum", "an int8 window whose sum passes 32,767",
        "overflows its int16, and gives a wrong mean",
        "Pool in two steps of at most 128 cells, or keep this node in float32",
        _pool_sum_wraps, lambda op, range_of: math.prod(op.kernel_size) > 128, int8=True,
    ),
]  # fmt: skip

_BY_KIND: dict[str, list[Hazard]] = {}
for _hazard in HAZARDS:
    for _kind in _hazard.kinds.split():
        _BY_KIND.setdefault(_kind, []).append(_hazard)


def hazards_of(resolved: Resolved) -> list[Hazard]:
    rows = _BY_KIND.get(resolved.node.kind)
    if not rows or not resolved.op or not resolved.op.positions:
        return []
    is_int8 = resolved.converts and resolved.inputs[resolved.op.positions[0]].dtype == np.int8
    return [row for row in rows if row.int8 == is_int8]
