"""Inference of a whole graph with a symbol on each dynamic axis of its inputs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from engine.base.errors import Diagnostic
from engine.base.progress import stage
from engine.inference.infer import Inference
from engine.inference.stages import Resolved, halted
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.spec import Spec
from engine.sizing.algebra import Expr, symbol
from engine.sizing.axes import Axis, dynamic_axes, usual_sizes
from engine.sizing.conditions import ALWAYS, NEVER, Condition, all_of, any_of, is_one, parts_of, solved
from engine.sizing.facts import Facts
from engine.sizing.symbolic import expr_of
from engine.sizing.tracer import Tracer

_PLAIN = 80  # characters in the key of a comparison
_MOST_SPLITS = 4
_MOST_AXES = 1024  # each condition is set against those before it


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
    if len(example) > _MOST_AXES:
        return Trace(dynamic_axes(graph), [], Facts(), {}, list(graph.subgraphs[0].nodes[:1]))
    tracing = _Tracing(graph, example, {}, cautious=True)
    with suppress(_Tangled):
        return tracing.trace()
    # One input can broadcast against another at first and fail much later. Until then it spoils every formula.
    narrowed = {}
    for condition in tracing.broadcasts[-_MOST_SPLITS:]:
        cases = list(parts_of(condition, "or"))
        for case in filter(is_one, list(cases)):
            alone = all_of(case, *(other.negated() for other in cases if other != case))
            if _Tracing(graph, example, {condition: alone}).trace().facts.impossible:
                cases.remove(case)
                narrowed[condition] = any_of(*cases)
    return _Tracing(graph, example, narrowed).trace()


def traced(graph: Graph) -> Trace:
    """The trace at the usual sizes, which the graph keeps."""
    if graph.reports.trace is None:
        example = usual_sizes(dynamic_axes(graph), {})
        found = trace(graph, example)
        if found.facts.impossible and any(requirement.assumed for requirement in found.requirements):
            found = trace(graph, {name: size + 1 for name, size in example.items()})  # a size of 1 changed a rank
        graph.reports.trace = found
    return graph.reports.trace


class _Tangled(Exception):
    """A condition has grown long after inputs were found to broadcast."""


class _Tracing(Inference):
    _advance: Callable[[int], None]

    def __init__(
        self, graph: Graph, example: Mapping[str, int], narrowed: Mapping[Condition, Condition], cautious: bool = False
    ) -> None:
        super().__init__(graph, None)
        self.cautious = cautious
        self.broadcasts: list[Condition] = []  # the requirements that a size of 1 is one way to meet
        self.narrowed = narrowed  # conditions to require in the place of others
        self.axes = dynamic_axes(graph)
        self.tracer = Tracer(graph, {name: example[name] for name in self.axes})
        self.requirements: list[Requirement] = []
        self.underived: list[int] = []
        self.names = {(axis.tensor, axis.axis): name for name, axis in self.axes.items()}

    def trace(self) -> Trace:
        with stage("Deriving the formulas", len(self.model.nodes)) as self._advance:
            report = self.report()
        found = self.tracer.found
        if report.errors and not self.tracer.facts.impossible:
            self._require(NEVER, report.errors[0].node_index or 0)
        facts, shapes = self.tracer.facts, {}
        for index, spec in enumerate(report.specs):
            if spec and spec.dims is not None and spec.trust == "inferred":
                formulas = (expr_of(size).substituted(facts.definitions) for size in spec.dims)
                shapes[index] = tuple(formula if found.isdisjoint(formula.symbols) else None for formula in formulas)
        return Trace(self.axes, self.requirements, facts, shapes, self.underived)

    def findings_across_nodes(self) -> dict[int, tuple[Diagnostic, ...]]:
        """None, since they would take formulas for plain numbers, and no warning bears on a size."""
        return {}

    def input_spec(self, tensor: Tensor) -> Spec:
        spec = super().input_spec(tensor)
        if spec.dims is not None or spec.trust == "blocked" or tensor.shape is None:
            return spec
        sizes = (symbol(self.names[tensor.index, a]) if n < 0 else n for a, n in enumerate(tensor.shape))
        return spec._replace(dims=tuple(map(self.tracer.size, sizes)))

    def resolve(self, node: Node, specs: Sequence[Spec]) -> Resolved:
        self._advance(len(self.nodes))
        if self.tracer.facts.impossible:
            return halted(node, specs)
        step = self.tracer.step(node, self.tracer.with_found_amounts(node, specs))
        if step.underived:
            self.underived.append(node.index)
        if (
            self.cautious
            and self.broadcasts
            and (step.underived or any(len(r.key) > _PLAIN for r in step.condition.relations()))
        ):
            raise _Tangled
        assumed = parts_of(step.assumed, "and")
        for part in parts_of(NEVER if step.resolved.status == "wrong" else step.condition, "and"):
            self._require(self.narrowed.get(part, part), node.index, part in assumed)
        return step.resolved

    def _require(self, condition: Condition, node: int, assumed: bool = False) -> None:
        tracer = self.tracer
        if tracer.found.isdisjoint(condition.symbols):
            if condition != ALWAYS and not tracer.facts.proves(condition):
                self.requirements.append(Requirement(condition, node, assumed))
                tracer.assume(condition)
                if len(condition.symbols) > 1 and any(map(is_one, parts_of(condition, "or"))):
                    self.broadcasts.append(condition)
        elif (definition := solved(condition, tracer.facts.place)) and definition[0] in tracer.found:
            tracer.assume(condition)  # any other says nothing about the inputs' sizes alone
