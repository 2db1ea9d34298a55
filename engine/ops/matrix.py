"""Products of matrices."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Node, Shape, Tensor
from engine.ir.spec import Spec
from engine.kernels.axes import broadcast_shapes
from engine.kernels.matmul import product
from engine.kernels.prepared import Bias, Kernel
from engine.kernels.products import Contraction, Shaped, Weighted
from engine.opdef.held import Held
from engine.opdef.links import Link, Links, broadcast
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells, constant, digits, listed


def _require_depth(depth: int, x: Spec, other_depth: int, other: Spec) -> None:
    template = "{node} multiplies rows of {depth} from {x} by columns of {other_depth} from {other}, which must agree"
    require(depth == other_depth, "inner-size", template, depth=depth, x=x, other_depth=other_depth, other=other)


def _matrix_axes(rank: int, transposed: bool) -> tuple[int, int]:
    """The axes that count the rows and the columns of each matrix in a stack."""
    return (rank - 1, rank - 2) if transposed else (rank - 2, rank - 1)


def _matrix_shape(x: Spec, transposed: bool) -> tuple[int, int]:
    rows, columns = _matrix_axes(x.rank, transposed)
    return x.shape[rows], x.shape[columns]


class MatMulFusion(Contraction):
    """Multiplies matrices: each result is a row of `a` times a column of `b`, summed, plus that column's bias.

    Axes before the last two hold stacks of matrices, and broadcast. With constant weights as `b` it is a dense layer.
    In attention both sides are computed, and it scores every token against every other.
    """

    transpose_a: bool = attribute("Swap the last two axes of `a` first.")
    transpose_b: bool = attribute("Swap the last two axes of `b` first, as for weights that are stored [out, in].")

    shape_rule = "[..., rows, depth] by [..., depth, columns] gives [..., rows, columns]. The leading axes broadcast."
    numpy = """\
y = (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)
y = y + (0 if bias is None else bias)"""
    aliases = "ONNX MatMul Gemm, PyTorch matmul bmm baddbmm mm addmm, TensorFlow linalg.matmul keras.layers.Dot"
    example = {"a": cells(2, 3, first=1), "b": constant(listed([[1, 2, -1, 3], [2, -2, 1, 1], [-1, 1, 3, 2]]))}
    accepts = "fi"
    same_dtype = ("a", "b", "bias")
    keeps_axes = False

    def populate(self, a: Spec, b: Spec, bias: Spec | None = None) -> None:
        for side in (a, b):
            require(side.rank, "input-rank", "{node} multiplies matrices, but {x} is a single number", x=side)
        # A vector is one row on the left and one column on the right, and has nothing to transpose.
        self.transpose_a = self.transpose_a and a.rank > 1
        self.transpose_b = self.transpose_b and b.rank > 1
        self.row, self.deep = (1, a.shape[0]) if a.rank == 1 else _matrix_shape(a, self.transpose_a)
        depth, self.col = (b.shape[0], 1) if b.rank == 1 else _matrix_shape(b, self.transpose_b)
        _require_depth(self.deep, a, depth, b)
        self.check_bias(bias if bias and bias.rank else None, self.col, "columns")  # a scalar broadcasts

    def infer(self, a: Spec, b: Spec, bias: Spec | None = None) -> Shape:
        self._stack = broadcast_shapes([side._replace(dims=side.shape[:-2]) for side in (a, b)])
        rows = (self.row,) if a.rank > 1 else ()
        columns = (self.col,) if b.rank > 1 else ()
        return self._stack + rows + columns

    def compute(self, a: np.ndarray, b: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
        return self.activated(self.products(a, b, bias))

    def products(self, a: np.ndarray, b: np.ndarray, bias: Bias = None) -> np.ndarray:
        return super().products(a.swapaxes(-1, -2) if self.transpose_a else a, b, bias)

    def kernel_for(self, a: Shaped, b: Shaped) -> Kernel:
        return product(a.shape, b.shape, a.dtype, self.transpose_b)

    def term_numbers(self, w: np.ndarray) -> np.ndarray:
        return np.arange(w.shape[-1]) if self.transpose_b or w.ndim == 1 else np.arange(w.shape[-2])[:, None]

    @classmethod
    def scale_axis(cls, tensors: Sequence[Tensor], node: Node, position: int) -> int:
        """The rows of `a` and the columns of `b`."""
        if position == cls.bias_position or len(tensors[node.inputs[position]].shape or ()) == 1:
            return 0
        if position == 0:
            return -1 if node.attributes.get("transpose_a") else -2
        return -2 if node.attributes.get("transpose_b") else -1

    @classmethod
    def first_scale_axis(cls, node: Node, position: int) -> int:
        if position == 0:
            return int(bool(node.attributes.get("transpose_a")))
        return int(position == 1 and not node.attributes.get("transpose_b"))

    def links(self, a: np.ndarray, b: np.ndarray, bias: np.ndarray | None = None) -> list[Links]:
        left, right = (broadcast(side.shape[:-2], self._stack) for side in (a, b))
        last = len(self._stack) + 1 if a.ndim > 1 else len(self._stack)
        if a.ndim > 1:
            left[_matrix_axes(a.ndim, self.transpose_a)[0]] = Link(len(self._stack))
        if b.ndim > 1:
            right[_matrix_axes(b.ndim, self.transpose_b)[1]] = Link(last)
        return [left, right, self.bias_links(bias, last)]

    def multiply_adds(self, output: Shape) -> int:
        return math.prod(output) * self.deep


class FullConnection(Contraction):
    """A dense layer: flattens `x` into rows, and gives each row one weighted sum per row of the weights.

    The weights are [outputs, depth]. Every output sees every cell of its row, so classifiers end with one. It also
    ties a model to one input size, since the depth is fixed by the weights.
    """

    has_bias: bool = attribute("Whether there is a third input, which is added to each row.")
    use_axis: bool = attribute("Flatten from `axis` on. Otherwise `x` is cut into rows as long as the weights' rows.")
    axis: int = attribute("The first axis that is flattened into a row, if `use_axis` is set.", "axis")

    shape_rule = (
        "With `use_axis`, the axes from `axis` on must multiply to the weights' depth, and become one axis of outputs."
        " Without it the output is [cells / depth, outputs]."
    )
    numpy = """\
