"""Rules and kernels for tensors that hold positions in other tensors."""

import math

import numpy as np

from engine.base import limits
from engine.base.dim import plain
from engine.base.errors import Violation, require
from engine.ir.graph import Shape
from engine.ir.spec import Spec

_LONG_ROW = 512  # from this width on, adding row by row is faster than `np.add.at` on flat indices


def require_indices(indices: Spec) -> None:
    template = "{node} takes positions from {indices}, which must hold integers but is {dtype}"
    require(indices.dtype.kind in "iu", "input-type", template, indices=indices, dtype=indices.dtype)


def within(indices: np.ndarray, size: int, along: str, of: object, wraps: bool = True) -> np.ndarray:
    """The indices counted from the front. If `wraps`, negative ones count from the end of the `size` cells."""
    if not indices.size:
        return indices.astype(np.intp)
    cells = np.atleast_1d(indices)
    lowest = cells.min(keepdims=True).item()  # `int` would drop a formula
    highest = cells.max(keepdims=True).item()
    least = -size if wraps else 0
    if lowest < least or highest >= size:
        template = "{node} is given the index {index}, but {of} has {size} along {along}"
        template += ", so it must lie between {low} and {high}" if size else ""
        facts = {"index": highest if highest >= size else lowest, "of": of, "size": size, "along": along}
        raise Violation("index-range", template, {"low": least, "high": size - 1, **facts})
    limits.reserve(indices.shape, 8)
    indices = indices.astype(np.intp, copy=False)
    return np.where(indices < 0, indices + size, indices) if lowest < 0 else indices


def row_numbers(coordinates: np.ndarray, shape: Shape, of: object, wraps: bool = True) -> np.ndarray:
    """Each vector along the last axis of `coordinates` as one number: its place among the rows of `as_rows`."""
    limits.reserve(coordinates.shape[:-1], 8)
    numbers = np.zeros(coordinates.shape[:-1], np.intp)
    for axis, size in enumerate(shape[: coordinates.shape[-1]]):
        numbers *= int(size)
        numbers += within(coordinates[..., axis], size, f"axis {axis}", of, wraps)
    return numbers


def addressed_shape(coordinates: Spec, shape: Shape, of: object, wraps: bool = True) -> Shape:
    """The shape of what the coordinates pick out of a tensor of `shape`. Their values are checked if they are known."""
    require_indices(coordinates)
    template = "{node} needs vectors of coordinates, but {indices} is a scalar"
    require(coordinates.rank, "input-rank", template, indices=coordinates)
    depth = coordinates.shape[-1]
    template = "{node} gets {depth} coordinates per index from {indices}, but {of} has only {rank} axes: {shape}"
    facts = {"depth": depth, "indices": coordinates, "of": of, "rank": len(shape), "shape": shape}
    require(depth <= len(shape), "index-depth", template, **facts)
    depth = plain(depth, len(shape))
    if coordinates.value is not None:
        row_numbers(coordinates.value, shape, of, wraps)
    return coordinates.shape[:-1] + shape[depth:]


def as_rows(x: np.ndarray, depth: int) -> np.ndarray:
    """`x` with its first `depth` axes merged into one."""
    return x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:])


def add_to_rows(rows: np.ndarray, numbers: np.ndarray, updates: np.ndarray) -> None:
    """`rows[numbers] += updates`, with repeats adding up. `rows` must be contiguous."""
    width = math.prod(rows.shape[1:])
    if width >= _LONG_ROW:
        for number, update in zip(numbers.ravel().tolist(), updates.reshape(-1, *rows.shape[1:])):
            row = rows[number]
            row += update
    elif updates.size:
        limits.reserve(updates.shape, 8)
        cells = numbers.reshape(-1, 1) * width + np.arange(width)  # numpy's fast path is for vectors alone
        np.add.at(rows.reshape(-1), cells.ravel(), updates.ravel())


def require_cellwise(x: Spec, indices: Spec, axis: int) -> None:
    """Require indices that give, cell by cell, a position along one axis of `x`."""
    require_indices(indices)
    template = "{node} needs indices with as many axes as {x}, which is {shape}, but {indices} is {index_shape}"
    facts = {"x": x, "indices": indices}
    require(x.rank == indices.rank, "same-rank", template, shape=x.shape, index_shape=indices.shape, **facts)
    for other, (size, count) in enumerate(zip(x.shape, indices.shape)):
        template = "{node} gets {count} indices along {along} from {indices}, but {x} has only {size} there"
        holds = other == axis or count <= size
        require(holds, "index-shape", template, count=count, size=size, along=x.axis_name(other), **facts)
    if indices.value is not None:
        within(indices.value, x.shape[axis], x.axis_name(axis), x)


def cellwise(x: Spec, indices: np.ndarray, axis: int) -> tuple[np.ndarray, ...]:
    """The numpy index of the cells that such indices name."""
    grid: list[np.ndarray] = list(np.indices(indices.shape, sparse=True))
    grid[axis] = within(indices, x.shape[axis], x.axis_name(axis), x)
    return tuple(grid)
