"""Operators that keep every cell once, in another order."""

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import axes_of, axis_of
from engine.opdef.held import Held
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells

_TO_NHWC = (0, 2, 3, 1)
_TO_NCHW = (0, 3, 1, 2)
_SWAP_LAST_TWO = (0, 2, 1)
_RELABELLED = {("NCHW", _TO_NHWC): "NHWC", ("NHWC", _TO_NCHW): "NCHW", ("KHWC", _TO_NCHW): "NCHW"}


class Permuting(Operator):
    """Reorders the axes by the `perm` that a subclass populates."""

    perm: Shape
    numpy = "y = x.transpose(perm)"
    moves = ("x",)
    keeps_axes = False

    def infer(self, x: Spec) -> Shape:
        return tuple(x.shape[axis] for axis in self.perm)

    def output_layout(self) -> str:
        letters = self.inputs[0].letters
        return "".join(letters[axis] for axis in self.perm) if letters else ""

    def compute(self, x: np.ndarray) -> np.ndarray:
        return x.transpose(self.perm)


class Transpose(Permuting):
    """Reorders the axes: axis i of the output is axis `perm[i]` of the input.

    Unlike Reshape, it moves cells. The converter adds one wherever a model from PyTorch, with channels first (NCHW),
    meets an operator that wants them last (NHWC): [0, 2, 3, 1] goes there and [0, 3, 1, 2] back. On three axes, either
    of those swaps the last two.
    """

    perm: Shape = operand(1, "For each axis of the output, the input axis that it comes from.", "permutation")

    shape_rule = "Size i of the output is size `perm[i]` of the input. Each axis is named exactly once."
    aliases = "ONNX Transpose, PyTorch permute movedim transpose swapaxes, TensorFlow transpose keras.layers.Permute"
    example = {"x": cells(2, 3, 4), "perm": (0, 2, 1)}
    adapts = True

    def populate(self, x: Spec) -> None:
        perm = _SWAP_LAST_TWO if x.rank == 3 and self.perm in (_TO_NHWC, _TO_NCHW) else self.perm
        perm = perm or tuple(reversed(range(x.rank)))
        template = "{node} reorders {count} axes by {perm}, but {x} has {rank}: {shape}"
        facts = {"count": len(perm), "perm": perm, "x": x, "rank": x.rank, "shape": x.shape}
        require(len(perm) == x.rank, "parameter-length", template, **facts)
        self.perm = axes_of(perm, x)

    def output_format(self) -> str:
        label = self.inputs[0].format
        stored = self.operands["perm"].value
        perm = () if stored is None else tuple(stored.ravel().tolist())
        if perm == _SWAP_LAST_TWO:
            return "NHWC" if label == "NCHW" else "NCHW"
        return _RELABELLED.get((label, perm), label)


class FormatTranspose(Permuting):
    """A Transpose that is given two layouts by name, and works out the order of the axes from their letters."""

    src_format: str = attribute("The input's layout.")
    dst_format: str = attribute("The output's layout.")

    shape_rule = "Each of the four sizes moves to where its letter stands in `dst_format`."
    aliases = "ONNX Transpose"
    example = {"x": cells(1, 2, 3, 2), "src_format": "NHWC", "dst_format": "NCHW"}
    ranks = {"x": 4}

    def populate(self, x: Spec) -> None:
        source = self.src_format
        target = self.dst_format
        template = "{node} cannot go from {source} to {target}, which are not two orders of the same four axes"
        holds = len(source) == 4 and sorted(source) == sorted(target)
        require(holds, "unknown-layout", template, source=source, target=target)
        self.perm = tuple(map(source.index, target))

    def output_format(self) -> str:
        return self.dst_format


class ReverseV2(Operator):
    """Flips the input along some axes. It mirrors a picture, turns RGB into BGR or plays a sequence backwards."""

    axis: Shape = attribute("The axes that are flipped.", "axes")

    shape_rule = "The shape stays the same."
    numpy = "y = np.flip(x, axis)"
    aliases = "PyTorch flip, TensorFlow reverse"
    example = {"x": cells(3, 4), "axis": (1,)}
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        self.axis = axes_of(self.axis, x)

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.flip(x, self.axis)


class ReverseSequence(Operator):
    """Reverses the first steps of each sequence in a batch, and leaves the rest in place.

    The backward half of a bidirectional network uses it, so that the padding of short sequences stays at their end.
    """

    seq_lengths: Shape = operand(1, "For each sequence, how many steps are reversed.", least=0)
    seq_dim: int = attribute("The axis of the steps.", "axis")
    batch_dim: int = attribute("The axis of the sequences.", "axis")

    shape_rule = "The shape stays the same. There is one length per sequence, and none exceeds the number of steps."
    numpy = (
        "y = x.copy()\n"
        "for sequence, length in zip(np.moveaxis(y, (batch_dim, seq_dim), (0, 1)), seq_lengths):\n"
        "    sequence[:length] = sequence[:length][::-1]"
    )
    aliases = "ONNX ReverseSequence, TensorFlow reverse_sequence"
    example = {"x": cells(3, 5), "seq_lengths": (5, 3, 2), "seq_dim": 1, "batch_dim": 0}
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        self.seq_dim = axis_of(self.seq_dim, x)
        self.batch_dim = axis_of(self.batch_dim, x)
        template = "{node} has axis {axis} as both its seq_dim and its batch_dim"
        require(self.seq_dim != self.batch_dim, "repeated-axis", template, axis=self.seq_dim)

    def infer(self, x: Spec) -> Shape:
        count = self.operands["seq_lengths"].size
        batch = x.shape[self.batch_dim]
        steps = x.shape[self.seq_dim]
        template = "{node} has {count} seq_lengths, but {x} has {batch} sequences"
        require(count == batch, "parameter-length", template, count=count, x=x, batch=batch)
        longest = 0 if self.waiting else max(self.seq_lengths, default=0)
        template = "{node} reverses {length} steps, but {x} has only {steps}"
        require(longest <= steps, "index-range", template, length=longest, x=x, steps=steps)
        return x.shape

    def compute(self, x: np.ndarray) -> np.ndarray:
        axes = self.batch_dim, self.seq_dim
        sequences = np.moveaxis(x, axes, (0, 1))
        limits.reserve(sequences.shape[:2], 8)
        lengths = np.array(self.seq_lengths, np.intp)[:, None]
        steps = np.arange(sequences.shape[1])
        sources = np.where(steps < lengths, lengths - 1 - steps, steps)
        return np.moveaxis(sequences[np.arange(len(sequences))[:, None], sources], (0, 1), axes)

    def held_sizes(self) -> list[Held]:
        return [Held("seq_lengths", "coordinates", [self.seq_dim, self.batch_dim])]
