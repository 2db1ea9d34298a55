"""Bounds on the values that a tensor can hold."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Interval:
    """Every cell that is a number lies from `low` to `high`. An infinite end means that a cell is known to be infinite.

    An operation that may turn such a cell into NaN gives `UNDEFINED`.
    """

    low: float
    high: float

    @staticmethod
    def of(values: np.ndarray) -> "Interval":
        return Interval(float(values.min()), float(values.max())) if values.size else ZERO

    @staticmethod
    def around(numbers: Iterable[float]) -> "Interval":
        numbers = list(numbers)
        return UNDEFINED if any(map(math.isnan, numbers)) else Interval(min(numbers), max(numbers))

    @staticmethod
    def hull(intervals: Iterable["Interval"]) -> "Interval":
        return Interval.around(end for interval in intervals for end in (interval.low, interval.high))

    @property
    def undefined(self) -> bool:
        return math.isnan(self.low)

    @property
    def infinite(self) -> bool:
        return math.isinf(self.low) or math.isinf(self.high)

    def __contains__(self, number: float) -> bool:
        return self.low <= number <= self.high

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(max(self.low, -self.high, 0.0), max(-self.low, self.high))

    def __add__(self, other: "Interval") -> "Interval":
        return Interval.around(a + b for a in (self.low, self.high) for b in (other.low, other.high))

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        if (self.infinite and 0 in other) or (other.infinite and 0 in self):
            return UNDEFINED
        return Interval.around(a * b for a in (self.low, self.high) for b in (other.low, other.high))

    def __truediv__(self, other: "Interval") -> "Interval":
        if other.infinite:
            return UNDEFINED  # the dividend is lost, or the result is NaN
        if other.low > 0 or other.high < 0:
            return self * Interval(1 / other.high, 1 / other.low)
        return self * (NON_NEGATIVE if other.low == 0 else UNKNOWN)

    def mapped(self, monotonic: Callable[[Any], Any]) -> "Interval":
        """The image under a numpy function that only rises or only falls."""
        with np.errstate(all="ignore"):
            return Interval.around(monotonic(np.array([self.low, self.high])).tolist())

    def clipped(self, low: float, high: float = math.inf) -> "Interval":
        return self if self.undefined else Interval(min(max(self.low, low), high), min(max(self.high, low), high))


ZERO, UNIT, SIGNED_UNIT = Interval(0.0, 0.0), Interval(0.0, 1.0), Interval(-1.0, 1.0)
UNKNOWN, NON_NEGATIVE = Interval(-LARGEST, LARGEST), Interval(0.0, LARGEST)
UNDEFINED = Interval(math.nan, math.nan)