y = x.reshape(-1, w.shape[1]) @ w.T + (bias if has_bias else 0)
y = y.reshape(*x.shape[:axis], -1) if use_axis else y"""
    aliases = "ONNX Gemm, PyTorch nn.Linear, TensorFlow keras.layers.Dense, Caffe InnerProduct"
    example = {
        "x": cells(2, 2, 2, first=1),
        "w": constant(listed([[1, 2, -1, 1], [2, -2, 1, 3], [-1, 1, 1, 2]])),
        "bias": constant(listed([10, 20, 30])),
        "has_bias": True,
        "use_axis": True,
        "axis": 1,
    }
    accepts = "f"
    same_dtype = ("x", "w", "bias")
    ranks = {"w": 2}
    keeps_axes = False

    def populate(self, x: Spec, w: Spec, bias: Spec | None = None) -> None:
        template = (
            "{node} has has_bias set, but no bias input" if self.has_bias else "{node} has a bias, but no has_bias"
        )
        require(self.has_bias == (bias is not None), "input-count", template)
        self.col, self.deep = w.shape
        self.check_bias(bias, self.col, "outputs")
        if self.use_axis:
            template = "{node} flattens from axis {axis}, but with {shape} from {x} it must lie between 1 and {high}"
            require(0 < self.axis < x.rank, "axis-range", template, axis=self.axis, shape=x.shape, x=x, high=x.rank - 1)
            depth = math.prod(x.shape[self.axis + 1 :], start=x.shape[self.axis])
            template = "{node} flattens {shape} from {x} into rows of {depth}, but its weights {w} expect {expected}"
            facts = {"shape": x.shape, "x": x, "depth": depth, "w": w, "expected": self.deep}
            require(depth == self.deep, "inner-size", template, **facts)
            self._rows = x.shape[: self.axis]
        else:
            template = "{node} cannot cut the {size} cells of {x} into rows of {depth}, which its weights {w} expect"
            facts = {"size": x.size, "x": x, "depth": self.deep, "w": w}
            require(self.deep and x.size % self.deep == 0, "inner-size", template, **facts)
            self._rows = (x.size // self.deep,)
        self.row = math.prod(self._rows)

    def infer(self, x: Spec, w: Spec, bias: Spec | None = None) -> Shape:
        return *self._rows, self.col

    def held_sizes(self) -> list[Held]:
        return [] if self.use_axis else [Held("w", "rows")]

    def compute(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
        return self.activated(self.products(x, w, bias))

    def products(self, x: np.ndarray, w: np.ndarray, bias: Bias = None) -> np.ndarray:
        return super().products(x.reshape(*self._rows, self.deep), w, bias)

    def kernel_for(self, x: Shaped, w: Shaped) -> Kernel:
        return product(x.shape, w.shape, x.dtype, transposed=True)

    def links(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray | None = None) -> list[Links | None]:
        last = len(self._rows)
        rows = {axis: Link(axis) for axis in range(last)} if self.use_axis else _cut_into_rows(x.shape, self.deep)
        return [rows, {0: Link(last)}, self.bias_links(bias, last)]

    def multiply_adds(self, output: Shape) -> int:
        return math.prod(output) * self.deep


def _cut_into_rows(shape: Shape, depth: int) -> Links | None:
    """Links from each row of `depth` consecutive cells to its block of the input, or None if rows are not blocks."""
    steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    if 0 in shape or any(step % depth and depth % step for step in steps):
        return None

    def link(size: int, step: int) -> Link:
        return Link(0, lambda row, place: (place - row * depth // step) % size < max(depth // step, 1))

    return dict(enumerate(map(link, shape, steps)))


class Affine(Weighted):
    """Joins each frame of a sequence with its neighbours, then applies a dense layer to the joined row.

    `x` is [batch, frames, width], and `context` lists the neighbours as offsets in time. Frames that lack a neighbour
    are dropped. This is the time-delay layer of speech models: a one-dimensional convolution whose taps may be uneven.
    """

    context: Shape = attribute("The offsets of the frames that are joined, in rising order, such as -1, 0, 1.")
    output_dim: int = attribute("The length of a joined row: the width times the number of offsets.", "count")
    transpose_a: bool = attribute("Swap frames and cells before the product. Time-delay layers leave it off.")
    transpose_b: bool = attribute("The weights are stored [outputs, joined row].")

    shape_rule = "[batch, frames, width] gives [batch, frames - (last offset - first offset), outputs]."
    numpy = """\
