from collections.abc import Sequence

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Node, Shape, Tensor
from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.kernels.axes import axis_of, same_shapes
from engine.kernels.indices import (
    addressed_shape,
    as_rows,
    cellwise,
    require_cellwise,
    require_indices,
    row_numbers,
    within,
)
from engine.opdef.held import Held
from engine.opdef.links import Link, Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells, listed

_MOST_INPUTS = 256


class Gather(Operator):
    """Picks slices of `x` along one axis, in the order that `indices` lists them.

    An index may repeat, and a negative one counts from the end. This is how a language model looks up the vector of
    each token, and how a converted model picks one size out of a shape.
    """

    axis: int = operand(2, "The axis along which the indices count.", "axis", scalar=True)

    shape_rule = (
        "The shape of `indices` takes the place of `axis` in the shape of `x`. A scalar index removes the axis."
    )
    numpy = "y = np.take(x, indices, axis)"
    aliases = "ONNX Gather, PyTorch index_select nn.Embedding, TensorFlow gather"
    example = {"x": cells(4, 3), "indices": listed([2, 0, 2], "int32"), "axis": 0}
    moves = ("x",)

    @classmethod
    def scale_axis(cls, tensors: Sequence[Tensor], node: Node, position: int) -> int:
        """A table has a scale for each slice that can be picked."""
        axis = tensors[node.inputs[2]] if position == 0 and len(node.inputs) > 2 else None
        return int(stored_values(axis).sum()) if axis and axis.data and axis.dtype.kind == "i" else 0

    def populate(self, x: Spec, indices: Spec) -> None:
        require_indices(indices)
        self.axis = axis_of(self.axis, x)

    def infer(self, x: Spec, indices: Spec) -> Shape:
        if indices.value is not None:
            self._checked(indices.value)
        return x.shape[: self.axis] + indices.shape + x.shape[self.axis + 1 :]

    def _checked(self, indices: np.ndarray) -> np.ndarray:
        x = self.inputs[0]
        return within(indices, x.shape[self.axis], x.axis_name(self.axis), x)

    def compute(self, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return x.take(self._checked(indices), self.axis)

    def rows_read(self, indices: np.ndarray) -> np.ndarray | None:
        return None if self.axis else self._checked(indices)

    def links(self, x: np.ndarray, indices: np.ndarray) -> list[Links | None]:
        return [None, {axis: Link(self.axis + axis) for axis in range(indices.ndim)}]

    def held_sizes(self) -> list[Held]:
        return [Held("indices", "index", [self.axis])]


class GatherNd(Operator):
    """Picks cells or slices of `x` by their coordinates, which lie along the last axis of `indices`.

    With as many coordinates as `x` has axes, each vector names one cell; with fewer, the slice that starts with them.
    Detectors use it to fetch the boxes that survived, by image and number.
    """

    shape_rule = "The shape of `indices` without its last axis, then the axes of `x` that the coordinates leave open."
    numpy = "y = x[tuple(np.moveaxis(indices, -1, 0))]"
    aliases = "ONNX GatherND, TensorFlow gather_nd"
    example = {"x": cells(3, 4), "indices": listed([[0, 1], [2, 3], [1, 0]], "int32")}
    moves = ("x",)
    keeps_axes = False

    def infer(self, x: Spec, indices: Spec) -> Shape:
        return addressed_shape(indices, x.shape, x)

    def compute(self, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return as_rows(x, indices.shape[-1]).take(row_numbers(indices, x.shape, self.inputs[0]), 0)

    def links(self, x: np.ndarray, indices: np.ndarray) -> list[Links | None]:
        return [None, across(indices.ndim, [indices.ndim - 1])]

    def held_sizes(self) -> list[Held]:
        return [Held("indices", "coordinates", range(self.inputs[1].shape[-1]))]


class GatherD(Operator):
    """Picks one cell of `x` for each cell of `indices`, which gives its position along `axis`.

    On the other axes a cell keeps its own position. This fetches, say, each sample's score for its own label.
    """

    axis: int = operand(1, "The axis along which the indices count.", "axis", scalar=True)

    shape_rule = "The output has the shape of `indices`, which has as many axes as `x` and fits in it, but for `axis`."
    numpy = """y = np.empty(indices.shape, x.dtype)
for cell in np.ndindex(indices.shape):
    y[cell] = x[(*cell[:axis], indices[cell], *cell[axis + 1 :])]"""
    aliases = "ONNX GatherElements, PyTorch gather take_along_dim"
    example = {"x": cells(3, 4), "indices": listed([[3, 0], [1, 1], [0, 2]], "int32"), "axis": 1}
    moves = ("x",)

    def populate(self, x: Spec, indices: Spec) -> None:
        self.axis = axis_of(self.axis, x)

    def infer(self, x: Spec, indices: Spec) -> Shape:
        require_cellwise(x, indices, self.axis)
        return indices.shape

    def compute(self, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return x[cellwise(self.inputs[0], indices, self.axis)]

    def links(self, x: np.ndarray, indices: np.ndarray) -> list[Links | None]:
        return [None, across(indices.ndim, ())]

    def held_sizes(self) -> list[Held]:
        return [Held("indices", "coordinates", range(self.inputs[0].rank))]


class EmbeddingLookupFusion(Operator):
    """Looks up one row of a table for each id, which turns words or items into vectors.

    Several tables count as one, joined along their first axis.
    """

    ids: Shape = operand({count: count - 1 for count in range(2, _MOST_INPUTS)}, "The rows to fetch, from 0.")
    max_norm: float = attribute("Rows that are longer than this are scaled down to it. 0 leaves them alone.", least=0)

    shape_rule = "The shape of `ids`, then that of one row."
    numpy = """y = np.concatenate(tables)[list(ids)]  # one row per id
if max_norm:
    y = np.array([row * max_norm / max(np.linalg.norm(row), max_norm) for row in y])"""
    aliases = "PyTorch nn.Embedding, TensorFlow nn.embedding_lookup"
    example = {"tables": [cells(4, 3)], "ids": (3, 0, 3)}
    same_dtype = ("tables",)
    moves: Sequence[str] = same_dtype
    accepts = "f"

    def populate(self, *tables: Spec) -> None:
        if self.max_norm:
            self.moves = ()  # rows may be rescaled
        require(tables[0].rank, "input-rank", "{node} needs a table with rows, but {x} is a scalar", x=tables[0])
        same_shapes(tables, "joins its tables row after row", but=[0])
        self.layer_num = sum(table.shape[0] for table in tables)

    def infer(self, *tables: Spec) -> Shape:
        ids = self.operands["ids"]
        if ids.value is not None:
            within(ids.value, self.layer_num, "axis 0", "the table", wraps=False)
        return ids.shape + tables[0].shape[1:]

    def compute(self, *tables: np.ndarray) -> np.ndarray:
        limits.reserve((self.layer_num, *tables[0].shape[1:]), tables[0].itemsize)
        y = (np.concatenate(tables) if len(tables) > 1 else tables[0]).take(np.array(self.ids, np.intp), 0)
        if self.max_norm:
            lengths = np.sqrt(np.square(y).sum(tuple(range(1, y.ndim)), keepdims=True))
            y = y / np.maximum(lengths / self.max_norm, 1)
        return y.reshape(self.operands["ids"].shape + y.shape[1:])
