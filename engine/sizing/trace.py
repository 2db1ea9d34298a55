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
from engine.sizing.conditions import ALWAYS, NEVER, Condition, all_of, any_of, is_one, link_in, parts_of, solved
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
    links: Mapping[Condition, Condition]  # by a node's own condition, a stricter one that was required in its place

    @property
    def conditions(self) -> list[Condition]:
        return [requirement.condition for requirement in self.requirements]


def traced(graph: Graph) -> Trace:
    """The exact trace at the usual sizes, which the graph keeps."""
    if graph.reports.trace is None:
        graph.reports.trace = _at_usual_sizes(graph, trace)
    return graph.reports.trace


def traced_near(graph: Graph, sizes: Mapping[str, int]) -> Trace:
    """A trace that is enough to find sizes near these, and for inputs that broadcast far quicker than the exact one.

    Inputs that could differ by broadcasting are held to agree, unless they do differ so at these sizes.
    """
    if graph.reports.linked_trace is None:
        graph.reports.linked_trace = _at_usual_sizes(graph, _linked_trace)
    found = graph.reports.linked_trace
    if any(condition.at(sizes) and not link.at(sizes) for condition, link in found.links.items()):
        return traced(graph)
    return found


def _at_usual_sizes(graph: Graph, make: Callable[[Graph, Mapping[str, int]], Trace]) -> Trace:
    example = usual_sizes(dynamic_axes(graph), {})
    if len(example) > _MOST_AXES:
        return Trace(dynamic_axes(graph), [], Facts(), {}, list(graph.subgraphs[0].nodes[:1]), {})
    found = make(graph, example)
    if found.facts.impossible and any(requirement.assumed for requirement in found.requirements):
        return make(graph, {name: size + 1 for name, size in example.items()})  # a size of 1 changed a rank
    return found


def trace(graph: Graph, example: Mapping[str, int]) -> Trace:
    """`example` has a size for each of `dynamic_axes`. The model need not run at it."""
    tracing = _Tracing(graph, example, cautious=True)
    with suppress(_Tangled):
        return tracing.trace()
    # One input can broadcast against another at first and fail much later. Until then it spoils every formula.
    narrowed = {}
    for condition in tracing.broadcasts[-_MOST_SPLITS:]:
        cases = list(parts_of(condition, "or"))
        for case in filter(is_one, list(cases)):
            alone = all_of(case, *(other.negated() for other in cases if other != case))
            if _Tracing(graph, example, {condition: alone}.get).trace().facts.impossible:
                cases.remove(case)
                narrowed[condition] = any_of(*cases)
    return _Tracing(graph, example, narrowed.get).trace()


def _linked_trace(graph: Graph, example: Mapping[str, int]) -> Trace:
    found = _Tracing(graph, example, link_in).trace()
    return _Tracing(graph, example).trace() if found.links and found.facts.impossible else found


class _Tangled(Exception):
    """A condition has grown long after inputs were found to broadcast."""


class _Tracing(Inference):
    _advance: Callable[[int], None]

    def __init__(
        self,
        graph: Graph,
        example: Mapping[str, int],
        narrow: Callable[[Condition], Condition | None] = lambda condition: None,
        cautious: bool = False,
    ) -> None:
        """`narrow` may give a condition to require in the place of another."""
        super().__init__(graph, None)
        self.cautious = cautious
        self.broadcasts: list[Condition] = []  # the requirements that a size of 1 is one way to meet
        self.narrow = narrow
        self.links: dict[Condition, Condition] = {}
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
        return Trace(self.axes, self.requirements, facts, shapes, self.underived, self.links)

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
            if (stricter := self.narrow(part)) and stricter != part and self.tracer.found.isdisjoint(part.symbols):
                self.links[part] = stricter
            self._require(self.links.get(part, part), node.index, part in assumed)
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
