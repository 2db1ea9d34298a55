"""Inference of a whole graph with a symbol on each dynamic axis of its inputs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.inference.infer import Inference
from engine.inference.stages import Resolved, halted
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.spec import Spec
from engine.sizing.algebra import Expr, symbol
from engine.sizing.axes import Axis, dynamic_axes, usual_sizes
from engine.sizing.conditions import ALWAYS, NEVER, Condition, parts_of, solved
from engine.sizing.facts import Facts
from engine.sizing.symbolic import expr_of
from engine.sizing.tracer import Tracer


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

    @property
    def conditions(self) -> list[Condition]:
        return [requirement.condition for requirement in self.requirements]


def trace(graph: Graph, example: Mapping[str, int]) -> Trace:
    """`example` has a size for each of `dynamic_axes`. The model need not run at it."""
    return _Tracing(graph, example).trace()


def traced(graph: Graph) -> Trace:
    """The trace at the usual sizes, which the graph keeps."""
    if "trace" not in vars(graph):
        example = usual_sizes(dynamic_axes(graph), {})
        found = trace(graph, example)
        if found.facts.impossible and any(requirement.assumed for requirement in found.requirements):
            found = trace(graph, {name: size + 1 for name, size in example.items()})  # a size of 1 changed a rank
        vars(graph)["trace"] = found
    return vars(graph)["trace"]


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
