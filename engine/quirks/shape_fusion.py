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
from engine.quirks.builds import X86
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

    _stops_at_division = True  # as 2.7 does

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
        if not isinstance(op, Cast | Squeeze | Unsqueeze | Gather | Concat | Fused):
            return None
        if depth and self._stops_at_division and isinstance(op, DivFusion):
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


class FolderPastDivisions(_Folder):
    _stops_at_division = False


def _miscounts(s: GraphSite[DivFusion]) -> bool:
    if s.y.value is None or not any(spec.constant for spec in s.inputs) or s.loads_unsized:
        return False
    folded = s.survey.once(_Folder).folded(s.y)
    return folded is not None and bool((folded.values() != s.y.value.ravel()).any())


def _stops_past_the_end(s: AnyGraphSite, spec: Spec, miscounted: np.ndarray) -> bool:
    """The last slice of PyTorch's `chunk` ends with its axis either way."""
    names = [name for name, given in zip(s.op.input_names(len(s.inputs)), s.inputs) if given.tensor == spec.tensor]
    for held in s.op.held_sizes():
        if held.use == "stop" and names == [held.name]:
            stops = zip(held.axes, spec.known().ravel(), miscounted)
            return all(axis is None or meant == off or min(meant, off) >= s.x.shape[axis] for axis, meant, off in stops)
    return False


def _miscounts_later(s: GraphSite[DivFusion]) -> bool:
    """The fraction that the division should have dropped is multiplied or added up, and then counts."""
    if s.y.value is None or s.loads_unsized or _miscounts(s):
        return False
    folder = s.survey.once(FolderPastDivisions)
    waiting = [s.y]
    seen = set()
    while waiting:
        spec = waiting.pop()
        if spec.tensor in seen or (folded := folder.folded(spec)) is None:
            continue
        seen.add(spec.tensor)
        is_off = (folded.values() != spec.known().ravel()).any()
        if is_off and s.is_output(spec):
            return True
        if is_off or (folded.factors * np.array([*folded.sizes, 1]) % 1).any():
            for reader in filter(None, (s.survey.at(index, Operator) for index in s.readers(spec))):
                if reader.outputs and folder.folded(reader.y):
                    waiting.append(reader.y)
                elif is_off and not _stops_past_the_end(reader, spec, folded.values()):
                    return True
    return False


QUIRKS = [
    Pattern(
        DivFusion, "shape-division", _miscounts,
        "divides a size that comes from a Shape", "multiplies each term by a float reciprocal, and is off by one here",
        "it divides the whole number", "Put a Reshape before it, or store the result",
        dtypes="int32", source="src/litert/runtime_shape_fusion_pass.cc",
    ),
    Pattern(
        DivFusion, "shape-division", _miscounts_later,
        "divides a size that comes from a Shape, and the result is multiplied or added to",
        "carries the fraction along, so that a later size is off", "it drops the fraction",
        "Put a Reshape before it, or store the result", dtypes="int32", on=X86,
    ),
]  # fmt: skip
