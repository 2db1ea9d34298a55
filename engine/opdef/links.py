"""Which input cells an output cell depends on, stated one axis at a time."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from engine.ir.graph import Shape


class Band(NamedTuple):
    """Of a link whose output positions each read a stretch of the input, as a sliding window does."""

    ends: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # of each output position's stretch, padding included
    step: float  # input positions per output position


class Link(NamedTuple):
    """Ties an axis of an input to an axis of the output.

    `related(output position, input position)` must work on arrays, so that one rule answers in both directions.
    It is also asked about positions in the padding, which are negative or past the end.
    """

    output_axis: int
    related: Callable[[Any, Any], Any] = np.equal
    band: Band | None = None


Links = dict[int, Link]  # by axis of the input; an axis that is left out is read whole


def broadcast(shape: Shape, output_shape: Shape) -> Links:
    """An input that is lined up with the output on the right, and stretched where its size is 1."""
    shift = len(output_shape) - len(shape)
    return {axis: Link(axis + shift) for axis, size in enumerate(shape) if size == output_shape[axis + shift]}


def across(rank: int, axes: Collection[int], kept: bool = True) -> Links:
    """An input that is read whole along `axes`, which the output keeps or drops."""
    others = [axis for axis in range(rank) if axis not in axes]
    return {axis: Link(axis if kept else place) for place, axis in enumerate(others)}
