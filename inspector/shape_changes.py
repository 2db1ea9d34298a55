"""A model's inputs and outputs before and after a retarget, for the terminal and the page."""

from typing import NamedTuple

from engine.inference.infer import check
from engine.ir.graph import Graph
from engine.sizing.formulas import Formulas, Sizes


class ShapeChange(NamedTuple):
    role: str  # "input" or "output"
    name: str
    before: Formulas | None  # a size that depends on a free axis is a formula; None is one that only a run decides
    after: Formulas | None


def shape_changes(before: Graph, after: Graph) -> list[ShapeChange]:
    names = [("input", t.name) for t in before.inputs] + [("output", t.name) for t in before.outputs]
    return [ShapeChange(*name, old, new) for name, old, new in zip(names, _shapes(before), _shapes(after))]


def _shapes(graph: Graph) -> list[Formulas | None]:
    if any(-1 in (tensor.shape or ()) for tensor in graph.inputs):
        sizes = Sizes(graph)
        return [*sizes.inputs, *sizes.outputs]
    return [*(tensor.shape for tensor in graph.inputs), *(output.shape for output in check(graph).outputs)]


def shape_words(shape: Formulas | None) -> str:
    return "?" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
