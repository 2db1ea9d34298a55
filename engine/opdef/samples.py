"""Recipes for small arrays: the inputs of operators' examples, and of runs for which the user gives none."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from engine.ir.graph import Shape

Pattern = Literal["count", "random", "digits", "listed"]


class Sample(NamedTuple):
    """Nothing is allocated until `array` is called, so declaring an example costs nothing at import."""

    shape: Shape
    dtype: str = "float32"
    pattern: Pattern = "count"
    numbers: tuple[Any, ...] = ()  # count: the first; digits: lowest and highest; listed: the values, repeated to fit
    constant: bool = False
    format: str = "NHWC"

    def array(self, seed: int = 0) -> np.ndarray:
        dtype = np.dtype(self.dtype)
        size = math.prod(self.shape)
        random = np.random.default_rng(seed)
        if self.pattern == "listed":
            flat = np.resize(np.array(self.numbers), size)
        elif self.pattern == "count":
            flat = np.arange(size) + sum(self.numbers)
            flat = flat % 2 if dtype.kind == "b" else flat
        elif self.pattern == "digits":
            flat = random.integers(self.numbers[0], self.numbers[1], size, endpoint=True)
        elif dtype.kind == "f":
            flat = random.random(size, np.float32)
        elif dtype.kind in "iu" and dtype.itemsize == 1:
            flat = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, size, dtype, endpoint=True)
        else:
            flat = random.integers(0, 2, size, np.int8)  # valid as a mask, and as an index into any table
        return flat.astype(dtype, copy=False).reshape(self.shape)


def cells(*shape: int, first: int = 0, dtype: str = "float32") -> Sample:
    """0, 1, 2, ..., so that movement can be seen."""
    return Sample(shape, dtype, "count", (first,))


def digits(*shape: int, low: int = -4, high: int = 9, dtype: str = "float32") -> Sample:
    """Seeded whole numbers, small enough to do the sums in one's head."""
    return Sample(shape, dtype, "digits", (low, high))


def listed(values: Any, dtype: str = "float32") -> Sample:
    """These values, given as a number or nested lists."""
    array = np.array(values)
    return Sample(array.shape, dtype, "listed", tuple(array.ravel().tolist()))


def constant(sample: Sample) -> Sample:
    """Stored in the model, as weights are."""
    return sample._replace(constant=True)
