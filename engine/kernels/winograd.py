"""3x3 convolution with fewer products (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016).

Tiles of the image and the filters are read as polynomials and evaluated at a few points. There, convolving is one
product per point, so a 4x4 tile of results takes 36 products per channel instead of 144.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from engine.base import limits
from engine.kernels.prepared import PreparedWeights
from engine.kernels.windows import Windows, padded

_POINTS = (0, 1, -1, 0.5, -2)  # with infinity; chosen to round least in float32
_BAND_CELLS = 2**17
_BAND_TILES = 48


def tile_for(w: np.ndarray, windows: Windows) -> int:
    """The fastest tile size, or 0 if transforming would cost more than it saves."""
    plain = all((slide.kernel, slide.stride, slide.dilation) == (3, 1, 1) for slide in windows)
    if not plain or min(len(w), w.shape[3]) < 32 or min(windows.places) < 12:
        return 0
    return 4 if min(windows.places) >= 20 else 2


class _Transforms(NamedTuple):
    input: np.ndarray  # for one axis
    filter: np.ndarray  # for both axes at once
    output: np.ndarray  # for one axis


@cache
def _transforms(tile: int) -> _Transforms:
    def evaluating(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: tile + 1], terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluating(tile + 2)).T, np.kron(evaluating(3), evaluating(3)), evaluating(tile).T
    return _Transforms(*(np.ascontiguousarray(matrix, np.float32) for matrix in matrices))


def _filters_at_points(w: np.ndarray, tile: int) -> np.ndarray:
    """[point, channel, filter]."""
    shape = ((tile + 2) ** 2, w.shape[3], len(w))
    limits.reserve(shape, w.itemsize)
    taps = np.empty((w[0].size, len(w)), w.dtype)
    for first in range(0, len(w), 16):  # a few filters at a time, which transposes within the cache
        taps[:, first : first + 16] = w[first : first + 16].reshape(-1, len(taps)).T
    return (_transforms(tile).filter @ taps.reshape(9, -1)).reshape(shape)


def convolve_tiles(
    x: np.ndarray, w: np.ndarray, windows: Windows, tile: int, prepared: PreparedWeights | None
) -> np.ndarray:
    transform = partial(_filters_at_points, w, tile)
    filters = prepared.get(w, ("winograd", tile), transform) if prepared else transform()
    tiles = Windows(*(s._replace(kernel=tile + 2, stride=tile, places=-(-s.places // tile)) for s in windows))
    down, across = tiles.places
    y = np.empty((len(x), down, tile, across, tile, len(w)), x.dtype)
    wanted = max(_BAND_CELLS // (len(filters) * max(filters.shape[1:])), _BAND_TILES)
    step = -(-down // max(min(down * across // wanted, down), 1))
    for image, results in zip(np.ascontiguousarray(padded(x, tiles)), y):
        for row in range(0, down, step):
            _band(image[row * tile :], filters, results[row : row + step])
    height, width = windows.places
    return np.ascontiguousarray(y.reshape(len(x), down * tile, across * tile, -1)[:, :height, :width])


def _band(image: np.ndarray, filters: np.ndarray, y: np.ndarray) -> None:
    """Fills some rows of tiles, [down, tile, across, tile, filter], from the top of a padded image."""
    down, tile, across, _, count = y.shape
    span = tile + 2
    _, width, channels = image.shape
    to_points, _, from_points = _transforms(tile)
    rows = to_points @ _overlapping(image.reshape(len(image), -1), down, tile)
    points = np.empty((span, span, down, across, channels), y.dtype)
    columns = _overlapping(rows.reshape(down, span, width, channels), across, tile)
    np.matmul(to_points, columns, out=points.transpose(2, 0, 3, 1, 4))
    products = points.reshape(span * span, -1, channels) @ filters
    halfway = (from_points @ products.reshape(span, -1)).reshape(tile, span, down, across, count)
    np.matmul(from_points, halfway.transpose(2, 0, 3, 1, 4), out=y)


def _overlapping(lines: np.ndarray, count: int, tile: int) -> np.ndarray:
    """[..., lines, cells] as [..., count, tile + 2, cells]: runs that start `tile` lines apart."""
    *lead, line, cell = lines.strides
    shape = (*lines.shape[:-2], count, tile + 2, lines.shape[-1])
    return np.ndarray(shape, lines.dtype, lines, strides=(*lead, tile * line, line, cell))
