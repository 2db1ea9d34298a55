"""Convolution kernels. Filters are [out, height, width, in / group], and images are NHWC."""

import math

import numpy as np

from engine.base import limits, memory
from engine.base.cores import share
from engine.ir.graph import Shape
from engine.kernels.depthwise import Depthwise, TiledDepthwise, tile_rows
from engine.kernels.matmul import as_panels, multiply, panel_width, product
from engine.kernels.pieces import BAND, Slices, bands
from engine.kernels.prepared import Bias, Kernel, biased
from engine.kernels.windows import Windows, as_items, overlap_add, patches
from engine.kernels.winograd import Tiled, tile_for

_BAND_PIXELS = 256  # a product with fewer rows spends its time on reading the filters
_SHORT_AXIS = 4  # along one so short, numpy's inner loop takes longer to start than to copy


def pixel_bands(shape: Shape, cells_per_pixel: int) -> tuple[Slices, ...]:
    """Cuts [batch, rows, columns] into blocks whose windows stay in the cache from being copied to being multiplied."""
    pixels = max(BAND // max(cells_per_pixel, 1), _BAND_PIXELS)
    limits.reserve((min(pixels, math.prod(shape[:3])), cells_per_pixel), 4)
    return bands(shape[:3], pixels) if 0 not in shape[:3] else ()


def convolution(x: Shape, w: Shape, dtype: np.dtype, windows: Windows, group: int) -> Kernel:
    """The fastest way to the sum of products of each filter and each window."""
    if 0 in (*x, *w, *windows.places):
        return _Empty((x[0], *windows.places, w[0]))
    if group == x[3] == w[0]:
        direct: Kernel = Depthwise(x, w, dtype, windows)
        tile = tile_rows(w, windows) if dtype == np.float32 else 0
        return _Guarded(TiledDepthwise(x, w, windows, tile), direct) if tile else direct
    if group == 1 and windows.pointwise:
        return product(x, (w[0], w[3]), dtype, transposed=True)
    direct = _Im2col(x, w, dtype, windows, group)
    tile = tile_for(w, windows) if group == 1 and dtype == np.float32 else 0
    return _Guarded(Tiled(x, w, windows, tile), direct) if tile else direct


class _Empty(Kernel):
    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        return biased(np.zeros(self._shape, x.dtype), bias)


class _Guarded(Kernel):
    """Tiles mix the cells of several windows, so the direct way takes over wherever that would show."""

    def __init__(self, tiled: Kernel, direct: Kernel) -> None:
        self._tiled = tiled
        self._direct = direct
        self.form = tiled.form

    def lay_out(self, w: np.ndarray, bias: Bias) -> np.ndarray:
        return self._tiled.lay_out(w, bias)

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        # Filters that are all alike are made by hand, as to blur a mask, and what follows may rely on exact results.
        if w[0].tobytes() != w[-1].tobytes():
            y = self._tiled.apply(x, w, bias, laid_out)
            if math.isfinite(np.vdot(y, y)):  # one NaN or infinity would spoil its whole tile
                return y
        return self._direct(x, w, bias)


class _Im2col(Kernel):
    """Each window becomes a row of a matrix."""

    def __init__(self, x: Shape, w: Shape, dtype: np.dtype, windows: Windows, group: int) -> None:
        self._windows = windows
        self._group = group
        self._shape = (x[0], *windows.places, w[0])
        self._depth = math.prod(w[1:])
        self.form = self._width = panel_width(math.prod(self._shape[:3]), self._depth, w[0] // group, dtype)

    def lay_out(self, w: np.ndarray, bias: Bias) -> np.ndarray:
        return as_panels(w.reshape(self._group, -1, self._depth).swapaxes(1, 2), self._width)

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        group = self._group
        patch_view = patches(x, self._windows)
        y = memory.empty(self._shape, x.dtype)

        def work(band: Slices) -> None:
            rows = by_group(patch_view[band], group)
            multiply(rows, laid_out, y[band].reshape(rows.shape[1], group, -1).swapaxes(0, 1))

        share(work, pixel_bands(y.shape, group * self._depth))
        return biased(y, bias)


def by_group(patch_view: np.ndarray, group: int) -> np.ndarray:
    """Patches as one matrix per group: [group, window, the window's cells]."""
    *pixels, height, width, channels = patch_view.shape
    if group == 1 and channels and patch_view.strides[4:] == (channels * patch_view.itemsize, patch_view.itemsize):
        runs = as_items(patch_view.reshape(*pixels, height, -1))  # a row of a window lies in one piece
        return _contiguous(runs[..., 0]).view(patch_view.dtype).reshape(1, math.prod(pixels), -1)
    split = patch_view.reshape(*pixels, height, width, group, -1).transpose(5, 0, 1, 2, 3, 4, 6)
    return split.reshape(group, math.prod(pixels), -1)


def _contiguous(items: np.ndarray) -> np.ndarray:
    if items.shape[-1] > _SHORT_AXIS or items.flags.c_contiguous:
        return np.ascontiguousarray(items)
    copy = np.empty(items.shape, items.dtype)
    for at in range(items.shape[-1]):
        copy[..., at] = items[..., at]
    return copy


def convolve_transposed(y: np.ndarray, w: np.ndarray, windows: Windows, group: int) -> np.ndarray:
    """The reverse of a convolution, and so its input's gradient: each cell of `y` stamps its filter on its window."""
    count, height, width, depth = w.shape
    shape = (*y.shape[:3], height, width, group * depth)
    limits.reserve(shape, y.itemsize)
    if group == count and depth == 1:
        stamps = y[:, :, :, None, None] * np.ascontiguousarray(w[..., 0].transpose(1, 2, 0))
    else:
        pixels = math.prod(y.shape[:3])
        rows = y.reshape(pixels, group, count // group).swapaxes(0, 1)
        products = rows @ w.reshape(group, count // group, height * width * depth)
        stamps = np.moveaxis(products.reshape(group, pixels, height * width, depth), 0, 2).reshape(shape)
    return overlap_add(stamps, windows)
