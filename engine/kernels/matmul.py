"""Matrix products.

On each call, BLAS copies both matrices into its own layout, which takes as long as multiplying if there are few rows.
Where it has small kernels, which copy nothing, we lay the right side out as narrow panels, once for a weight, and
multiply block by block.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from engine.base import cores, memory
from engine.ir.graph import Shape
from engine.kernels.pieces import evenly
from engine.kernels.prepared import Bias, Kernel, biased
from engine.kernels.windows import as_items

_SMALL_PRODUCT = 10**6  # the multiply-adds up to which OpenBLAS takes a small kernel
_KERNEL_ROWS = 6  # that a small kernel does at once
_FEW_MULTIPLY_ADDS = 2**18  # up to here, panels gain less than they cost
_ONE_PANEL = 3 * 2**15  # cells of a right side that need not be cut
_CACHE_WAY = 2**11  # addresses this many bytes apart compete for the same few lines
_SHARED_MULTIPLY_ADDS = 2**23  # less is not worth waking another thread


def product(a: Shape, b: Shape, dtype: np.dtype, transposed: bool = False) -> Kernel:
    """The fastest way to `a @ b`, or with `transposed`, to `a @ b.swapaxes(-1, -2)`."""
    if transposed and len(b) == 2 and math.prod(a[:-1]) == 1:
        return _OneRow((*a[:-1], b[0]), b)
    return Product(a, b, dtype, transposed)


class _OneRow(Kernel):
    """A dot product for each row of the weights reads them in order, which is faster than BLAS's own way."""

    def __init__(self, shape: Shape, w: Shape) -> None:
        self._shape = shape
        self._w = w

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        y = np.vecdot(w.reshape(self._w), x.ravel())
        if bias is not None:
            y += bias.ravel()
        return y.reshape(self._shape)


class Product(Kernel):
    """Its weights may have more axes of size 1 than `b`, as pointwise filters do."""

    def __init__(self, a: Shape, b: Shape, dtype: np.dtype, transposed: bool = False) -> None:
        self._b = b
        self._transposed = transposed
        self._vectors = len(a) < 2 or len(b) < 2
        if self._vectors:
            return
        depth = a[-1]
        columns = b[-2] if transposed else b[-1]
        stack = np.broadcast_shapes(a[:-2], b[:-2]) if len(b) > 2 else a[:-2]
        self._shape = (*stack, a[-2], columns)
        # One tall product is faster than one for each matrix of the stack.
        self._left = (math.prod(a[:-1]), depth) if len(b) == 2 else a
        self._out = (self._left[0], columns) if len(b) == 2 else self._shape
        self.form = self._width = panel_width(self._left[-2], depth, columns, dtype)
        # If the rows are short, adding a 1 to each is quicker than adding the bias to the results.
        self._takes_ones = self._width and len(b) == 2 and 2 * depth <= columns

    def lay_out(self, w: np.ndarray, bias: Bias) -> np.ndarray:
        return as_panels(self._right(w), self._width, bias if self._takes_ones else None) if self.form else w

    def _right(self, w: np.ndarray) -> np.ndarray:
        return w.reshape(self._b).swapaxes(-1, -2) if self._transposed else w

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        if self._vectors:
            return biased(np.asarray(x @ self._right(w)), bias)
        a = x.reshape(self._left)
        if bias is not None and self._takes_ones:
            a, bias = _with_ones(a), None
        y = memory.empty(self._out, x.dtype)
        multiply(a, laid_out if self.form else as_panels(self._right(w), 0), y)
        return biased(y, bias).reshape(self._shape)


def _with_ones(a: np.ndarray) -> np.ndarray:
    longer = np.empty((len(a), a.shape[1] + 1), a.dtype)
    as_items(longer[:, :-1])[...] = as_items(np.ascontiguousarray(a))
    longer[:, -1] = 1
    return longer


def panel_width(rows: int, depth: int, columns: int, dtype: np.dtype) -> int:
    """The fastest width, or 0 if the right side is best left as it is."""
    if rows < 2 * _KERNEL_ROWS or rows * depth * columns <= _FEW_MULTIPLY_ADDS or dtype != np.float32:
        return 0
    width = 64 if depth <= 512 and columns % 64 != 32 else 32
    if columns < width or (columns % width and depth * columns <= _ONE_PANEL):  # a remainder would take another call
        width = columns
    return width if _KERNEL_ROWS * depth * width <= _SMALL_PRODUCT and cores.has_small_kernels() else 0


