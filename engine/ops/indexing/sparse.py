"""A sparse tensor is a matrix of coordinates, one row per entry, with a vector of values and a dense shape."""

import math

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import same_shapes
from engine.kernels.indices import add_to_rows, require_indices, row_numbers, within
from engine.opdef.operator import Operator
from engine.opdef.outlines import DataSized, Outline
from engine.opdef.parameters import operand
from engine.opdef.samples import cells, constant, listed

_DENSE = "the dense tensor"
_ENTRIES = listed([[0, 1], [2, 0], [2, 3]], "int32")
_VALUES = {"indices": _ENTRIES, "values": constant(listed([5, 6, 7])), "default": constant(listed(0))}


def _require_entries(indices: Spec, depth: int, shape: Shape) -> None:
    """Require one coordinate per axis, inside the dense shape."""
    template = "{node} gets {depth} coordinate(s) per entry from {indices}, but the dense shape {shape} has {rank} axes"
    require(depth == len(shape), "index-depth", template, depth=depth, indices=indices, shape=shape, rank=len(shape))
    template = "{node} has the dense shape {shape}, whose cells are too many to number"
    require(math.prod(filter(None, shape)) < 2**63, "too-large", template, shape=shape)
    if indices.value is not None:
        _cell_numbers(indices.value, shape)


def _cell_numbers(indices: np.ndarray, shape: Shape) -> np.ndarray:
    return row_numbers(indices if indices.ndim == 2 else indices.reshape(-1, 1), shape, _DENSE, wraps=False)


class Filling(Operator):
    accepts = "iu"
    same_dtype = ("values", "default")

    def _require_values(self, count: int, shared: bool = False) -> None:
        indices, values, default = self.inputs
        template = "{node} has {count} entries in {indices}, but {values} gives values of shape {shape}"
        holds = values.shape == (count,) or (shared and values.size == 1)
        require(holds, "update-shape", template, count=count, indices=indices, values=values, shape=values.shape)
        template = "{node} takes one number as its default, but {default} has the shape {shape}"
        require(default.size == 1, "parameter-length", template, default=default, shape=default.shape)


class SparseToDense(Filling):
    """Writes a list of values at their coordinates, and a default everywhere else. One value may serve for all."""

    shape: Shape = operand(1, "The shape of the output.", "shape", least=0)

    shape_rule = "The output has the given shape. `indices` has one row per value, and one column per axis."
    numpy = """y = np.full(shape, default)
y[tuple(indices.reshape(-1, len(shape)).T)] = values"""
    aliases = "PyTorch to_dense, TensorFlow sparse.to_dense"
    example = {**_VALUES, "shape": (3, 4)}

    def infer(self, indices: Spec, values: Spec, default: Spec) -> Shape:
        template = "{node} takes indices with at most 2 axes, but {indices} has the shape {shape}"
        require(indices.rank <= 2, "input-rank", template, indices=indices, shape=indices.shape)
        count = indices.shape[0] if indices.rank else 1
        depth = indices.shape[1] if indices.rank == 2 else 1
        _require_entries(indices, depth, self.shape)
        self._require_values(count, shared=True)
        return self.shape

    def dtypes(self, indices: Spec, values: Spec, default: Spec) -> np.dtype:
        return values.dtype

    def compute(self, indices: np.ndarray, values: np.ndarray, default: np.ndarray) -> np.ndarray:
        y = np.full(math.prod(self.shape), default.ravel())
        y[_cell_numbers(indices, self.shape)] = values.ravel()
        return y.reshape(self.shape)


