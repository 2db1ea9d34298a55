"""Where sizes are known on loading, the runtime folds the arithmetic on a Shape into one matrix of floats.

Each entry of a result is then a sum of sizes times factors, plus a constant, and each term is truncated on its own.
That is exact until something is divided.
"""

from typing import NamedTuple

import numpy as np

from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.ops.elementwise.binary import DivFusion, Fused, MulFusion
from engine.ops.elementwise.unary import Cast
from engine.ops.indexing.gather import Gather
from engine.ops.movement.join import Concat
from engine.ops.shape.measure import Shape
from engine.ops.shape.reshape import Squeeze, Unsqueeze
from engine.quirks.site import AnyGraphSite, GraphSite, Survey
from engine.quirks.table import Pattern

_DEPTH = 32  # nodes between a Shape and the division


class _Folded(NamedTuple):
    shape_node: int
    sizes: tuple[int, ...]
    factors: np.ndarray  # a row per entry, with a column per size and a last one for the constant

    def values(self) -> np.ndarray:
        return np.trunc(self.factors * np.array([*self.sizes, 1], "float32")).sum(axis=1)


class _Folder:
    """Works back from a tensor to its Shape, and keeps what it finds."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._found: dict[int, _Folded | None] = {}

    def folded(self, spec: Spec, depth: int = 0) -> _Folded | None:
        if spec.tensor not in self._found:
            maker = self._survey.at(self._survey.model.producers.get(spec.tensor), Operator)
            is_sizes = spec.value is not None and spec.dtype == "int32" and spec.rank <= 1
            self._found[spec.tensor] = self._made(maker, depth) if maker and is_sizes and depth < _DEPTH else None
        return self._found[spec.tensor]

    def _made(self, s: AnyGraphSite, depth: int) -> _Folded | None:
        op = s.op
        if isinstance(op, Shape):
            return _Folded(op.node.index, s.x.shape, np.eye(s.x.rank, s.x.rank + 1, dtype="float32"))
        # The pass folds no other arithmetic after a division.
        if not isinstance(op, Cast | Squeeze | Unsqueeze | Gather | Concat | Fused) or (
            depth and op.kind == "DivFusion"
        ):
            return None
        sources = [self.folded(spec, depth + 1) for spec in s.inputs if not spec.constant]
        like = sources[0] if sources else None
        if like is None or any(other is None or other.shape_node != like.shape_node for other in sources):
            return None
        if isinstance(op, Gather):
            return like._replace(factors=like.factors[s.inputs[1].known().ravel()]) if s.inputs[1].constant else None
        if not isinstance(op, Concat | Fused):
            return like
        scales = isinstance(op, MulFusion | DivFusion)
        if scales and len(sources) > 1:
            return None
        # A constant that scales applies to every column, and any other is a last column.
        columns = np.ones(len(like.sizes) + 1) if scales else np.eye(len(like.sizes) + 1)[-1]
        rows = [
            found.factors if (found := self._found.get(spec.tensor)) else np.outer(spec.known(), columns).astype("f4")
            for spec in s.inputs
        ]
        with np.errstate(all="ignore"):
            return like._replace(factors=op.compute(*rows))


def _miscounts(s: GraphSite[DivFusion]) -> bool:
    if s.y.value is None or not any(spec.constant for spec in s.inputs) or s.loads_unsized:
        return False
    folded = s.survey.once(_Folder).folded(s.y)
    return folded is not None and bool((folded.values() != s.y.value.ravel()).any())


QUIRKS = [
    Pattern(
        DivFusion, "shape-division", _miscounts,
        "divides a size that comes from a Shape", "multiplies each term by a float reciprocal, and is off by one here",
        "it divides the whole number", "Put a Reshape before it, or store the result",
        dtypes="int32", source="src/litert/runtime_shape_fusion_pass.cc",
    ),
]  # fmt: skip