def as_panels(b: np.ndarray, width: int, last_row: Bias = None) -> np.ndarray:
    """[..., depth, columns] as [..., panel, depth, width]. The last panel is filled up with zeros."""
    if not width:
        return b[..., None, :, :]
    *stack, depth, columns = b.shape
    whole, rest = divmod(columns, width)
    shape = (*stack, whole + bool(rest), depth + (last_row is not None), width)
    with_row = memory.empty(shape, b.dtype, read_often=True)
    if last_row is not None:
        row = np.zeros(shape[-3] * width, b.dtype)
        row[:columns] = last_row.ravel()
        with_row[..., -1, :] = row.reshape(-1, width)
    panels = with_row[..., :depth, :]
    source = b[..., : columns - rest].reshape(*stack, depth, whole, width).swapaxes(-2, -3)
    if b.strides[-1] % _CACHE_WAY == 0:  # the columns of a panel would evict each other from the cache
        spaced = np.empty((*stack, width, depth + 16), b.dtype)[..., :depth].swapaxes(-1, -2)
        for panel in range(whole):
            spaced[...] = source[..., panel, :, :]
            panels[..., panel, :, :] = spaced
    else:
        panels[..., :whole, :, :] = source
    if rest:
        panels[..., -1, :, :rest] = b[..., -rest:]
        panels[..., -1, :, rest:] = 0
    return with_row


def multiply(a: np.ndarray, panels: np.ndarray, y: np.ndarray) -> None:
    """Writes the product to `y`."""
    regions = _regions(a.shape, panels.shape, y.shape)
    if not regions:
        _shared_matmul(a, panels[..., 0, :, :], y)
    for matmul, left, left_shape, right, out, out_shape, out_axes in regions:
        matmul(a[left].reshape(left_shape), panels[right], y[out].reshape(out_shape).transpose(out_axes))


class _Region(NamedTuple):
    """Equal blocks of a product, which one call multiplies: the indices and shapes that make a stack of each side."""

    matmul: Callable[..., object]
    left: Any
    left_shape: Shape
    right: Any
    out: Any
    out_shape: Shape
    out_axes: Shape


@lru_cache(1024)
def _regions(a: Shape, panels: Shape, y: Shape) -> list[_Region]:
    """There are none if the product is one block."""
    rows, depth = a[-2:]
    count, _, width = panels[-3:]
    large = rows * depth * width > _SMALL_PRODUCT and cores.has_small_kernels()
    height = _SMALL_PRODUCT // (depth * width * _KERNEL_ROWS) * _KERNEL_ROWS if large else 0
    if not height and count == 1:
        return []
    # Equal blocks need no call of their own for the remainder.
    height = next((size for size in range(height, max(height // 3, 24), -1) if rows % size == size % 2 == 0), height)
    split = rows - rows % (height or rows)
    whole, rest = divmod(y[-1], width)
    tall = rows >= y[-1]  # the larger side goes in the outer loop, so that it is read from memory only once
    axes = tuple(range(len(y) - 2)) + ((-4, -2, -3, -1) if tall else (-2, -4, -3, -1))
    regions = []
    for top, bottom, high in ((0, split, height or rows), (split, rows, rows - split)):
        for first, stop, wide in ((0, whole, width), (whole, whole + 1, rest)):
            if high and wide:
                blocks = (bottom - top) // high
                work = math.prod(y[:-2]) * (bottom - top) * depth * (stop - first) * wide
                region = _Region(
                    _shared_matmul if work >= 2 * _SHARED_MULTIPLY_ADDS else np.matmul,
                    np.s_[..., top:bottom, :],
                    (*a[:-2], blocks, 1, high, depth) if tall else (*a[:-2], 1, blocks, high, depth),
                    np.s_[..., None, first:stop, :, :wide] if tall else np.s_[..., first:stop, None, :, :wide],
                    np.s_[..., top:bottom, first * width : stop * width],
                    (*y[:-2], blocks, high, stop - first, wide),
                    axes,
                )
                regions.append(region)
    return regions


def _shared_matmul(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Cuts a large product along the outermost axis that is long enough, or else along the longer side."""
    count = out.size * a.shape[-1] // _SHARED_MULTIPLY_ADDS
    if count < 2 or (threads := cores.threads()) < 2:
        np.matmul(a, b, out)
        return
    longer = -2 if out.shape[-2] >= out.shape[-1] else -1
    axis = next((axis for axis in range(-out.ndim, -2) if out.shape[axis] >= threads), longer)
    step = evenly(out.shape[axis], out.shape[axis] // min(count, threads if axis == longer else 2 * threads))

    def work(first: int) -> None:
        part: Any = (..., slice(first, first + step), *[slice(None)] * (-axis - 1))
        left = a[part] if axis != -1 and a.ndim >= -axis and a.shape[axis] > 1 else a
        right = b[part] if axis != -2 and b.ndim >= -axis and b.shape[axis] > 1 else b
        np.matmul(left, right, out[part])

    cores.share(work, range(0, out.shape[axis], step))
