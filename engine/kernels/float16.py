"""Sums as a device's float16 kernels take them, which decides where they overflow or stall."""

import math

import numpy as np

from engine.ir.graph import Shape

_LANES = 8  # float16 values in a vector register


def rounded(x: np.ndarray) -> np.ndarray:
    """The nearest float16 values, as float32."""
    return x.astype(np.float16).astype(np.float32)


def accumulate(combine: np.ufunc, x: np.ndarray, axis: int) -> np.ndarray:
    """Combine the cells along an axis one by one, rounding to float16 each time. The axis is kept."""
    return combine.accumulate(x.astype(np.float16, copy=False), axis).take([-1], axis)


def total(x: np.ndarray, axis: int) -> np.ndarray:
    """The sum as float32, with the axis kept. Sums that fill a vector register run in float16, the rest in float32."""
    columns = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
    sums = columns.sum(1, np.float32, keepdims=True)
    in_vectors = columns.shape[2] // _LANES * _LANES
    sums[..., :in_vectors] = accumulate(np.add, columns[..., :in_vectors], 1)
    return sums.reshape(*x.shape[:axis], 1, *x.shape[axis + 1 :])


def mean(x: np.ndarray, axes: Shape) -> np.ndarray:
    """Means are summed in float32. The axes are kept."""
    return x.sum(axes, np.float32, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


def standardised(x: np.ndarray, mean: np.ndarray, variance: np.ndarray, epsilon: float) -> np.ndarray:
    """A new float16 array. An infinite variance gives zeros, not NaN."""
    factor = 1 / np.sqrt(variance.astype(np.float32) + epsilon)
    return (x - mean.astype(np.float16)) * factor.astype(np.float16)
