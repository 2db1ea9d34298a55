"""Depthwise convolution, in which each channel has a filter of its own.

No matrix product computes it, and `einsum` takes ten times as long for each multiply-add. So a large one goes through
Winograd's transform along the height, which is a matrix product and leaves `einsum` far less to do.
"""

import math
from typing import Any, ClassVar

import numpy as np

from engine.base import limits, memory
from engine.base.cores import share
from engine.ir.graph import Shape
from engine.kernels.pieces import evenly, rows_per_run, tiled
from engine.kernels.prepared import Bias, Kernel, biased
from engine.kernels.windows import Windows, as_items, extent_of
from engine.kernels.winograd import transforms

_MOST_POINTS = 10  # of one transform; more would lose digits
_MOST_ROWS = 7  # of a tile; more would gain little, and leave the cache
_LEAST_CELLS = 2**13  # of a tile; with fewer, the time goes into calling numpy
_FLOAT_BYTES = 4
_COPIED = 2**17  # cells
_PART = 2**19  # cells


def tile_rows(w: Shape, windows: Windows) -> int:
    """The rows of results in a tile, or 0 if transforming would cost more than it saves."""
    rows, columns = windows
    most = min(_MOST_ROWS, _MOST_POINTS + 1 - rows.kernel)
    places = math.ceil(rows.places / rows.dilation)  # a tile takes the rows whose windows share their taps' rows
    if max(rows.stride, columns.stride) > 1 or min(rows.kernel, places, most) < 3:
        return 0
    tile = math.ceil(places / math.ceil(places / most))
    return tile if tile * columns.places * w[0] >= _LEAST_CELLS else 0


