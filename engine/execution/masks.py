"""Sets of cells, and how links carry them from a node's output to an input, or the other way.

A mask is kept in broadcast form: it has size 1 on each axis along which it is uniform, so channels cost nothing.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.base.errors import UsageError
from engine.ir.graph import Shape
from engine.opdef.links import Link, Links

_MATRIX_CELLS = 2**20  # of one chunk of a link's matrix
_BAND_ROWS = 64  # output positions in one chunk of a link that has a band


def inside(cell: Sequence[int], shape: Shape) -> Shape:
    """The cell with its negative positions counted from the end."""
    if len(cell) != len(shape) or not all(
        isinstance(place, int | np.integer) and -size <= place < size for place, size in zip(cell, shape)
    ):
        raise UsageError(f"There is no cell {list(cell)} in a tensor of shape {list(shape)}.")
    return tuple(int(place) % size for place, size in zip(cell, shape))


def one_cell(cell: Sequence[int], shape: Shape) -> np.ndarray:
    mask = np.zeros(shape, bool)
    mask[inside(cell, shape)] = True
    return mask


def whole(shape: Shape, marked: bool = True) -> np.ndarray:
    return np.full([min(size, 1) for size in shape], marked)


def compact(array: np.ndarray) -> np.ndarray:
    """The broadcast form of an array."""
    array = np.asarray(array)
    for axis, size in enumerate(array.shape):
        if size > 1 and (array == (first := array.take([0], axis))).all():
            array = first
    return array


def spread(mask: np.ndarray, shape: Shape) -> np.ndarray:
    """A mask with all its cells, as an array of its own."""
    return np.array(np.broadcast_to(mask, shape))


def carry(mask: np.ndarray, links: Links, input_shape: Shape, output_shape: Shape, backwards: bool) -> np.ndarray:
    """The input cells that a mask of the output reads or, forwards, the output cells that read a mask of the input."""
    target_shape = input_shape if backwards else output_shape
    if 0 in target_shape or not mask.any():
        return whole(target_shape, False)
    ties: dict[int, list[int]] = {}  # several axes of the input may be tied to one of the output
    for axis, link in links.items():
        ties.setdefault(link.output_axis, []).append(axis)
    sources, targets = [*ties], [axis for axes in ties.values() for axis in axes]
    if not backwards:
        sources, targets = targets, sources
    mask = np.array(mask, ndmin=len(output_shape if backwards else input_shape), copy=None)
    untied = tuple(axis for axis in range(mask.ndim) if axis not in sources)
    mask = np.asarray(mask.transpose(*sources, *untied).any(tuple(range(len(sources), mask.ndim))))
    # Each tie takes its axes off the front of the mask, and appends those that they are tied to.
    for output_axis, axes in ties.items():
        tie = [links[axis] for axis in axes]
        mask = _across(mask, tie, tuple(input_shape[axis] for axis in axes), output_shape[output_axis], backwards)
    others = [axis for axis in range(len(target_shape)) if axis not in targets]
    return compact(np.expand_dims(np.transpose(mask, np.argsort(targets)), others))


def _across(mask: np.ndarray, tie: Sequence[Link], sizes: Shape, output_size: int, backwards: bool) -> np.ndarray:
    if sizes == (output_size,) and tie[0].related is np.equal:
        return np.moveaxis(mask, 0, -1)
    source, target = ((output_size,), sizes) if backwards else (sizes, (output_size,))
    rest = mask.shape[len(source) :]
    rows = np.broadcast_to(mask, source + rest).reshape(math.prod(source), -1)
    marked = np.flatnonzero(rows.any(1))
    result = np.zeros((math.prod(target), rows.shape[1]), bool)
    outputs, inputs = (marked, np.arange(len(result))) if backwards else (np.arange(len(result)), marked)
    for some_outputs, some_inputs in _chunks(tie, outputs, inputs):
        related = np.ones((len(some_outputs), len(some_inputs)), bool)
        for link, places in zip(tie, np.unravel_index(some_inputs, sizes)):
            related &= link.related(some_outputs[:, None], places[None, :])
        matrix = related.astype(np.float32)  # numpy multiplies booleans without BLAS
        if backwards:
            result[some_inputs] |= matrix.T @ rows[some_outputs] > 0
        else:
            result[some_outputs] |= matrix @ rows[some_inputs] > 0
    return result.T.reshape(rest + target)


def _chunks(tie: Sequence[Link], outputs: np.ndarray, inputs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of a tie's matrix. Only those on its band are visited, which keeps a long axis from costing its square."""
    band = tie[0].band if len(tie) == 1 else None
    count = _BAND_ROWS if band else max(_MATRIX_CELLS // max(len(inputs), 1), 1)
    for start in range(0, len(outputs), count):
        chunk = outputs[start : start + count]
        near = inputs
        if band:
            first, last = band.ends(chunk)
            near = inputs[inputs.searchsorted(first.min()) : inputs.searchsorted(last.max(), "right")]
        if len(near):
            yield chunk, near
