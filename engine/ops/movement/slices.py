"""Operators that pick cells by their positions."""

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import axes_of
from engine.kernels.slicing import Strided, Window, cut, require_entries, require_inside, spread
from engine.opdef.held import Held
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells


class SliceFusion(Operator):
    """Cuts out one block, given by its first cell and its size. Unlike Python's slices, it must fit in the input."""

    begin: Shape = operand(1, "The block's first position on each axis.", "per-axis")
    size: Shape = operand(2, "The block's size on each axis; -1 runs to the end.", "per-axis", least=-1)
    axes: Shape = attribute("The axis of each entry. Without it there is an entry for every axis.", "axes", default=())

    shape_rule = "The output has the shape `size`. On every axis, begin + size must fit within the input."
    numpy = "y = x[tuple(slice(start, start + size) for start, size in zip(starts, sizes))]"
    aliases = "PyTorch narrow, TensorFlow slice"
    example = {"x": cells(4, 5), "begin": (1, 2), "size": (2, -1)}
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        self.axes = axes_of(self.axes or range(x.rank), x)
        require_entries("begin", self.begin, len(self.axes), "one per axis")
        require_entries("size", self.size, len(self.axes), "one per axis")
        self.starts = spread(self.axes, self.begin, (0,) * x.rank)
        sizes = zip(spread(self.axes, self.size, x.shape), self.starts, x.shape)
        self.sizes = tuple(max(limit - start, 0) if size == -1 else size for size, start, limit in sizes)

    def infer(self, x: Spec) -> Shape:
        require_inside(self.window(), x, "slice-inside", "begin")
        return self.sizes

    def compute(self, x: np.ndarray) -> np.ndarray:
        return cut(x, self.window())

    def window(self) -> Window:
        return list(zip(self.starts, self.sizes))

    def held_sizes(self) -> list[Held]:
        return [Held("begin", "start", self.axes), Held("size", "length", self.axes)]


class StridedSlice(Strided):
    """Python's `x[begin:end:stride]`, on several axes at once.

    The end is left out, a negative position counts from the far end, and one beyond the axis stops at its edge. A
    negative stride walks backwards. The masks spell what numbers cannot: `:`, `...`, `None` and a plain index.
    """

    begin: Shape = operand(1, "The first position, for each entry.", "count")
    end: Shape = operand(2, "The position before which each entry stops.", "count")
    axes: Shape = operand({5: 3}, "The axis of each entry. Without it, entries go from the front.", "axes", default=())
    strides: Shape = operand({4: 3, 5: 4}, "The step of each entry; negative walks backwards.", "count", default=())

    shape_rule = "A sliced axis has ceil((end − begin) / stride) positions, once both ends are brought inside the axis."
    numpy = (
        "positions = [start + step * np.arange(count) for start, step, count in zip(starts, steps, counts)]\n"
        "y = x[np.ix_(*positions)].reshape(sliced_shape)"
    )
    aliases = "ONNX Slice, PyTorch indexing, TensorFlow strided_slice"
    example = {"x": cells(4, 6), "begin": (1, 0), "end": (3, 6), "strides": (1, 2)}
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        self.strides = self.strides or (1,) * len(self.begin)
        if self.axes:
            self.axes = axes_of(self.axes, x)
            for parameter in ("begin", "end", "strides"):
                require_entries(parameter, getattr(self, parameter), len(self.axes), "one for each of its axes")
            self.begin = spread(self.axes, self.begin, (0,) * x.rank)
            self.end = spread(self.axes, self.end, x.shape)
            self.strides = spread(self.axes, self.strides, (1,) * x.rank)
        self.select(x, self.begin, self.end, self.strides)

    def infer(self, x: Spec) -> Shape:
        return self.sliced_shape

    def compute(self, x: np.ndarray) -> np.ndarray:
        return x[self.index()].reshape(self.sliced_shape)

    def window(self) -> Window | None:
        ranges = list(zip(self.starts, self.steps, self.counts))
        if any(abs(step) != 1 and count != 1 for _, step, count in ranges):  # it has gaps
            return None
        return [(start if step > 0 else start - count + 1, count) for start, step, count in ranges]

    def held_sizes(self) -> list[Held]:
        entries = self.entries(self.inputs[0], len(self.begin))
        axis_at = {entry: axis for entry, axis in entries if entry is not None}
        axes = self.axes or [axis_at.get(entry) for entry in range(len(self.begin))]

        def unmasked(mask: int) -> list[int | None]:
            return [None if mask >> entry & 1 else axis for entry, axis in enumerate(axes)]

        stops = unmasked(self.end_mask | self.shrink_axis_mask)
        return [Held("begin", "start", unmasked(self.begin_mask)), Held("end", "stop", stops)]


