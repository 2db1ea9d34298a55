from collections.abc import Sequence

import numpy as np

from engine.base import limits
from engine.base.errors import Violation, require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import broadcast_shapes
from engine.kernels.indices import within
from engine.opdef.links import Links, broadcast
from engine.opdef.operator import Operator
from engine.opdef.outlines import DataSized, Outline
from engine.opdef.samples import cells, listed

_INT32 = np.dtype("int32")
_MASK = listed([[1, 0, 0, 1], [0, 1, 1, 0]], "bool")


def _coordinates(x: np.ndarray) -> np.ndarray:
    """One row per cell that is not zero."""
    limits.reserve((int(np.count_nonzero(x)), x.ndim), 8, "an output")
    return np.argwhere(x)


def _chosen(condition: np.ndarray, if_true: np.ndarray, if_false: np.ndarray) -> np.ndarray:
    if condition.size != 1:
        return np.where(condition, if_true, if_false)
    shape = np.broadcast_shapes(condition.shape, if_true.shape, if_false.shape)
    return np.broadcast_to(if_true if condition.item() else if_false, shape)


class Choosing(Operator):
    example = {"condition": _MASK, "if_true": cells(2, 4, first=1), "if_false": cells(2, 4, first=11)}
    same_dtype = ("if_true", "if_false")
    moves: Sequence[str] = same_dtype

    def infer(self, condition: Spec, *values: Spec) -> Shape | None:
        template = "{node} chooses by {condition}, which must hold booleans but is {dtype}"
        require(condition.dtype.kind == "b", "input-type", template, condition=condition, dtype=condition.dtype)
        return broadcast_shapes([condition, *values])

    def dtypes(self, condition: Spec, *values: Spec) -> np.dtype:
        return values[0].dtype if values else _INT32

    def links(self, condition: np.ndarray, *values: np.ndarray) -> list[Links] | None:
        shape = np.broadcast_shapes(condition.shape, *(x.shape for x in values))
        return [broadcast(condition.shape, shape)] if values else None


class Select(Choosing):
    """Takes each cell from `if_true` where the condition holds, and from `if_false` where it does not."""

    shape_rule = "The three shapes are lined up on the right, and sizes of 1 stretch to fit."
    numpy = "y = np.where(condition, if_true, if_false)"
    aliases = "PyTorch where, TensorFlow where raw_ops.Select"

    def compute(self, condition: np.ndarray, if_true: np.ndarray, if_false: np.ndarray) -> np.ndarray:
        return _chosen(condition, if_true, if_false)


class Where(Choosing, DataSized):
    """Takes each cell from `if_true` where the condition holds, and from `if_false` where it does not.

    Attention uses it to mask scores. With the condition as its only input it is another operator: it lists the
    coordinates of the cells that are true or not zero, one cell per row.
    """

    shape_rule = (
        "The three shapes are lined up on the right, and sizes of 1 stretch to fit. "
        "With one input the output is [cells found, axes], which only a run can tell."
    )
    numpy = "y = np.argwhere(condition) if if_true is None else np.where(condition, if_true, if_false)"
    aliases = "ONNX Where NonZero, PyTorch where masked_fill nonzero, TensorFlow where"
    gives_indices = True

    def populate(self, condition: Spec, *values: Spec) -> None:
        template = "{node} has 2 inputs, but takes a condition alone, or a condition and two values"
        require(len(values) != 1, "input-count", template)
        if not values:
            self.moves = ()

    def infer(self, condition: Spec, *values: Spec) -> Shape | None:
        return super().infer(condition, *values) if values else None

    def outlines(self, condition: Spec, *values: Spec) -> list[Outline]:
        return [(None, condition.rank)]

    def compute(
        self, condition: np.ndarray, if_true: np.ndarray | None = None, if_false: np.ndarray | None = None
    ) -> np.ndarray:
        if if_true is None or if_false is None:
            return _coordinates(condition)
        return _chosen(condition, if_true, if_false)


class NonZero(DataSized):
    """Lists the coordinates of the cells that are true or not zero, with one row per axis and one column per cell."""

    shape_rule = "The output is [axes, cells found], which only a run can tell."
    numpy = "y = np.array(np.nonzero(x))"
    aliases = "ONNX NonZero, PyTorch nonzero argwhere"
    example = {"x": _MASK}
    gives_indices = True

    def infer(self, x: Spec) -> None:
        return None

    def outlines(self, x: Spec) -> list[Outline]:
        return [(x.rank, None)]

    def dtypes(self, x: Spec) -> np.dtype:
        return _INT32

    def compute(self, x: np.ndarray) -> np.ndarray:
        return _coordinates(x).T


class Unique(DataSized):
    """Lists the different values of a vector in the order in which they first appear, and where each cell is listed.

    Recommenders use it to look up each id only once. Gathering the first output by the second gives the input back.
    """

    shape_rule = "Only a run can tell how many values there are. The second output has the input's shape."
    numpy = """y0 = list(dict.fromkeys(x))
y1 = [y0.index(value) for value in x]"""
    aliases = "ONNX Unique, PyTorch unique, TensorFlow unique"
    example = {"x": listed([7, 3, 7, 1, 3, 3, 9]), "outputs": 2}
    ranks = {"x": 1}
    output_counts = (2,)

    def infer(self, x: Spec) -> list[Shape | None]:
        return [None, x.shape]

    def outlines(self, x: Spec) -> list[Outline]:
        return [(None,)]

    def dtypes(self, x: Spec) -> list[np.dtype]:
        return [x.dtype, _INT32]

    def compute(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, firsts, groups = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
        order = np.argsort(firsts)
        return x[firsts[order]], np.argsort(order)[groups]


class InvertPermutation(Operator):
    """Gives the order that undoes a reordering: if cell 0 holds 2, then cell 2 of the output holds 0."""

    shape_rule = "The output has the input's shape: a vector that holds each number from 0 to its length - 1 once."
    numpy = "y = np.argsort(x)"
    aliases = "TensorFlow math.invert_permutation"
    example = {"x": listed([2, 0, 3, 1], "int32")}
    ranks = {"x": 1}
    accepts = "iu"

    def compute(self, x: np.ndarray) -> np.ndarray:
        y = np.full(x.shape, -1)
        y[within(x, x.size, "axis 0", "the permutation", wraps=False)] = np.arange(x.size)
        missing = np.flatnonzero(y < 0)
        if missing.size:
            template = "{node} needs each number below {size} once, but {x} repeats one and lacks {missing}"
            raise Violation("permutation", template, {"size": x.size, "x": self.inputs[0], "missing": int(missing[0])})
        return y
