"""Where sizes are known on loading, the runtime folds the arithmetic on a Shape into one matrix of floats.

Each entry of a result is then a sum of sizes times factors, plus a constant, and each term is truncated on its own.
That is exact until something is divided.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.ops.elementwise.binary import AddFusion, DivFusion, MulFusion, SubFusion
from engine.ops.elementwise.unary import Cast
from engine.ops.indexing.gather import Gather
from engine.ops.movement.join import Concat
from engine.ops.shape.measure import Shape
from engine.ops.shape.reshape import Squeeze, Unsqueeze
from engine.quirks.site import Survey
from engine.quirks.table import Pattern


class _Folded(NamedTuple):
    shape_node: int
    sizes: tuple[int, ...]
    factors: np.ndarray  # a row per entry, with a column per size and a last one for the constant

    def values(self) -> np.ndarray:
        return np.trunc(self.factors * np.array([*self.sizes, 1], "float32")).sum(axis=1)


def _factors(spec: Spec, folded: dict[int, _Folded], like: _Folded, scales: bool) -> np.ndarray | None:
    """An input's rows, if it is a constant or comes from the same Shape. One that scales applies to every column."""
    if spec.tensor in folded:
        return folded[spec.tensor].factors if folded[spec.tensor].shape_node == like.shape_node else None
    if not spec.constant or spec.value is None or spec.dtype != "int32":
        return None
    columns = np.ones(len(like.sizes) + 1) if scales else np.eye(len(like.sizes) + 1)[-1]
    return np.outer(spec.value, columns).astype("float32")


def _result(op: Operator, inputs: Sequence[Spec], folded: dict[int, _Folded], like: _Folded) -> np.ndarray | None:
    if isinstance(op, Cast | Squeeze | Unsqueeze):
        return like.factors if inputs[0].tensor in folded else None
    if isinstance(op, Gather):
        indices = inputs[1]
        return like.factors[indices.known().ravel()] if indices.constant and indices.value is not None else None
    scales = isinstance(op, MulFusion | DivFusion)
    if not isinstance(op, AddFusion | SubFusion | MulFusion | DivFusion | Concat):
        return None
    rows = [found for spec in inputs if (found := _factors(spec, folded, like, scales)) is not None]
    if len(rows) < len(inputs) or (scales and not any(spec.constant for spec in inputs)):
        return None
    with np.errstate(all="ignore"):
        return np.concatenate(rows) if isinstance(op, Concat) else op.compute(*rows)


def _miscounted(survey: Survey) -> set[int]:
    """The nodes whose folded result is not the true one, although their inputs' are."""
    folded: dict[int, _Folded] = {}
    wrong = set()
    for index, found in survey.nodes.items():
        op, result = found.op, found.outputs[0] if found.outputs else None
        if op is None or result is None or result.value is None or result.dtype != "int32" or result.rank > 1:
            continue
        if isinstance(op, Shape):
            sizes = tuple(result.value.tolist())
            folded[result.tensor] = _Folded(index, sizes, np.eye(len(sizes), len(sizes) + 1, dtype="float32"))
        elif like := next((folded[spec.tensor] for spec in found.inputs if spec.tensor in folded), None):
            factors = _result(op, found.inputs, folded, like)
            if factors is None:
                continue
            if (like._replace(factors=factors).values() != result.value.ravel()).any():
                wrong.add(index)
            elif not isinstance(op, DivFusion):  # the pass folds no other arithmetic after a division
                folded[result.tensor] = like._replace(factors=factors)
    return wrong


QUIRKS = [
    Pattern(
        DivFusion, "shape-division",
        lambda s: s.y.value is not None and not s.loads_unsized and s.op.node.index in s.survey.once(_miscounted),
        "divides a size that comes from a Shape", "multiplies each term by a float reciprocal, and is off by one here",
        "it divides the whole number", "Put a Reshape before it, or store the result",
        dtypes="int32", source="src/litert/runtime_shape_fusion_pass.cc",
    ),
]  # fmt: skip
