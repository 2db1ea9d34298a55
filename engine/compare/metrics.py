"""How far two tensors are apart, and how far they may be."""

import math
from typing import Literal, NamedTuple

import numpy as np

from engine.analysis.statistics import CHUNK
from engine.base.errors import UsageError

Precision = Literal["float32", "float16", "int8"]

_EPSILON = float(np.finfo(np.float32).eps)
_NOISE = 1e-6  # what rounding leaves of values that should have cancelled
# For a node's own error, and then for all that it has gathered: a share of the largest reference value, or steps.
_SHARES = {"float32": (1e-4, 1e-3), "float16": (1e-2, 5e-2), "int8": (5e-2, 5e-2)}
_STEPS = (2.0, 8.0)


class Values(NamedTuple):
    """A tensor in real numbers, with how finely it was stored."""

    real: np.ndarray
    step: float | None = None  # of its quantisation
    precision: Precision = "float32"  # of its floats


class Difference(NamedTuple):
    """The figures cover the cells that are finite on both sides."""

    largest: float
    cosine: float
    mean_bias: float  # as `benchmark` has it: the mean relative error of the cells that differ, in percent
    peak: float  # the largest magnitude in the reference
    nonfinite: int  # cells with a NaN, or with an infinity that the other side lacks


class Tolerance(NamedTuple):
    """What is None follows the precision, and is then wider for inherited error than for a node's own."""

    relative: float | None = None  # for floats: a share of the largest value in the reference's tensor
    steps: float | None = None  # for quantised tensors
    float16: bool = False  # the device computed in float16, which an expected-output file cannot tell

    def limit(self, difference: Difference, step: float | None, precision: Precision, own: bool) -> float:
        if not all(value is None or 0 <= value < math.inf for value in (self.relative, self.steps)):
            raise UsageError("A tolerance must be a finite number, and at least 0.")
        if step:
            return ((_STEPS[not own] if self.steps is None else self.steps) + 0.01) * step  # steps are inexact floats
        if self.relative is not None:
            return self.relative * difference.peak
        precision = coarsest(precision, "float16" if self.float16 else "float32")
        return _SHARES[precision][not own] * difference.peak + _NOISE


def coarsest(*precisions: Precision) -> Precision:
    return max(precisions, key=list(_SHARES).index)


def measure(ours: np.ndarray, reference: np.ndarray) -> Difference:
    """For arrays of one shape, read in chunks so that no temporary grows with them."""
    largest = peak = bias = product = our_squares = their_squares = 0.0
    differing = nonfinite = 0
    flags = ["external_loop", "buffered", "zerosize_ok"]
    with np.errstate(all="ignore"):
        for a, e in np.nditer([ours, reference], flags, op_dtypes=["f8", "f8"], buffersize=CHUNK):  # type: ignore[arg-type]
            finite = np.isfinite(a) & np.isfinite(e)
            if not finite.all():
                nonfinite += int(np.count_nonzero(~finite & (a != e)))
                a, e = a[finite], e[finite]
            gap, size = np.abs(a - e), np.abs(e)
            largest, peak = max(largest, gap.max(initial=0)), max(peak, size.max(initial=0))
            product, our_squares, their_squares = product + a @ e, our_squares + a @ a, their_squares + e @ e
            differs = gap > 1e-8 + 1e-5 * size
            gap, size = gap[differs], size[differs]
            errors = np.where(size < _EPSILON, gap, gap / size)[(size >= _EPSILON) | (gap > 1e-5)]
            bias, differing = bias + errors.sum(), differing + errors.size
        lengths = math.sqrt(our_squares) * math.sqrt(their_squares)
        cosine = float(np.clip(product / lengths, -1, 1)) if lengths else float(our_squares == their_squares)
    return Difference(float(largest), cosine, float(100 * bias / max(differing, 1)), float(peak), nonfinite)
