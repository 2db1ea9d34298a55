"""Sums along axes, and the rescalings that rest on them."""

import math

import numpy as np

from engine.ir.graph import Shape

_SHORT_ROW = 4096  # up to here a product with ones is as exact as numpy's own sum, and several times as fast
_CACHED_CELLS = 2**17  # what stays in the processor's cache from one pass to the next


def _in_short_rows(x: np.ndarray, axes: Shape) -> bool:
    return axes == (x.ndim - 1,) and x.size > 0 and x.shape[-1] <= _SHORT_ROW


def total(x: np.ndarray, axes: Shape) -> np.ndarray:
    """The sum, with the axes kept."""
    if _in_short_rows(x, axes):
        return (x.reshape(-1, x.shape[-1]) @ np.ones(x.shape[-1], x.dtype)).reshape(*x.shape[:-1], 1)
    # Across rows numpy adds one by one, which loses digits in float32.
    return np.asarray(x.sum(axes, np.float64, keepdims=True), x.dtype)


def standardised(x: np.ndarray, axes: Shape, epsilon: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A new array of `(x - mean) / sqrt(variance + epsilon)`, then the mean and the variance."""
    count = math.prod(x.shape[axis] for axis in axes)
    mean = total(x, axes) / count
    y = x - mean
    squares = np.vecdot(y, y)[..., None] if _in_short_rows(y, axes) else total(y * y, axes)
    variance = squares / count
    y *= 1 / np.sqrt(variance + epsilon)
    return y, mean, variance


def _minus_maximum(x: np.ndarray, axes: Shape) -> np.ndarray:
    return x - x.max(axes, keepdims=True, initial=-np.inf)


def softmax(x: np.ndarray, axes: Shape) -> np.ndarray:
    if x.size <= _CACHED_CELLS or not (_in_short_rows(x, axes) and x.flags.c_contiguous):
        return _softmax(x, axes)
    rows = x.reshape(-1, x.shape[-1])
    y = np.empty_like(rows)
    step = _CACHED_CELLS // x.shape[-1]
    for first in range(0, len(rows), step):
        _softmax(rows[first : first + step], (1,), y[first : first + step])
    return y.reshape(x.shape)


def _softmax(x: np.ndarray, axes: Shape, out: np.ndarray | None = None) -> np.ndarray:
    y = np.exp(x, out=out)
    sums = total(y, axes)
    # Finding each row's maximum costs more than all the rest, and is needed only near overflow or underflow.
    if not 1e-8 < sums.min(initial=1) <= sums.max(initial=1) < 1e30:
        sums = total(np.exp(_minus_maximum(x, axes), out=y), axes)
    y /= sums
    return y


def log_softmax(x: np.ndarray, axes: Shape) -> np.ndarray:
    y = _minus_maximum(x, axes)
    y -= np.log(total(np.exp(y), axes))
    return y
