"""Inference of a whole graph with a symbol on each dynamic axis of its inputs."""

import keyword
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.inference.infer import Inference
from engine.inference.layouts import layout_of
from engine.inference.stages import Resolved, halted
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.spec import Spec
from engine.sizing.algebra import Expr, symbol
from engine.sizing.conditions import ALWAYS, NEVER, Condition, parts_of, solved
from engine.sizing.facts import Facts
from engine.sizing.symbolic import expr_of
from engine.sizing.tracer import Tracer

_FUNCTIONS = ("min", "max", "abs", "ceil", "floor")


class Axis(NamedTuple):
    """A dynamic axis of an input."""

    tensor: int
    axis: int
    letter: str  # N, H, W or C, where that is known


class Requirement(NamedTuple):
    condition: Condition
    node: int
    assumed: bool = False  # only the branch that was traced: the model may run without it, with other shapes


class Trace(NamedTuple):
    axes: dict[str, Axis]  # by symbol
    requirements: list[Requirement]  # in running order; the last is NEVER if no size passes
    facts: Facts
    shapes: dict[int, tuple[Expr | None, ...]]  # by tensor; None for a size that the data decides
    underived: list[int]  # the nodes at which formulas were lost


def dynamic_axes(graph: Graph) -> dict[str, Axis]:
    """Each with a name that Python can evaluate: n, h, w and c, or the input's name and the number of the axis."""
    dynamic = [tensor for tensor in graph.inputs if -1 in (tensor.shape or ())]
    layouts = {tensor.index: layout_of(graph, tensor) for tensor in dynamic}
    pictures = sum(map(bool, layouts.values()))
    axes: dict[str, Axis] = {}
    for tensor in dynamic:
        shape, layout = tensor.shape or (), layouts[tensor.index]
        stem = re.sub(r"[^A-Za-z0-9]+", "_", tensor.name).strip("_")[-24:]
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        for axis in (axis for axis, size in enumerate(shape) if size < 0):
            letter = layout[axis] if layout else "N" if axis == 0 and len(shape) > 1 else ""
            alone = len(dynamic) == 1 or (pictures == 1 and letter != "N")
            name = letter.lower() if letter and alone else f"{stem}_{letter.lower() if layout else axis}"
            while name in axes or name in _FUNCTIONS or keyword.iskeyword(name):
                name += "_"
            axes[name] = Axis(tensor.index, axis, letter)
    return axes


def trace(graph: Graph, example: Mapping[str, int]) -> Trace:
    """`example` has a size for each of `dynamic_axes`. The model need not run at it."""
    return _Tracing(graph, example).trace()


class _Tracing(Inference):
    def __init__(self, graph: Graph, example: Mapping[str, int]) -> None:
        super().__init__(graph, None)
        self.axes = dynamic_axes(graph)
        self.tracer = Tracer(graph, {name: example[name] for name in self.axes})
        self.requirements: list[Requirement] = []
        self.underived: list[int] = []
        self.names = {(axis.tensor, axis.axis): name for name, axis in self.axes.items()}

    def trace(self) -> Trace:
        report, found = self.report(), self.tracer.found
        if report.errors and not self.tracer.facts.impossible:
            self._require(NEVER, report.errors[0].node_index or 0)
        facts, shapes = self.tracer.facts, {}
        for index, spec in enumerate(report.specs):
            if spec and spec.dims is not None and spec.trust == "inferred":
                formulas = (expr_of(size).substituted(facts.definitions) for size in spec.dims)
                shapes[index] = tuple(formula if found.isdisjoint(formula.symbols) else None for formula in formulas)
        return Trace(self.axes, self.requirements, facts, shapes, self.underived)

    def input_spec(self, tensor: Tensor) -> Spec:
        spec = super().input_spec(tensor)
        if spec.dims is not None or spec.trust == "blocked" or tensor.shape is None:
            return spec
        sizes = (symbol(self.names[tensor.index, a]) if n < 0 else n for a, n in enumerate(tensor.shape))
        return spec._replace(dims=tuple(map(self.tracer.size, sizes)))

    def resolve(self, node: Node, specs: Sequence[Spec]) -> Resolved:
        if self.tracer.facts.impossible:
            return halted(node, specs)
        step = self.tracer.step(node, specs)
        if step.underived:
            self.underived.append(node.index)
        assumed = parts_of(step.assumed, "and")
        for part in parts_of(NEVER if step.resolved.status == "wrong" else step.condition, "and"):
            self._require(part, node.index, part in assumed)
        return step.resolved

    def _require(self, condition: Condition, node: int, assumed: bool = False) -> None:
        tracer = self.tracer
        if tracer.found.isdisjoint(condition.symbols):
            if condition != ALWAYS and not tracer.facts.proves(condition):
                self.requirements.append(Requirement(condition, node, assumed))
                tracer.assume(condition)
        elif (definition := solved(condition, tracer.facts.place)) and definition[0] in tracer.found:
            tracer.assume(condition)  # any other says nothing about the inputs' sizes alone
