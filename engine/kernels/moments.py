"""Sums along axes, and the rescalings that rest on them."""

import math
from collections.abc import Callable

import numpy as np

from engine.base import memory
from engine.base.cores import share
from engine.ir.graph import Shape
from engine.kernels.pieces import BAND, PIECE, bands

_SHORT_ROW = 4096  # up to here a product with ones is as exact as numpy's own sum, and several times as fast
_LONG_ROW = 256  # from here on, broadcasting along a row is faster without numpy's buffer


def _in_short_rows(x: np.ndarray, axes: Shape) -> bool:
    return axes == (x.ndim - 1,) and x.size > 0 and x.shape[-1] <= _SHORT_ROW


def total(x: np.ndarray, axes: Shape) -> np.ndarray:
    """The sum, with the axes kept."""
    if _in_short_rows(x, axes):
        # One product of all long rows would wake the threads of BLAS, which then keep the cores from ours.
        summed: Callable[..., np.ndarray] = np.matmul if x.shape[-1] < _LONG_ROW else np.vecdot
        return summed(x.reshape(-1, x.shape[-1]), np.ones(x.shape[-1], x.dtype)).reshape(*x.shape[:-1], 1)
    # Across rows numpy adds one by one, which loses digits in float32.
    return np.asarray(x.sum(axes, np.float64, keepdims=True), x.dtype)


def _by_row(function: np.ufunc, x: np.ndarray, column: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    if not x.ndim or x.shape[-1] < _LONG_ROW:
        return function(x, column, out=out)
    with np.errstate():  # which also restores the buffer's size
        np.setbufsize(_LONG_ROW)
        return function(x, column, out=out)


def standardised(x: np.ndarray, axes: Shape, epsilon: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A new array of `(x - mean) / sqrt(variance + epsilon)`, then the mean and the variance."""
    count = math.prod(x.shape[axis] for axis in axes)
    mean = total(x, axes) / count
    y = _by_row(np.subtract, x, mean)
    squares = np.vecdot(y, y)[..., None] if _in_short_rows(y, axes) else total(y * y, axes)
    variance = squares / count
    return _by_row(np.multiply, y, 1 / np.sqrt(variance + epsilon), y), mean, variance


def _minus_maximum(x: np.ndarray, axes: Shape) -> np.ndarray:
    return x - x.max(axes, keepdims=True, initial=-np.inf)


def softmax(x: np.ndarray, axes: Shape) -> np.ndarray:
    if x.size <= 2 * BAND or not (_in_short_rows(x, axes) and x.flags.c_contiguous):
        return _softmax(x, axes)
    rows = x.reshape(-1, x.shape[-1])
    y = memory.empty(rows.shape, x.dtype)
    share(lambda band: _softmax(rows[band], (1,), y[band]), bands(rows.shape[:1], 2 * BAND // x.shape[-1]))
    return y.reshape(x.shape)


def _softmax(x: np.ndarray, axes: Shape, out: np.ndarray | None = None) -> np.ndarray:
    y = np.exp(x, out=out)
    sums = total(y, axes)
    # Finding each row's maximum costs more than all the rest, and is needed only near overflow or underflow.
    if not 1e-8 < sums.min(initial=1) <= sums.max(initial=1) < 1e30:
        sums = total(np.exp(_minus_maximum(x, axes), out=y), axes)
    if y.size <= PIECE:  # where someone may read the numbers, a lone cell's share is exactly 1
        return np.divide(y, sums, out=y)
    return _by_row(np.multiply, y, 1 / sums, y)


def log_softmax(x: np.ndarray, axes: Shape) -> np.ndarray:
    y = _minus_maximum(x, axes)
    y -= np.log(total(np.exp(y), axes))
    return y