class Splice(Operator):
    """Lays each frame of a sequence end to end with its neighbours.

    Speech networks use it so that the dense layer after it hears a little of the past and the future.
    """

    context: Shape = attribute("The neighbours' offsets in time. Only their number counts here.", "count")
    forward_indexes: Shape = attribute("The input frames of each output frame, one after another.", least=0)
    output_dim: int = attribute("The width of an output frame.", "count")

    shape_rule = "[batch, frames, width] becomes [batch, len(forward_indexes) / len(context), len(context) × width]."
    numpy = "y = x[:, list(forward_indexes)].reshape(len(x), -1, output_dim)"
    aliases = "Kaldi Splice"
    example = {"x": cells(1, 4, 2), "context": (-1, 0, 1), "forward_indexes": (0, 1, 2, 1, 2, 3), "output_dim": 6}
    ranks = {"x": 3}
    moves = ("x",)

    def infer(self, x: Spec) -> Shape:
        batch, frames, width = x.shape
        span = len(self.context)
        count = len(self.forward_indexes)
        template = "{node} has {count} forward_indexes, which do not fill rows of {span}, the length of its context"
        require(span and count % span == 0, "parameter-length", template, count=count, span=span)
        last = max(self.forward_indexes, default=-1)
        template = "{node} reads frame {index}, but {x} has only {frames}"
        require(last < frames, "index-range", template, index=last, x=x, frames=frames)
        template = (
            "{node} joins {span} frames of width {width} from {x}, which makes {joined}, but has output_dim {dim}"
        )
        facts = {"span": span, "width": width, "x": x, "joined": span * width, "dim": self.output_dim}
        require(span * width == self.output_dim, "splice-width", template, **facts)
        return batch, count // span, self.output_dim

    def compute(self, x: np.ndarray) -> np.ndarray:
        return x.take(np.array(self.forward_indexes, np.intp), axis=1).reshape(self.infer(self.inputs[0]))


class Triangle(Operator):
    """Keeps one side of a diagonal in the last two axes."""

    k: int = operand(1, "The diagonal: 0 is the main one, and 1 the one above it.", default=0, scalar=True)

    shape_rule = "The shape stays the same. The input needs at least two axes."
    example = {"x": cells(4, 5, first=1), "k": 0}
    moves = ("x",)
    fills_zeros = True

    def infer(self, x: Spec) -> Shape:
        template = "{node} needs at least 2 axes, for rows and columns, but {x} has {rank}: {shape}"
        require(x.rank >= 2, "input-rank", template, x=x, rank=x.rank, shape=x.shape)
        return x.shape

    def diagonal(self, x: np.ndarray) -> int:
        """`k`, clamped to just outside the matrix so that it fits numpy's index types."""
        return min(max(self.k, -x.shape[-2]), x.shape[-1])


class Triu(Triangle):
    """Keeps the cells on and above a diagonal, and zeroes the rest. It marks the future in an attention mask."""

    numpy = "rows, columns = np.indices(x.shape[-2:])\ny = np.where(columns - rows >= k, x, 0)"
    aliases = "ONNX Trilu, PyTorch triu, TensorFlow linalg.band_part"

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.triu(x, self.diagonal(x))


class Tril(Triangle):
    """Keeps the cells on and below a diagonal, and zeroes the rest. It marks the past in an attention mask."""

    numpy = "rows, columns = np.indices(x.shape[-2:])\ny = np.where(columns - rows <= k, x, 0)"
    aliases = "ONNX Trilu, PyTorch tril, TensorFlow linalg.band_part"

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.tril(x, self.diagonal(x))
