"""3x3 convolution with fewer products (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016).

Tiles of the image and the filters are read as polynomials and evaluated at a few points. There, convolving is one
product per point, so a 4x4 tile of results takes 36 products per channel instead of 144.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from engine.base import limits, memory
from engine.base.cores import share
from engine.ir.graph import Shape
from engine.kernels.matmul import as_panels, multiply, panel_width
from engine.kernels.pieces import BAND, evenly, rows_per_run
from engine.kernels.prepared import Bias, Kernel, biased
from engine.kernels.windows import Windows, padded

_BAND_TILES = 48


class Transforms(NamedTuple):
    """Along one axis, a tile of results is `output @ ((input @ cells) * (filter @ taps))`."""

    input: np.ndarray
    filter: np.ndarray
    output: np.ndarray


@cache
def transforms(tile: int, kernel: int) -> Transforms:
    points = tile + kernel - 1
    # Beside infinity, tangents of evenly spaced angles round least in float32.
    tangents = np.tan(np.pi * (np.arange(1, points) / points - 0.5)).round(3)

    def evaluating(terms: int) -> np.ndarray:
        return np.vstack([np.vander(tangents, terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluating(points)).T, evaluating(kernel), evaluating(tile).T
    return Transforms(*(np.ascontiguousarray(matrix, np.float32) for matrix in matrices))


def tile_for(w: Shape, windows: Windows) -> int:
    """The fastest tile size, or 0 if transforming would cost more than it saves."""
    plain = all((slide.kernel, slide.stride, slide.dilation) == (3, 1, 1) for slide in windows)
    if not plain or min(w[0], w[3]) < 32 or min(windows.places) < 12:
        return 0
    return 4 if min(windows.places) >= 20 else 2


class Tiled(Kernel):
    """A 3x3 convolution, in square tiles. It works on a band of rows of tiles at a time."""

    def __init__(self, x: Shape, w: Shape, windows: Windows, tile: int) -> None:
        self._tile = tile
        self._tiles = Windows(*(s._replace(kernel=tile + 2, stride=tile, places=-(-s.places // tile)) for s in windows))
        self._wanted = np.s_[:, : windows.rows.places, : windows.columns.places]
        down, across = self._tiles.places
        self._shape = (x[0], down, tile, across, tile, w[0])
        self._width = panel_width(down * across, w[3], w[0], np.dtype(np.float32))
        self.form = "tiles", tile, self._width
        tiles = max(BAND // ((tile + 2) ** 2 * max(w[0], w[3])), _BAND_TILES)
        self._step = evenly(down, max(tiles // across, 1))
        self._bands = list(itertools.product(range(x[0]), range(0, down, self._step)))

    def lay_out(self, w: np.ndarray, bias: Bias) -> np.ndarray:
        """[point, channel, filter], as panels."""
        limits.reserve(((self._tile + 2) ** 2, w.shape[3], len(w)), w.itemsize)
        taps = as_panels(w.reshape(len(w), 9, -1).transpose(1, 2, 0), self._width)
        one_axis = transforms(self._tile, 3).filter
        both_axes = (one_axis[:, None, :, None] * one_axis[:, None]).reshape(-1, 9)
        filters = memory.empty((len(both_axes), *taps.shape[1:]), w.dtype)
        # In short runs, which stay in the cache.
        runs = (-1, taps.shape[-1] * rows_per_run(w.shape[3], taps.shape[-1], 2**10))
        np.matmul(both_axes, taps.reshape(9, *runs).swapaxes(0, 1), filters.reshape(len(filters), *runs).swapaxes(0, 1))
        return filters

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        images = np.ascontiguousarray(padded(x, self._tiles))
        y = memory.empty(self._shape, x.dtype)
        batch, down, tile, across, _, count = y.shape

        def work(band: tuple[int, int]) -> None:
            image, row = band
            _band(images[image, row * tile :], laid_out, y[image, row : row + self._step])

        share(work, self._bands)
        return biased(np.ascontiguousarray(y.reshape(batch, down * tile, across * tile, count)[self._wanted]), bias)


def _band(image: np.ndarray, filters: np.ndarray, y: np.ndarray) -> None:
    """Fills some rows of tiles, [down, tile, across, tile, filter], from the top of a padded image."""
    down, tile, across, _, count = y.shape
    span = tile + 2
    _, width, channels = image.shape
    line, pixel, cell = image.strides
    dtype = y.dtype
    to_points, _, from_points = transforms(tile, 3)
    rows = to_points @ np.ndarray((down, span, width * channels), dtype, image, 0, (tile * line, line, cell))
    columns = np.ndarray((down * span, across, span, channels), dtype, rows, 0, (line, tile * pixel, pixel, cell))
    points = memory.empty((span, span, down, across, channels), dtype)
    np.matmul(to_points, columns.reshape(down, span, across, span, channels), points.transpose(2, 0, 3, 1, 4))
    products = memory.empty((span * span, down * across, count), dtype)
    multiply(points.reshape(span * span, -1, channels), filters, products)
    halfway = (from_points @ products.reshape(span, -1)).reshape(tile, span, down, across, count)
    np.matmul(from_points, halfway.transpose(2, 0, 3, 1, 4), y)
