import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import axis_of, same_shapes
from engine.kernels.indices import (
    add_to_rows,
    addressed_shape,
    as_rows,
    cellwise,
    require_cellwise,
    require_indices,
    row_numbers,
    within,
)
from engine.opdef.held import Held
from engine.opdef.links import Links
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells, listed

_ROWS = listed([[2], [0]], "int32")
_ADDING = """for cell in np.ndindex(indices.shape[:-1]):
    y[tuple(indices[cell])] += updates[cell]"""


def _require_updates(indices: Spec, updates: Spec, shape: Shape, of: object) -> None:
    needed = addressed_shape(indices, shape, of)
    template = (
        "{node} needs updates of shape {needed} for indices {index_shape} into {shape}, but {updates} gives {given}"
    )
    facts = {"needed": needed, "index_shape": indices.shape, "shape": shape, "updates": updates, "given": updates.shape}
    require(updates.shape == needed, "update-shape", template, **facts)


def _added(y: np.ndarray, indices: np.ndarray, updates: np.ndarray, of: object) -> np.ndarray:
    add_to_rows(as_rows(y, indices.shape[-1]), row_numbers(indices, y.shape, of), updates)
    return y


class ScatterNd(Operator):
    """Starts from zeros and adds each update at its coordinates, which undoes a GatherNd.

    The coordinates lie along the last axis of `indices`. Updates for the same place add up.
    """

    shape: Shape = operand(2, "The shape of the output.", "shape", least=0)

    shape_rule = "The output has the given shape. `updates` has the shape that a GatherNd from it would give."
    numpy = f"y = np.zeros(shape, updates.dtype)\n{_ADDING}"
    aliases = "TensorFlow scatter_nd"
    example = {"indices": listed([[2], [0], [1]], "int32"), "updates": cells(3, 4, first=1), "shape": (3, 4)}
    accepts = "iu"

    def infer(self, indices: Spec, updates: Spec) -> Shape:
        limits.reserve(self.shape, updates.dtype.itemsize, "an output")
        _require_updates(indices, updates, self.shape, "the output")
        return self.shape

    def dtypes(self, indices: Spec, updates: Spec) -> np.dtype:
        return updates.dtype

    def compute(self, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        return _added(np.zeros(self.shape, updates.dtype), indices, updates, "the output")

    def held_sizes(self) -> list[Held]:
        return [Held("shape", "extent")]


class Scattering(Operator):
    shape_rule = "The output has the shape of `x`. `updates` has the shape that a GatherNd from `x` would give."
    example = {"x": cells(4, 3), "indices": _ROWS, "updates": cells(2, 3, first=20)}
    same_dtype = ("x", "updates")

    def infer(self, x: Spec, indices: Spec, updates: Spec) -> Shape:
        _require_updates(indices, updates, x.shape, x)
        return x.shape

    def held_sizes(self) -> list[Held]:
        return [Held("indices", "coordinates", range(self.inputs[1].shape[-1]))]


class Overwriting(Scattering):
    moves = ("x", "updates")

    def links(self, x: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> list[Links | None]:
        return [None, {}, None]  # every index could point at any cell


class ScatterNdUpdate(Overwriting):
    """Copies `x`, with the cells or slices at some coordinates replaced by `updates`.

    This is what an assignment such as `x[i] = v` becomes in a model. Of several updates for one place the last stays.
    """

    numpy = """y = x.copy()
for cell in np.ndindex(indices.shape[:-1]):
    y[tuple(indices[cell])] = updates[cell]"""
    aliases = "ONNX ScatterND, PyTorch index_put, TensorFlow tensor_scatter_nd_update"

    def compute(self, x: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        y = x.copy()
        as_rows(y, indices.shape[-1])[row_numbers(indices, x.shape, self.inputs[0])] = updates
        return y


class TensorScatterAdd(Scattering):
    """Copies `x`, with `updates` added to the cells or slices at some coordinates. A repeated index adds twice."""

    numpy = f"y = x.copy()\n{_ADDING}"
    aliases = "PyTorch index_add, TensorFlow tensor_scatter_nd_add"
    accepts = "fiu"

    def compute(self, x: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        return _added(x.copy(), indices, updates, self.inputs[0])


class ScatterElements(Overwriting):
    """Copies `x` and writes each cell of `updates` into it, at the position along `axis` that `indices` gives.

    On the other axes a cell keeps its own position, so this undoes a GatherD.
    """

    axis: int = attribute("The axis along which the indices count.", "axis")

    shape_rule = "The output has the shape of `x`. `indices` and `updates` share a shape, with as many axes as `x`."
    numpy = """y = x.copy()
for cell in np.ndindex(indices.shape):
    y[(*cell[:axis], indices[cell], *cell[axis + 1 :])] = updates[cell]"""
    aliases = "ONNX ScatterElements Scatter, PyTorch scatter"
    example = {"x": cells(2, 4), "indices": _ROWS, "updates": cells(2, 1, first=20), "axis": 1}

    def populate(self, x: Spec, indices: Spec, updates: Spec) -> None:
        self.axis = axis_of(self.axis, x)

    def infer(self, x: Spec, indices: Spec, updates: Spec) -> Shape:
        require_cellwise(x, indices, self.axis)
        same_shapes([indices, updates], "takes one index per update")
        return x.shape

    def compute(self, x: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        y = x.copy()
        y[cellwise(self.inputs[0], indices, self.axis)] = updates
        return y

    def held_sizes(self) -> list[Held]:
        return [Held("indices", "coordinates", range(self.inputs[0].rank))]


class UnsortedSegmentSum(Operator):
    """Adds up the rows of `x` that have the same segment id. Rows with a negative id are left out.

    Graph networks use it to collect the messages for each node, and training to add up an embedding's gradients.
    """

    num_segments: int = operand(2, "How many sums there are.", "count", least=0, scalar=True)

    shape_rule = "The first axes of `x` are those of `segment_ids`. One axis of `num_segments` takes their place."
    numpy = "y = np.array([x[segment_ids == segment].sum(axis=0) for segment in range(num_segments)])"
    aliases = "PyTorch index_add scatter_add, TensorFlow math.unsorted_segment_sum"
    example = {"x": cells(4, 3), "segment_ids": listed([1, 0, 1, 2], "int32"), "num_segments": 3}
    accepts = "fiu"

    def infer(self, x: Spec, segment_ids: Spec) -> Shape:
        require_indices(segment_ids)
        template = "{node} needs one id per row, but {shape} from {x} does not start with {id_shape} from {ids}"
        facts = {"x": x, "shape": x.shape, "ids": segment_ids, "id_shape": segment_ids.shape}
        require(x.shape[: segment_ids.rank] == segment_ids.shape, "index-shape", template, **facts)
        if segment_ids.value is not None:
            self._segments(segment_ids.value)
        return (self.num_segments, *x.shape[segment_ids.rank :])

    def _segments(self, ids: np.ndarray) -> np.ndarray:
        return within(ids[ids >= 0], self.num_segments, "axis 0", "the output", wraps=False)

    def compute(self, x: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
        y = np.zeros((self.num_segments, *x.shape[segment_ids.ndim :]), x.dtype)
        add_to_rows(y, self._segments(segment_ids), x[segment_ids >= 0])
        return y
