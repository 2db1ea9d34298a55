"""Convolution kernels. Filters are [out, height, width, in / group], and images are NHWC."""

import math
from collections.abc import Iterator

import numpy as np

from engine.base import limits
from engine.kernels.pieces import tiled
from engine.kernels.prepared import PreparedWeights
from engine.kernels.windows import Windows, overlap_add, patches
from engine.kernels.winograd import convolve_tiles, tile_for

_BAND_CELLS = 2**17  # what stays in the processor's cache between being copied and being multiplied
_BAND_PIXELS = 256  # a product with fewer rows spends its time on reading the filters
_FEW_ROWS = 64  # up to here, a product is faster with the filters on the left
_SMALL_PRODUCT = 10**6  # the multiply-adds up to which OpenBLAS multiplies matrices without copying them first
_FEW_WEIGHTS = 2**13  # up to here, a small product has enough rows to be the faster way


def bands(shape: tuple[int, ...], cells_per_pixel: int) -> Iterator[tuple[slice, slice]]:
    """Cuts [batch, rows, columns] into cache-sized blocks of whole images, or of one image's rows."""
    batch, height, width = shape[:3]
    pixels = max(_BAND_CELLS // max(cells_per_pixel, 1), _BAND_PIXELS)
    rows = max(pixels // max(width, 1), 1)
    images = max(rows // max(height, 1), 1)
    rows = math.ceil(height / max(round(height / rows), 1)) or 1
    limits.reserve((min(images, batch), rows, width, cells_per_pixel), 4)
    for image in range(0, batch if width else 0, images):
        for row in range(0, height, rows):
            yield slice(image, image + images), slice(row, row + rows)


def convolve(
    x: np.ndarray, w: np.ndarray, windows: Windows, group: int, prepared: PreparedWeights | None = None
) -> np.ndarray:
    """A new array with the sum of products of each filter and each window. `prepared` is for a constant `w`."""
    shape = (len(x), *windows.places, len(w))
    if 0 in shape or not x.size:
        return np.zeros(shape, x.dtype)
    pointwise = group == 1 and windows.pointwise
    if group == 1 and not pointwise and x.dtype == np.float32 and (tile := tile_for(w, windows)):
        y = convolve_tiles(x, w, windows, tile, prepared)
        # One NaN or infinity would spoil a whole tile, and not just its own windows.
        if np.isfinite(np.vdot(y, y)):
            return y
    y = np.empty(shape, x.dtype)
    if group == x.shape[3] == len(w):
        _depthwise(patches(x, windows), w, y)
    elif pointwise:
        _multiply(x.reshape(-1, x.shape[3]), w.reshape(len(w), -1), y.reshape(-1, len(w)))
    else:
        _by_products(patches(x, windows), w, group, y)
    return y


def _by_products(patch_view: np.ndarray, w: np.ndarray, group: int, y: np.ndarray) -> None:
    """Each window becomes a row of a matrix (im2col)."""
    filters = w.reshape(group, len(w) // group, -1)
    for band in bands(y.shape, group * filters.shape[2]):
        rows = by_group(patch_view[band], group)
        _multiply(rows, filters, y[band].reshape(rows.shape[1], group, -1).swapaxes(0, 1))


def _multiply(rows: np.ndarray, filters: np.ndarray, y: np.ndarray) -> None:
    if rows.shape[-2] <= _FEW_ROWS < filters.shape[-2]:
        y[...] = (filters @ rows.swapaxes(-1, -2)).swapaxes(-1, -2)
    elif filters.size <= _FEW_WEIGHTS:
        columns = np.ascontiguousarray(filters.swapaxes(-1, -2))
        step = _SMALL_PRODUCT // filters.size
        for first in range(0, rows.shape[-2], step):
            np.matmul(rows[..., first : first + step, :], columns, out=y[..., first : first + step, :])
    else:
        np.matmul(rows, filters.swapaxes(-1, -2), out=y)


def by_group(patch_view: np.ndarray, group: int) -> np.ndarray:
    """Patches as one matrix per group: [group, window, the window's cells]."""
    split = patch_view.reshape(*patch_view.shape[:5], group, -1).transpose(5, 0, 1, 2, 3, 4, 6)
    return split.reshape(group, math.prod(patch_view.shape[:3]), -1)


def _depthwise(patch_view: np.ndarray, w: np.ndarray, y: np.ndarray) -> None:
    taps = np.ascontiguousarray(w[..., 0].transpose(1, 2, 0))
    patch_view = patch_view.transpose(0, 1, 3, 4, 2, 5)
    batch, height, width, channels = y.shape
    if patch_view.strides[4] == channels * patch_view.strides[5]:  # windows lie side by side, so a row is one long run
        patch_view = patch_view.reshape(*patch_view.shape[:4], 1, -1)
        y = y.reshape(batch, height, 1, -1)
        limits.reserve((taps.size, width), taps.itemsize)
        taps = tiled(taps, width)
    np.einsum("nhijwc,ijc->nhwc", patch_view, taps, out=y)


def convolve_transposed(y: np.ndarray, w: np.ndarray, windows: Windows, group: int) -> np.ndarray:
    """The reverse of `convolve`, and so its input's gradient: each cell of `y` stamps its filter on its window."""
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
