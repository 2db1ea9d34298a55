"""Windows that slide over the height and width of an NHWC image: their geometry, and the cells under them."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from engine.base import limits
from engine.base.dim import ceil_div
from engine.base.errors import Violation, require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.links import Band, Link, Links

NO_PADS = (0, 0, 0, 0)


def extent_of(kernel: int, dilation: int) -> int:
    """How many cells a window spans, its gaps included."""
    return kernel if dilation == 1 else (kernel - 1) * dilation + 1


class Slide(NamedTuple):
    """`places` windows along one axis of `size` cells. Each has `kernel` taps, `dilation` cells apart."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    places: int

    @property
    def overhang(self) -> int:
        """The cells that the last window needs past the end."""
        return max((self.places - 1) * self.stride + extent_of(self.kernel, self.dilation) - self.before - self.size, 0)

    def cell(self, place: Any, tap: Any) -> Any:
        """The input position that a tap of the window at `place` reads. Outside 0 to `size` it is padding."""
        return place * self.stride + tap * self.dilation - self.before

    def covers(self, place: Any, cell: Any) -> Any:
        tap, gap = np.divmod(cell - self.cell(place, 0), self.dilation)
        return (gap == 0) & (tap >= 0) & (tap < self.kernel)

    def link(self, axis: int) -> Link:
        band = Band(lambda place: (self.cell(place, 0), self.cell(place, self.kernel - 1)), self.stride)
        return Link(axis, self.covers, band)

    def lands_inside(self, place: Any, tap: Any) -> Any:
        cell = self.cell(place, tap)
        return (cell >= 0) & (cell < self.size)

    def overlap(self, place: int, count: int, step: int = 1) -> tuple[slice, slice]:
        """Of `count` cells, `step` apart from where this window starts: those inside the input, and where they lie."""
        first = self.cell(place, 0)
        start = min(max(-(first // step), 0), count)
        stop = max(min(-((first - self.size) // step), count), start)
        return slice(start, stop), slice(first + start * step, first + stop * step, step) if start < stop else slice(0)

    def taps(self) -> Iterator[tuple[int, slice, slice]]:
        """For each tap that is not always in the padding: the windows where it is inside, and the cells it reads."""
        for tap in range(self.kernel):
            first = max(-(self.cell(0, tap) // self.stride), 0)
            last = min((self.size - 1 - self.cell(0, tap)) // self.stride, self.places - 1)
            if first <= last:
                yield tap, slice(first, last + 1), slice(self.cell(first, tap), self.cell(last, tap) + 1, self.stride)


class Windows(NamedTuple):
    rows: Slide
    columns: Slide

    @property
    def places(self) -> tuple[int, int]:
        return self.rows.places, self.columns.places

    @property
    def pads(self) -> Shape:
        """Top, bottom, left, right."""
        return self.rows.before, self.rows.after, self.columns.before, self.columns.after

    @property
    def pointwise(self) -> bool:
        """Whether each window is one cell, and each cell one window, as in a 1x1 convolution."""
        rows, columns = self
        single = rows.kernel == rows.stride == columns.kernel == columns.stride == 1
        return single and rows.places == rows.size and columns.places == columns.size

    def padding(self) -> list[tuple[int, int]]:
        """Per axis of the image. Rounding up lets the last window reach past the stated padding."""
        return [(0, 0), *((slide.before, max(slide.after, slide.overhang)) for slide in self), (0, 0)]

    @property
    def padded_pixels(self) -> int:
        return math.prod(slide.before + slide.size + slide.overhang for slide in self)

    def links(self) -> Links:
        return {0: Link(0), 1: self.rows.link(1), 2: self.columns.link(2)}


def require_image(x: Spec) -> None:
    template = "{node} works on NHWC images, but {x} is laid out {layout}"
    require(x.format == "NHWC", "input-format", template, x=x, layout=x.format)


def slide_over(
    x: Spec, kernel: Shape, stride: Shape, dilation: Shape, pad_mode: str, pads: Shape, round_up: bool = False
) -> Windows:
    """The windows that fit on `x`. SAME works out its own pads, and VALID has none."""
    pads = pads if pad_mode == "PAD" else NO_PADS
    slides = []
    for axis, taps, step, gap, before, after in zip((1, 2), kernel, stride, dilation, pads[::2], pads[1::2]):
        size = x.shape[axis]
        extent = extent_of(taps, gap)
        if pad_mode == "SAME":
            places = ceil_div(size, step)
            total = max((places - 1) * step + extent - size, 0)
            before = total // 2
            after = total - total // 2
        else:
            room = size + before + after - extent
            if room < 0:
                template = "{node} has a window that spans {extent} along {along}, but {x} has only {size}"
                template += ", padded by {before} and {after}" if before or after else ""
                facts = {"extent": extent, "size": size, "before": before, "after": after}
                raise Violation("window-fits", template, {"x": x, "along": "NHWC"[axis], **facts})
            places = (ceil_div(room, step) if round_up else room // step) + 1
        slides.append(Slide(size, taps, step, gap, before, after, places))
    windows = Windows(*slides)
    if round_up or any(windows.pads):
        sizes = [slide.before + slide.size + max(slide.after, slide.overhang) for slide in slides]
        limits.reserve((x.shape[0], *sizes, x.shape[3]), x.dtype.itemsize, "a padded input")
    return windows


def padded(x: np.ndarray, windows: Windows, fill: float = 0) -> np.ndarray:
    """`x` with as much padding as the windows reach."""
    (top, bottom), (left, right) = ((slide.before, slide.overhang) for slide in windows)
    if not (top or bottom or left or right):
        return x
    batch, height, width, channels = x.shape
    shape = (batch, top + height + bottom, left + width + right, channels)
    limits.reserve(shape, x.itemsize, "a padded input")
    framed = np.empty(shape, x.dtype)
    framed[:, :top] = framed[:, top + height :] = framed[:, :, :left] = framed[:, :, left + width :] = fill
    framed[:, top : top + height, left : left + width] = x
    return framed


def patches(x: np.ndarray, windows: Windows, fill: float = 0) -> np.ndarray:
    """A view of the cells under each window: [batch, row, column, tap row, tap column, channel]."""
    assert x.shape[1:3] == (windows.rows.size, windows.columns.size)
    x = np.ascontiguousarray(padded(x, windows, fill))
    shape = (len(x), *windows.places, windows.rows.kernel, windows.columns.kernel, x.shape[3])
    # A stride or dilation beyond the image is never applied, but in bytes it could overflow.
    moves = [min(slide.stride, size) * step for slide, size, step in zip(windows, x.shape[1:], x.strides[1:])]
    gaps = [min(slide.dilation, size) * step for slide, size, step in zip(windows, x.shape[1:], x.strides[1:])]
    return np.ndarray(shape, x.dtype, x, 0, (x.strides[0], *moves, *gaps, x.strides[3]))


def as_items(x: np.ndarray) -> np.ndarray:
    """With each row along the contiguous last axis as one item. Short rows are then copied twice as fast."""
    return x.view(_opaque(x.shape[-1] * x.itemsize))


@lru_cache(256)
def _opaque(size: int) -> np.dtype:
    return np.dtype((np.void, size))


def overlap_add(parts: np.ndarray, windows: Windows) -> np.ndarray:
    """The reverse of `patches`: each part is added to the cells under its window, and the padding is dropped."""
    image = np.zeros((len(parts), windows.rows.size, windows.columns.size, parts.shape[5]), parts.dtype)
    column_taps = list(windows.columns.taps())
    for row_tap, row_places, rows in windows.rows.taps():
        for column_tap, column_places, columns in column_taps:
            image[:, rows, columns] += parts[:, row_places, column_places, row_tap, column_tap]
    return image