class _InRuns(Kernel):
    """The windows of neighbouring pixels are made into one long run, along which the taps repeat."""

    run: ClassVar[int]  # cells. `einsum` is faster on longer runs, but their taps take more of the cache

    def __init__(self, x: Shape, windows: Windows) -> None:
        self._shape = (x[0], *windows.places, x[3])
        self._pixels = rows_per_run(windows.columns.places, x[3], self.run)
        self._runs = (windows.columns.places // self._pixels, self._pixels * x[3])  # of one row of results

    def _repeated(self, taps: np.ndarray) -> np.ndarray:
        limits.reserve((*taps.shape, self._pixels), taps.itemsize)
        return tiled(taps, self._pixels)


class Depthwise(_InRuns):
    """Copies a band of rows with its padding. With a stride, the columns are dealt out into phases on the way."""

    run = 2**12

    def __init__(self, x: Shape, w: Shape, dtype: np.dtype, windows: Windows) -> None:
        super().__init__(x, windows)
        self.form = "taps", self._pixels
        rows, columns = windows
        # Taps this many apart read the same phase, at so many of its cells from each other.
        common = math.gcd(columns.stride, columns.dilation)
        self._phases = min(columns.stride // common, columns.kernel)
        gap = columns.dilation // common if self._phases < columns.kernel else 0
        width = columns.places + (columns.kernel - 1) // self._phases * gap
        self._copies = list(columns._replace(kernel=self._phases, places=width).taps())
        self._line = (self._phases, width, x[3])
        step = evenly(rows.places, _COPIED // (math.prod(self._line) * rows.stride))
        height = (step - 1) * rows.stride + extent_of(rows.kernel, rows.dilation)
        images = evenly(x[0], _COPIED // (height * math.prod(self._line)))
        self._band = (images, height, *self._line)
        self._results = (images, step, *self._runs)
        limits.reserve(self._band, dtype.itemsize)
        bands = [
            (slice(first, first + images), slice(top, top + step), *rows.overlap(top, height))
            for first in range(0, x[0], images)
            for top in range(0, rows.places, step)
        ]
        self._parts = _in_parts(bands, math.prod(self._band))
        # A stride or dilation beyond the band is never applied, but in bytes it could overflow.
        down = [min(cells, height) * math.prod(self._line) for cells in (height, rows.stride, rows.dilation)]
        self._strides = [cells * dtype.itemsize for cells in (*down, gap * x[3], self._runs[1], 1)]
        # The columns at each side that some copy leaves out.
        missing = len(self._copies) < self._phases
        self._left = width if missing else self._copies[0][1].start
        self._right = 0 if missing else self._copies[-1][1].stop

    def lay_out(self, w: np.ndarray, bias: Bias) -> np.ndarray:
        return self._repeated(w[..., 0].transpose(1, 2, 0))

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        pixels = as_items(np.ascontiguousarray(x))
        y = memory.empty((*self._shape[:2], *self._runs), x.dtype)

        def work(bands: list[tuple[slice, ...]]) -> None:
            band = np.empty(self._band, x.dtype)
            band[..., : self._left, :] = band[..., self._right :, :] = 0
            target = as_items(band)
            phases = []
            for phase in range(self._phases):
                taps = laid_out[:, phase :: self._phases]
                shape = (*self._results[:2], *taps.shape[:2], *self._runs)
                phases.append((np.ndarray(shape, x.dtype, band, phase * band.strides[2], self._strides), taps))
            for images, results, inside, source in bands:
                out = y[images, results]
                count, height = out.shape[:2]
                if inside.start or inside.stop < self._band[1]:
                    band[:, : inside.start] = band[:, inside.stop :] = 0
                for phase, places, cells in self._copies:
                    target[:count, inside, phase, places] = pixels[images, source, cells]
                for phase, (under, taps) in enumerate(phases):
                    if phase:
                        out += np.einsum("nhijrc,ijc->nhrc", under[:count, :height], taps)
                    else:
                        np.einsum("nhijrc,ijc->nhrc", under[:count, :height], taps, out=out)

        share(work, self._parts)
        return biased(y.reshape(self._shape), bias)


def _in_parts(bands: list[Any], cells: int) -> list[list[Any]]:
    """For `share`. The bands of a part use the same scratch space in turn, which so stays in the cache."""
    step = evenly(len(bands), _PART // cells)
    return [bands[at : at + step] for at in range(0, len(bands), step)]


class TiledDepthwise(_InRuns):
    """Transforms a tile of rows, convolves each point along the width, and transforms back."""

    run = 2**9

    def __init__(self, x: Shape, w: Shape, windows: Windows, tile: int) -> None:
        super().__init__(x, windows)
        self.form = "rows", tile, self._pixels
        rows, columns = windows
        channels = x[3]
        to_points, self._to_filter, from_points = transforms(tile, rows.kernel)
        from_points = np.hstack([from_points, np.ones((tile, 1), np.float32)])  # the last point is the bias
        width = columns.before + columns.size + columns.overhang
        self._padded = (len(to_points), width * channels)
        limits.reserve(self._padded, _FLOAT_BYTES)
        self._unpadded = np.s_[:, columns.before * channels : (columns.before + columns.size) * channels]
        self._under = (len(to_points), columns.kernel, *self._runs)
        steps = width * channels, min(columns.dilation, width) * channels, self._runs[1], 1
        self._strides = [step * _FLOAT_BYTES for step in steps]
        tiles = []
        gap = rows.dilation
        for top in (top for top in range(rows.places) if top // gap % tile == 0):
            inside, source = rows.overlap(top, len(to_points), gap)  # rows of padding would add nothing
            target = slice(top, top + tile * gap, gap)
            tiles.append((to_points[:, inside], source, from_points[: len(range(rows.places)[target])], target))
        step = evenly(len(tiles), _PART // (tile * columns.places * channels))
        self._bands = [(image, tiles[at : at + step]) for image in range(x[0]) for at in range(0, len(tiles), step)]

    def lay_out(self, w: np.ndarray, bias: Bias) -> np.ndarray:
        """[point, column of the filter, cell of a run]."""
        channels, height, width, _ = w.shape
        taps = self._to_filter @ w[..., 0].transpose(1, 2, 0).reshape(height, -1)
        return self._repeated(taps.reshape(-1, width, channels))

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        lines = x.reshape(*x.shape[:2], -1)
        y = memory.empty(self._shape, x.dtype)
        results = y.reshape(*y.shape[:2], -1)

        def work(band: tuple[int, list[Any]]) -> None:
            image, tiles = band
            at_points = np.zeros(self._padded, x.dtype)
            unpadded = at_points[self._unpadded]
            under = np.ndarray(self._under, x.dtype, at_points, 0, self._strides)
            products = np.empty((len(at_points) + 1, results.shape[2]), x.dtype)
            products[-1].reshape(-1, x.shape[3])[...] = 0 if bias is None else bias.ravel()
            runs = products[:-1].reshape(-1, *self._runs)
            for to_points, source, from_points, target in tiles:
                np.matmul(to_points, lines[image, source], unpadded)
                np.einsum("pjrc,pjc->prc", under, laid_out, out=runs)
                np.matmul(from_points, products, results[image, target])

        share(work, self._bands)
        return y