frames = x.shape[1] - (context[-1] - context[0])
joined = np.concatenate([x[:, offset - context[0] :][:, :frames] for offset in context], axis=2)
y = joined @ (w.T if transpose_b else w) + bias"""
    aliases = "Kaldi TDNN, Kaldi AffineComponent"
    example = {
        "x": cells(1, 5, 2, first=1),
        "w": constant(digits(4, 3, low=1, high=3)),
        "bias": constant(listed([10, 20, 30])),
        "context": (-1, 1),
        "output_dim": 4,
    }
    accepts = "f"
    same_dtype = ("x", "w", "bias")
    ranks = {"x": 3, "w": 2}

    def populate(self, x: Spec, w: Spec, bias: Spec) -> None:
        context = self.context
        _, frames, width = x.shape
        rising = context and all(early < late for early, late in pairwise(context))
        require(rising, "context-order", "{node} needs offsets that rise in context, not {context}", context=context)
        template = "{node} joins {count} frames of {width} from {x} into {joined} cells, but output_dim is {stated}"
        facts = {"count": len(context), "width": width, "joined": len(context) * width, "stated": self.output_dim}
        require(self.output_dim == len(context) * width, "joined-width", template, x=x, **facts)
        span = context[-1] - context[0]
        template = "{node} needs {needed} frames for the context {context}, but {x} has only {frames}"
        require(frames > span, "window-fits", template, needed=span + 1, context=context, x=x, frames=frames)
        self._frames = frames - span
        self.row, self.deep = (self.output_dim, self._frames) if self.transpose_a else (self._frames, self.output_dim)
        depth, self.col = w.shape[::-1] if self.transpose_b else w.shape
        _require_depth(self.deep, x, depth, w)
        self.check_bias(bias, self.col, "outputs")

    def infer(self, x: Spec, w: Spec, bias: Spec) -> Shape:
        return x.shape[0], self.row, self.col

    def _starts(self) -> Sequence[int]:
        return [offset - self.context[0] for offset in self.context]

    def compute(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray) -> np.ndarray:
        limits.reserve((len(x), self._frames, self.output_dim), x.itemsize)
        joined = np.concatenate([x[:, start : start + self._frames] for start in self._starts()], axis=2)
        joined = joined.swapaxes(1, 2) if self.transpose_a else joined
        return self.finished(product(joined.shape, w.shape, x.dtype, self.transpose_b)(joined, w), bias)

    def links(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray) -> list[Links | None]:
        frames = {0: Link(0), 1: Link(1, lambda row, frame: np.isin(frame - row, self._starts()))}
        outputs_axis = 0 if self.transpose_b else 1
        return [None if self.transpose_a else frames, {outputs_axis: Link(2)}, self.bias_links(bias, 2)]

    def multiply_adds(self, output: Shape) -> int:
        return math.prod(output) * self.deep
