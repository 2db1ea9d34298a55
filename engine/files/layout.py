"""Channels-first and channels-last: the one place that converts between them, or guesses which one data is in."""

from typing import Literal

import numpy as np

from engine.ir.graph import Shape, Tensor, fits

Layout = Literal["channels-first", "channels-last"]
FIRST: Layout = "channels-first"
LAST: Layout = "channels-last"

_PICTURE_CHANNELS = (1, 3, 4, -1)
_FEWEST_PIXELS = 64  # in fewer, noise can look smooth by chance
_MOST_PIXELS = 1 << 20


def opposite(layout: Layout) -> Layout:
    return LAST if layout == FIRST else FIRST


def order_to(layout: Layout, rank: int) -> Shape:
    """The transpose that turns a batch in the opposite layout into this one."""
    if rank < 3:
        return tuple(range(rank))
    return (0, *range(2, rank), 1) if layout == LAST else (0, rank - 1, *range(1, rank - 1))


def shape_to(layout: Layout, shape: Shape) -> Shape:
    return tuple(shape[axis] for axis in order_to(layout, len(shape)))


def array_to(layout: Layout, array: np.ndarray) -> np.ndarray:
    return array.transpose(order_to(layout, array.ndim))


def layout_needed(shape: Shape, declared: Shape) -> Layout | None:
    """The layout to convert to, if a shape fits `declared` only with its channels at the other end."""
    if fits(shape, declared):
        return None
    return next((layout for layout in (LAST, FIRST) if fits(shape_to(layout, shape), declared)), None)


def picture_layout(tensor: Tensor) -> Layout | None:
    """None if no picture fits the input. The sizes outrank the format, which files often get wrong."""
    shape = tensor.shape or ()
    if len(shape) not in (3, 4) or 0 in shape:
        return None
    layouts = (FIRST, LAST) if tensor.format == "NCHW" else (LAST, FIRST)
    return next((layout for layout in layouts if shape[-3 if layout == FIRST else -1] in _PICTURE_CHANNELS), None)


def layout_of(tensor: Tensor) -> Layout:
    """The layout that an input takes."""
    by_sizes = picture_layout(tensor) if len(tensor.shape or ()) == 4 else None
    return by_sizes or (FIRST if tensor.format == "NCHW" else LAST)


def reread(array: np.ndarray, layout: Layout) -> np.ndarray:
    """A batch in `layout`, as it would be if its memory had been written in the opposite one."""
    return array_to(layout, array.reshape(shape_to(opposite(layout), array.shape)))


def looks_scrambled(pictures: np.ndarray, layout: Layout) -> bool:
    """Whether neighbouring pixels are plainly more alike if the same memory is read in the opposite layout."""

    def roughness(batch: np.ndarray) -> float:
        pixels = (batch if layout == LAST else array_to(LAST, batch))[0]
        pixels = pixels[: max(2, _MOST_PIXELS // pixels.shape[1])].astype(np.float32)
        with np.errstate(all="ignore"):
            return float(sum(np.abs(np.diff(pixels, axis=axis)).mean() for axis in (0, 1)))

    _, height, width, _ = pictures.shape if layout == LAST else shape_to(LAST, pictures.shape)
    if min(height, width) < 2 or height * width < _FEWEST_PIXELS:
        return False
    return roughness(reread(pictures[:1], layout)) < 0.8 * roughness(pictures)
