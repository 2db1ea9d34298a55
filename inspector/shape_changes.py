"""A model's inputs and outputs before and after a retarget, for the terminal and the page."""

from collections.abc import Mapping
from typing import NamedTuple

from engine.analysis.description import turned_inputs
from engine.files.layout import LAST, shape_to
from engine.files.typed import format_shape
from engine.inference.infer import check
from engine.ir.graph import Graph, Shape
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


def layout_hint(model: Graph, shapes: Mapping[int, Shape]) -> str:
    """For a refused resize, if a shape looks as if it was typed in the source framework's order."""
    for tensor, source_shape in turned_inputs(model):
        typed = shapes.get(tensor.index, ())
        if len(typed) == 4 and typed[1] == source_shape[1] != typed[3]:
            return f"{tensor.name} is channels-last in this file. Did you mean {format_shape(shape_to(LAST, typed))}?"
    return ""