class SparseFillEmptyRows(Filling, DataSized):
    """Gives every row of a sparse tensor at least one entry, so that a later lookup has something for each sample.

    An empty row gets the default in its first column. The outputs are the new coordinates, the new values, which rows
    were empty, and where each old entry now stands.
    """

    dense_shape: Shape = operand(2, "The shape that the coordinates lie in.", least=0)

    shape_rule = "There is one more entry per empty row, which only a run can tell."
    numpy = """y2 = [row not in indices[:, 0] for row in range(dense_shape[0])]
added = np.zeros((sum(y2), len(dense_shape)), int)
added[:, 0] = np.flatnonzero(y2)
entries = np.concatenate([indices, added])
order = np.argsort(entries[:, 0], kind="stable")
y0, y1 = entries[order], np.append(values, [default] * len(added))[order]
y3 = np.argsort(order)[: len(values)]"""
    aliases = "TensorFlow sparse.fill_empty_rows"
    example = {**_VALUES, "dense_shape": (4, 4), "outputs": 4}
    ranks = {"indices": 2}
    output_counts = (4,)

    def infer(self, indices: Spec, values: Spec, default: Spec) -> list[Shape | None]:
        require(self.dense_shape, "parameter-length", "{node} needs rows, but its dense_shape is empty")
        _require_entries(indices, indices.shape[1], self.dense_shape)
        self._require_values(indices.shape[0])
        limits.reserve((self.dense_shape[0] + indices.shape[0], len(self.dense_shape)), 8, "an output")
        return [None, None, self.dense_shape[:1], values.shape]

    def outlines(self, indices: Spec, values: Spec, default: Spec) -> list[Outline]:
        return [(None, len(self.dense_shape)), (None,)]

    def dtypes(self, indices: Spec, values: Spec, default: Spec) -> list[np.dtype]:
        return [indices.dtype, values.dtype, np.dtype(bool), indices.dtype]

    def compute(self, indices: np.ndarray, values: np.ndarray, default: np.ndarray) -> tuple[np.ndarray, ...]:
        empty = np.ones(self.dense_shape[0], bool)
        empty[row_numbers(indices[:, :1], self.dense_shape, _DENSE, wraps=False)] = False
        added = np.zeros((np.count_nonzero(empty), indices.shape[1]), indices.dtype)
        added[:, 0] = np.flatnonzero(empty)
        entries = np.concatenate([indices, added])
        rows = entries[:, 0].astype(np.min_scalar_type(len(empty)))  # numpy sorts narrow integers in linear time
        order = np.argsort(rows, kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        filled = np.concatenate([values, default.repeat(len(added))])
        return entries.take(order, 0), filled.take(order), empty, places[: len(values)]


class SparseReshape(Operator):
    """Gives the coordinates that a sparse tensor's entries have after a Reshape, and the new shape."""

    shape: Shape = operand(1, "The dense shape that the coordinates lie in.", least=0)
    new_shape: Shape = operand(2, "The dense shape to change to. One -1 takes what is left.", least=-1)

    shape_rule = "The first output has one row per entry and one column per new axis. Both shapes hold as many cells."
    numpy = """y1 = np.empty(shape).reshape(new_shape).shape
y0 = np.transpose(np.unravel_index(np.ravel_multi_index(indices.T, shape), y1))"""
    aliases = "TensorFlow sparse.reshape"
    example = {"indices": _ENTRIES, "shape": (3, 4), "new_shape": (2, -1), "outputs": 2}
    ranks = {"indices": 2}
    accepts = "iu"
    output_counts = (2,)

    def populate(self, indices: Spec) -> None:
        _require_entries(indices, indices.shape[1], self.shape)
        target = self.new_shape
        count = math.prod(self.shape)
        require(target.count(-1) <= 1, "reshape-ambiguous", "{node} has more than one -1 in {target}", target=target)
        stated = math.prod(size for size in target if size != -1)
        self.output_shape = tuple(count // (stated or 1) if size == -1 else size for size in target)
        template = "{node} cannot make {target} of the dense shape {shape}, which is {cells} cells"
        facts = {"target": target, "shape": self.shape, "cells": count}
        require(math.prod(self.output_shape) == count, "reshape-size", template, **facts)
        template = "{node} makes the dense shape {shape}, which {dtype} cannot hold"
        fits = max(self.output_shape, default=0) <= min(np.iinfo(indices.dtype).max, 2**63 - 1)
        require(fits, "too-large", template, shape=self.output_shape, dtype=indices.dtype)

    def infer(self, indices: Spec) -> list[Shape]:
        return [(indices.shape[0], len(self.output_shape)), (len(self.output_shape),)]

    def compute(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        numbers = _cell_numbers(indices, self.shape)
        y = np.empty((len(indices), len(self.output_shape)), indices.dtype)
        for axis in reversed(range(y.shape[1])):
            numbers, y[:, axis] = np.divmod(numbers, self.output_shape[axis])
        return y, np.array(self.output_shape)


class SparseSegmentSum(Operator):
    """Picks rows of `x` by `indices`, and adds up those that have the same segment id.

    Recommenders use it to turn each user's bag of items into one vector. The ids must be in ascending order.
    """

    shape_rule = "The output has one row per segment, up to the last id. A row has the shape that it has in `x`."
    numpy = "y = np.array([x[indices[segment_ids == row]].sum(axis=0) for row in range(segment_ids[-1] + 1)])"
    aliases = "PyTorch nn.EmbeddingBag, TensorFlow sparse.segment_sum"
    example = {"x": cells(4, 3), "indices": listed([0, 3, 1], "int32"), "segment_ids": listed([0, 0, 1], "int32")}
    ranks = {"indices": 1, "segment_ids": 1}
    accepts = "fiu"

    def infer(self, x: Spec, indices: Spec, segment_ids: Spec) -> Shape:
        require(x.rank, "input-rank", "{node} needs rows to add up, but {x} is a scalar", x=x)
        require_indices(indices)
        require_indices(segment_ids)
        same_shapes([indices, segment_ids], "takes one segment id per index")
        if indices.value is not None:
            self._rows(indices.value)
        return (self._segment_count(segment_ids.known()), *x.shape[1:])

    def _rows(self, indices: np.ndarray) -> np.ndarray:
        return within(indices, self.inputs[0].shape[0], "axis 0", self.inputs[0], wraps=False)

    def _segment_count(self, ids: np.ndarray) -> int:
        template = "{node} needs segment ids that start at 0 or above and never fall, but those of {ids} do not"
        require((ids[:1] >= 0).all() and (ids[1:] >= ids[:-1]).all(), "segment-order", template, ids=self.inputs[2])
        return int(ids[-1]) + 1 if ids.size else 0

    def compute(self, x: np.ndarray, indices: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
        limits.reserve((len(indices), *x.shape[1:]), x.itemsize)
        y = np.zeros((self._segment_count(segment_ids), *x.shape[1:]), x.dtype)
        add_to_rows(y, segment_ids.astype(np.intp), x[self._rows(indices)])
        return y
