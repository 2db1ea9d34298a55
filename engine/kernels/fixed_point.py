"""The integer arithmetic of the runtime's int8 kernels, which rounds where and how they do.

It is the scheme of gemmlowp: a real factor becomes a 31-bit mantissa and a shift. Sums are held in int64 here, and
saturate where the runtime's int32 would wrap round.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.base import limits
from engine.ir.graph import Shape

_ONE = 2**31 - 1  # the nearest to 1 that a fraction of 31 bits gets
_ADD_HEADROOM = 2**20  # both terms of a sum are enlarged by this before they are brought to one scale
_SCORE_BITS = 26  # the fraction bits of a softmax's scores
_SUM_BITS = 19  # and those of its sum of exponentials


class Quantised(NamedTuple):
    """An int8 input. Weights may have one scale and zero point per output channel, shaped to broadcast."""

    values: np.ndarray
    scale: np.ndarray
    zero_point: np.ndarray

    def steps(self, dtype: type = np.int64) -> np.ndarray:
        """How many steps each value lies from the real 0."""
        limits.reserve(self.values.shape, 8)
        return np.asarray(np.subtract(self.values, self.zero_point, dtype=dtype, order="C"))


def round_half_away(x: np.ndarray) -> np.ndarray:
    return np.trunc(x + np.copysign(0.5, x, dtype=np.float64))


def _multiply_add(x: np.ndarray, factor: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """In float32 with one rounding, as a processor's fused instruction does it."""
    return np.asarray(x.astype(np.float64) * factor + offset, np.float32)


def quantise(x: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The runtime multiplies by the scale's inverse, and adds the zero point before it rounds."""
    shifted = _multiply_add(np.nan_to_num(x), 1 / scale.astype(np.float32), zero_point)
    return np.asarray(round_half_away(shifted).clip(np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


def _times_fraction(x: np.ndarray, fraction: np.ndarray | int) -> np.ndarray:
    """x * fraction / 2³¹, with halves rounded up."""
    return (x * fraction + 2**30) >> 31


def _shifted_right(x: np.ndarray, bits: np.ndarray | int) -> np.ndarray:
    """x / 2^bits, with halves rounded away from zero."""
    bits = np.minimum(bits, 31, dtype=np.int64)
    half = (1 << bits) >> 1
    return (x + half - ((x < 0) & (half > 0))) >> bits


def _saturated(x: np.ndarray) -> np.ndarray:
    return np.clip(x, -_ONE - 1, _ONE)


def _split(factor: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The mantissa, from 2³⁰ to below 2³¹, and the exponent of a factor."""
    fraction, exponent = np.frexp(np.nan_to_num(np.asarray(factor, np.float64)))
    mantissa = round_half_away(fraction * 2**31).astype(np.int64)
    carry = mantissa == 2**31
    return mantissa >> carry, exponent.astype(np.int64) + carry


def rescale(x: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    """Integers times a real factor. It rounds twice, and so can end a step away from the nearest integer."""
    mantissa, exponent = _split(factor)
    if (exponent > 0).any():
        x = _saturated(_saturated(x) << exponent.clip(0, 31))
    return _shifted_right(_times_fraction(x, mantissa), np.maximum(-exponent, 0))


def scale_of_product(a: Quantised, b: Quantised) -> np.ndarray:
    """The runtime multiplies scales in float32."""
    return a.scale.astype(np.float32) * b.scale.astype(np.float32)


def rescale_in_float(steps: np.ndarray, scale: np.ndarray, output_scale: np.ndarray) -> np.ndarray:
    """Pooling changes scale with an ordinary float factor."""
    return round_half_away(steps.astype(np.float64) * (scale.astype(np.float32) / output_scale.astype(np.float32)))


def requantise(x: Quantised, output_scale: np.ndarray) -> np.ndarray:
    """The steps of `x` at another scale, as Concat finds them: wholly in float32."""
    factor = x.scale.astype(np.float32) * (1 / output_scale.astype(np.float32))
    return round_half_away(_multiply_add(x.values, factor, -x.zero_point.astype(np.float32) * factor))


def add(a: Quantised, b: Quantised, output_scale: np.ndarray) -> np.ndarray:
    common = 2 * max(float(a.scale), float(b.scale))
    left, right = (rescale(x.steps() * _ADD_HEADROOM, x.scale / common) for x in (a, b))
    return rescale(left + right, common / (_ADD_HEADROOM * output_scale))


def multiply(a: Quantised, b: Quantised, output_scale: np.ndarray) -> np.ndarray:
    return rescale(a.steps() * b.steps(), scale_of_product(a, b) / output_scale.astype(np.float32))


def softmax(x: Quantised, axes: Shape, wraps: bool = False) -> np.ndarray:
    """Each share in 256ths. `wraps` lets a score far below the best overflow int32, as it does in the runtime."""
    mantissa, exponent = _split(min(float(x.scale.astype(np.float32)) * 2**_SCORE_BITS, _ONE))
    gaps = -np.arange(256) << max(int(exponent), 0)  # an int8 score lies at most 255 steps below the best
    table = _exp(_times_fraction(gaps.astype(np.int32).astype(np.int64) if wraps else _saturated(gaps), mantissa))
    if not wraps:
        table[gaps < -_ONE - 1] = 0
    steps = x.steps()
    exponentials = table[steps.max(axes, keepdims=True, initial=-(2**31)) - steps]
    sums = np.maximum(_shifted_right(exponentials, 31 - _SUM_BITS).sum(axes, keepdims=True), 2**_SUM_BITS)
    fractions, bits = np.frexp(sums)
    inverses = _inverse((fractions * 2**32).astype(np.int64) - 2**31)
    return _shifted_right(_times_fraction(exponentials, inverses), bits - 1 - _SUM_BITS + 31 - 8)


def _fraction(number: float, bits: int = 31) -> int:
    return round(number * 2**bits)


def _exp(scores: np.ndarray) -> np.ndarray:
    """e to the power of scores of at most 0, as fractions of 31 bits.

    A Taylor series about -1/8 covers the last quarter, and each higher bit of the score brings a constant factor.
    """
    quarter = 1 << (_SCORE_BITS - 2)
    last_quarter = (scores & (quarter - 1)) - quarter
    x = (last_quarter << (31 - _SCORE_BITS)) + _fraction(1 / 8)
    square = _times_fraction(x, x)
    higher = _shifted_right(_times_fraction(square, square), 2) + _times_fraction(square, x)
    series = x + _shifted_right(_times_fraction(higher, _fraction(1 / 3)) + square, 1)
    centre = _fraction(math.exp(-1 / 8))
    y = centre + _times_fraction(series, centre)
    for power in range(-2, 5):
        has_bit = (last_quarter - scores) >> (_SCORE_BITS + power) & 1
        y = np.where(has_bit, _times_fraction(y, _fraction(math.exp(-(2**power)))), y)
    return np.where(scores == 0, _ONE, y)


def _inverse(x: np.ndarray) -> np.ndarray:
    """1 / (1 + x) for fractions of 31 bits, by three steps of Newton's method with 29."""
    half_divisor = (x + _ONE + 1) >> 1
    y = _fraction(48 / 17, 29) + _times_fraction(half_divisor, _fraction(-32 / 17, 29))
    for _ in range(3):
        y = y + _saturated(_times_fraction(y, 2**29 - _times_fraction(half_divisor, y)) << 2)
    return _saturated(y << 1)
